//! The flags, and what a command line asks for.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches, Id, Parser, Subcommand, arg};

use super::far::FarLine;
use super::{Stop, mistaken_command};
use crate::cli::commands::hosts::HostCommand;
use crate::cli::commands::manual::Manual;
use crate::cli::commands::plugin::Plugins;
use crate::cli::commands::{COMMANDS, Parsed, SubcommandEntry};
use crate::core::agent::AgentOptions;
use crate::core::session::Start;
use crate::core::trust::TrustPolicy;
use crate::log::{Effort, SessionId};
use crate::seams::cost::Dollars;
use crate::seams::launch::{Flags, Opening};
use crate::seams::sandbox::{NetworkSet, SandboxMode};
use crate::seams::task_worktrees::WantedWorktree;

const NO_WEB: &str = "there is no web app: the terminal UI replaces it, with the same settings \
                      and keys; run `dsh`";

/// A coding agent for the terminal
#[derive(Parser)]
#[command(
    name = "dsh",
    version,
    args_override_self = true,
    disable_help_subcommand = true,
    override_usage = "dsh [OPTIONS] [PROMPT]...    open the terminal UI\n       \
                      dsh run [OPTIONS] TASK...    do one task and print the answer\n       \
                      dsh COMMAND ...              one of the commands below\n       \
                      dsh attach [ID]              go back to a detached dsh\n       \
                      dsh ps [--json]              list the running ones\n       \
                      dsh kill ID                  end one"
)]
struct Args {
    /// What to do. `dsh run -` reads it from standard input
    #[arg(value_name = "PROMPT")]
    words: Vec<String>,
    #[arg(last = true, hide = true)]
    literal_words: Vec<String>,

    /// Continue this folder's last session
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    latest: bool,
    /// Resume a session; without an id, choose from a list
    #[arg(short, long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    resume: Option<Option<String>>,
    /// Resume the session that has exactly this id
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    #[arg(conflicts_with_all = ["latest", "resume"])]
    session_id: Option<String>,
    /// The model to use
    #[arg(long, global = true, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// How hard it thinks: off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    effort: Option<Effort>,
    /// Begin no step once this many US dollars are spent
    #[arg(long, value_name = "USD")]
    max_cost: Option<Dollars>,
    /// Begin no step after this many
    #[arg(long, value_name = "N")]
    max_steps: Option<NonZeroU64>,
    /// Take the prompt as a goal, and go on until the agent has reached it
    #[arg(long)]
    goal: bool,
    /// The same, until this command passes
    #[arg(long, value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    check: Option<String>,
    /// Give a goal up after this many rounds
    #[arg(long, value_name = "N")]
    max_rounds: Option<NonZeroU64>,
    /// With `run`: print an answer that fits this JSON Schema
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// The agent's tools and prompt: standard, minimal, code, creator, or a preset of yours
    #[arg(long, value_name = "ID")]
    mode: Option<String>,
    /// Plan first, and change nothing until you agree
    #[arg(long)]
    plan: bool,
    /// What commands and file tools may change
    #[arg(long, value_name = "MODE")]
    sandbox: Option<SandboxMode>,
    /// What they may reach: on, off, ask, or domains such as crates.io,*.github.com
    #[arg(long, global = true, value_name = "HOSTS")]
    network: Option<NetworkSet>,
    /// Count this folder as part of the workspace; may be repeated
    #[arg(long, value_name = "DIR", value_parser = existing_folder)]
    add_dir: Vec<PathBuf>,
    /// Work in a worktree, on the branch dsh/NAME. A name that exists goes back to that one
    #[arg(long, value_name = "NAME", require_equals = true, value_parser = WantedWorktree::named)]
    worktree: Option<Option<WantedWorktree>>,
    /// Work in this folder
    #[arg(long, global = true, value_name = "DIR", value_parser = existing_folder)]
    cwd: Option<PathBuf>,
    /// With `run`: print the log's events, one to a line. With a listing: print an array
    #[arg(long, global = true)]
    json: bool,
    /// Start the task with no terminal, and print its id
    #[arg(long)]
    detach: bool,
    /// Run on that machine, and show it here: a host that ssh knows, or one in `host.machines`
    #[arg(long, global = true, value_name = "HOST")]
    ssh: Option<String>,
    /// Linear text with no animation, for screen readers and slow links
    #[arg(long)]
    plain: bool,

    /// The app to start: tui, headless, acp, sdk, sdk-minimal, or a profile of yours
    #[arg(long, global = true, value_name = "NAME", value_parser = folder_name)]
    #[arg(help_heading = "Composition")]
    profile: Option<String>,
    /// Create that profile first, as a copy of this built-in one
    #[arg(long, value_name = "NAME", requires = "profile", help_heading = "Composition")]
    from_default_profile: Option<String>,
    /// Apply a patch file over the rest; may be repeated
    #[arg(long, global = true, value_name = "FILE", help_heading = "Composition")]
    patch: Vec<PathBuf>,
    /// Use this folder's own settings, plugins, hooks and servers as they are now, without asking
    #[arg(long, global = true, help_heading = "Composition")]
    trust_project: bool,
    /// Resume a session although its tools ran on another machine than they would now
    #[arg(long, global = true, help_heading = "Composition")]
    any_machine: bool,
    /// Start without your plugins, patches and presets, or this folder's
    #[arg(long, global = true, help_heading = "Composition")]
    safe_mode: bool,
    /// Print the composed rows and exit
    #[arg(long, help_heading = "Composition")]
    dump_config: bool,
    /// Print the rows without your presets and patches, and exit
    #[arg(long, conflicts_with_all = ["dump_config", "patch"], help_heading = "Composition")]
    dump_default_config: bool,
}

pub enum CommandLine {
    App(Box<LaunchRequest>),
    Hosts { host_command: HostCommand, cwd: Option<PathBuf> },
    Far(FarLine),
}

pub struct LaunchRequest {
    pub action: LaunchAction,
    pub profile: String,
    pub template: Option<String>,
    pub patches: Vec<PathBuf>,
    pub trust_policy: TrustPolicy,
    pub cwd: Option<PathBuf>,
    pub flags: Flags,
    /// Runs in place of the profile's app.
    pub command: Option<Parsed>,
    /// It names a session and nothing else, so attaching to a host that has it would drop nothing.
    pub only_resumes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchAction {
    /// Whatever app the profile has.
    Open,
    /// `dsh run`, which must not open a screen.
    Run,
    Dump,
    DumpDefaults,
}

/// `dsh plugin` is not among the apps' commands, since it composes rows.
fn commands() -> impl Iterator<Item = &'static SubcommandEntry> {
    const OWN: &[SubcommandEntry] = &[SubcommandEntry::of::<Plugins>()];
    COMMANDS.iter().chain(OWN)
}

/// The flags and every command.
fn grammar() -> Command {
    let grammar = Args::command().subcommands(commands().map(|entry| (entry.grammar)()));
    Manual::augment_subcommands(grammar)
}

/// With the commands that [`parse`] finds among the words, for those who only read of them.
fn grammar_as_documented() -> Command {
    let id = || arg!([ID] "The start of a host's id, or of its session's");
    let run = Args::command().name("run").override_usage("dsh run [OPTIONS] TASK...");
    grammar().subcommands([
        run.about("Do one task: the answer on standard output, progress on standard error"),
        Command::new("attach").about("Go back to a detached dsh").arg(id()),
        Command::new("ps").about("List the running ones"),
        Command::new("kill").about("End one, with all that it started").arg(id().required(true)),
    ])
}

fn is_command(word: &str) -> bool {
    Manual::has_subcommand(word) || commands().any(|entry| entry.word == word)
}

pub fn parse(line: &[OsString]) -> Result<CommandLine, Stop> {
    if let Some(far) = FarLine::find(line)? {
        return Ok(CommandLine::Far(far));
    }
    // Only the first word can be a command: `dsh run --json session notes` has a task.
    let word = first_word(line);
    let entry = commands().find(|entry| word.as_deref() == Some(entry.word));
    let grammar = if word.as_deref().is_none_or(is_command) { grammar() } else { Args::command() };
    let refuse = |error| refusal(word.as_deref(), &error);
    let matches = grammar.try_get_matches_from(line).map_err(refuse)?;
    let mut args = Args::from_arg_matches(&matches).map_err(refuse)?;
    if let Ok(manual) = Manual::from_arg_matches(&matches) {
        return Err(Stop::Answer(manual.text(grammar_as_documented())?));
    }
    if let Some((entry, (_, own))) = entry.zip(matches.subcommand()) {
        let command = Some((entry.parse)(own).map_err(refuse)?);
        if entry.stands_alone {
            (args.profile, args.safe_mode) = (None, true);
        }
        return Ok(CommandLine::App(
            LaunchRequest { command, ..args.into_request(LaunchAction::Open)? }.into(),
        ));
    }
    let first = args.words.first().map(String::as_str);
    if let Some(stop) = first.and_then(not_a_prompt) {
        return Err(stop);
    }
    if let Some(host_command) = host_command(&args)? {
        return Ok(CommandLine::Hosts { host_command, cwd: args.cwd });
    }
    // With a flag, as in `dsh -c continue`, the words are plainly a prompt.
    if line.len() == 1 + args.words.len()
        && let Some(meant) = mistaken_command::meant_by(&args.words, grammar_as_documented)
    {
        let typed = args.words.join(" ");
        return Err(Stop::usage(format!(
            "`{typed}` is not a command; did you mean `{meant}`?\n\
            To send it as a prompt, put `--` before it"
        )));
    }
    // Upstream's `dsh --profile headless run the tests` has a task of three words.
    let said_headless = args.profile.as_deref() == Some("headless")
        && matches.index_of("profile") < matches.index_of("words");
    let run = first == Some("run") && !said_headless;
    if run {
        args.words.remove(0);
    }
    let mut request =
        args.into_request(if run { LaunchAction::Run } else { LaunchAction::Open })?;
    request.flags.inherited = inherited(&matches)?;
    Ok(CommandLine::App(LaunchRequest { only_resumes: only_resumes(&matches), ..request }.into()))
}

/// The flags that say which rows there are or that hold the agent back. A task that is started
/// from this one must not lose them.
fn inherited(matches: &ArgMatches) -> Result<Vec<String>, Stop> {
    let mut flags = Vec::new();
    for id in ["profile", "network", "max_cost", "max_steps"] {
        let values = matches.get_raw(id).into_iter().flatten();
        flags.extend(values.map(|value| format!("--{}={}", id.replace('_', "-"), value.display())));
    }
    for patch in matches.get_many::<PathBuf>("patch").into_iter().flatten() {
        flags.push(format!("--patch={}", std::path::absolute(patch)?.display()));
    }
    for id in ["safe_mode", "plain"].into_iter().filter(|id| matches.get_flag(id)) {
        flags.push(format!("--{}", id.replace('_', "-")));
    }
    Ok(flags)
}

fn only_resumes(matches: &ArgMatches) -> bool {
    // `Args` is the group that clap makes of all the flags.
    const NAMING_A_SESSION: [&str; 5] = ["latest", "resume", "session_id", "cwd", "Args"];
    let is_typed = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    matches.ids().map(Id::as_str).filter(is_typed).all(|id| NAMING_A_SESSION.contains(&id))
}

fn first_word(line: &[OsString]) -> Option<String> {
    let lenient =
        Args::command().ignore_errors(true).disable_help_flag(true).disable_version_flag(true);
    lenient.try_get_matches_from(line).ok()?.remove_many("words")?.next()
}

fn host_command(args: &Args) -> Result<Option<HostCommand>, Stop> {
    let Some((word, rest)) = args.words.split_first() else { return Ok(None) };
    let form = match (word.as_str(), rest) {
        ("attach", [] | [_]) => return Ok(Some(HostCommand::Attach(rest.first().cloned()))),
        ("ps", []) => return Ok(Some(HostCommand::List { json: args.json })),
        ("kill", [id]) => return Ok(Some(HostCommand::Kill(id.clone()))),
        ("attach", _) => "dsh attach [ID]",
        ("ps", _) => "dsh ps [--json]",
        ("kill", _) => "dsh kill ID",
        _ => return Ok(None),
    };
    Err(not_sent(word, &format!("the command is `{form}`")))
}

impl Args {
    fn into_request(self, action: LaunchAction) -> Result<LaunchRequest, Stop> {
        let default = if action == LaunchAction::Run { "headless" } else { "tui" };
        let profile = self.profile.unwrap_or_else(|| default.to_owned());
        if matches!(&*profile, "web" | "desktop") {
            return Err(Stop::usage(NO_WEB));
        }
        let words = [self.words, self.literal_words].concat();
        let action = match action {
            _ if (self.dump_config || self.dump_default_config) && !words.is_empty() => {
                return Err(Stop::usage("a dump runs nothing; leave out the task"));
            }
            _ if self.dump_config => LaunchAction::Dump,
            _ if self.dump_default_config => LaunchAction::DumpDefaults,
            action => action,
        };
        let flags = Flags {
            task: (!words.is_empty()).then(|| words.join(" ")),
            pick_session: self.resume == Some(None),
            start: match (self.session_id, self.resume.flatten()) {
                (Some(id), _) => Start::ResumeExactly(SessionId(id)),
                (None, Some(id)) => Start::Resume(id),
                (None, None) if self.latest => Start::Latest,
                (None, None) => Start::New,
            },
            agent: AgentOptions {
                model: self.model,
                effort: self.effort,
                mode: self.mode,
                sandbox: self.sandbox,
                network: self.network,
                plan: self.plan,
            },
            max_cost: self.max_cost,
            max_steps: self.max_steps,
            goal: self.goal || self.check.is_some() || self.max_rounds.is_some(),
            check: self.check,
            max_rounds: self.max_rounds,
            output_schema: self.output_schema,
            add_dirs: self.add_dir,
            any_machine: self.any_machine,
            worktree: self.worktree.map(|named| named.unwrap_or(WantedWorktree::New)),
            json: self.json,
            plain: self.plain,
            opening: if self.detach { Opening::Detached } else { Opening::Terminal },
            inherited: Vec::new(),
        };
        let (template, patches) = (self.from_default_profile, self.patch);
        let trust_policy = match (self.safe_mode, self.trust_project) {
            (true, _) => TrustPolicy::Closed,
            (false, true) => TrustPolicy::OnSight,
            (false, false) => TrustPolicy::Ask,
        };
        let cwd = self.cwd;
        Ok(LaunchRequest {
            action,
            profile,
            template,
            patches,
            trust_policy,
            cwd,
            flags,
            command: None,
            only_resumes: false,
        })
    }
}

fn refusal(word: Option<&str>, error: &clap::Error) -> Stop {
    let text = error.to_string();
    match error.kind() {
        ErrorKind::DisplayHelp => Stop::Answer(text),
        ErrorKind::DisplayVersion => Stop::Answer(format!("{}\n", env!("CARGO_PKG_VERSION"))),
        // `dsh web --port 80` is better told about `web` than about `--port`.
        _ => {
            let text = text.trim_start_matches("error: ").trim_end();
            match word {
                Some(word) if is_command(word) => not_sent(word, text),
                _ => word.and_then(not_a_prompt).unwrap_or_else(|| Stop::usage(text)),
            }
        }
    }
}

fn not_a_prompt(word: &str) -> Option<Stop> {
    (word == "web").then(|| not_sent(word, NO_WEB))
}

fn not_sent(word: &str, reason: &str) -> Stop {
    Stop::usage(format!(
        "{reason}\nTo send these words as a prompt, quote them all or write `dsh -- {word} ...`"
    ))
}

fn existing_folder(path: &str) -> std::io::Result<PathBuf> {
    let folder = crate::support::path::expand(path.as_ref()).canonicalize()?;
    if folder.is_dir() { Ok(folder) } else { Err(std::io::ErrorKind::NotADirectory.into()) }
}

fn folder_name(name: &str) -> Result<String, &'static str> {
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err("a profile is named after its folder in $DSH_HOME/profiles, not by a path");
    }
    Ok(name.to_owned())
}
