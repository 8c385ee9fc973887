//! From a command line to an exit status.

mod args;
mod boot;
pub mod commands;
mod diagnostics;
mod far;
mod inside_worktree;
mod mistaken_command;
mod signals;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fmt};

use anyhow::{Context as _, anyhow};

use self::args::{CommandLine, LaunchAction, LaunchRequest};
use self::commands::hosts::{self, HostCommand};
use crate::compose::{Outline, Profile, Recipe, dotenv};
use crate::core::session::InUse;
use crate::core::trust::{Trust, TrustOptions, TrustPolicy};
use crate::plugins::host::client::{FOR_BOARD, FOR_CLIENT, Launched};
use crate::plugins::host::{self, HostSocket, HostsFolder, ProcessRole, terminal};
use crate::seams::launch::{Exit, Launch, Notices, Opening};
use crate::support::saved_output;
use crate::support::text::printable;

/// Why no app is run.
#[derive(Debug)]
enum Stop {
    /// This text is all that was asked for.
    Answer(String),
    Usage(String),
    Failure(anyhow::Error),
}

impl Stop {
    fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}

pub fn main() -> ExitCode {
    // SAFETY: no thread has been started yet.
    unsafe { host::far::serve_if_asked(|| Ok(HostsFolder::of(&home()?))) };
    let notices = Arc::new(Notices::default());
    let mut line: Vec<_> = env::args_os().collect();
    let for_client = take_opening(&mut line);
    let mut host_socket = None;
    // Help and mistakes are for a terminal to show, so the client runs those lines again.
    let parsed = args::parse(&line)
        .map_err(|stop| for_client.map_or(stop, |_| Stop::Answer(Launched::NoScreen.line())));
    let outcome = parsed.and_then(|line| match (line, for_client) {
        (CommandLine::App(request), _) => serve(*request, for_client, &notices, &mut host_socket),
        (CommandLine::Hosts { host_command, cwd }, None) => {
            hosts::run(host_command, &home()?, cwd.as_deref())
        }
        (CommandLine::Hosts { host_command: HostCommand::Attach(id), cwd }, Some(_)) => {
            Err(Stop::Answer(hosts::choose(id, &home()?, cwd.as_deref())?.line()))
        }
        (CommandLine::Far(line), None) => far::run(line),
        (_, Some(_)) => Err(Stop::Answer(Launched::NoScreen.line())),
    });
    let status = conclude(outcome, &notices);
    host_socket.inspect(|host_socket| host_socket.leave(status));
    ExitCode::from(status)
}

/// Takes off the first argument, if it says that a client is starting this process.
fn take_opening(line: &mut Vec<OsString>) -> Option<Opening> {
    let opening = match line.get(1)?.to_str()? {
        FOR_CLIENT => Opening::ForClient,
        FOR_BOARD => Opening::ForBoard,
        _ => return None,
    };
    line.remove(1);
    Some(opening)
}

/// Says what is left to say, and gives the exit status.
fn conclude(outcome: Result<u8, Stop>, notices: &Notices) -> u8 {
    let failure = match &outcome {
        Err(Stop::Failure(error)) => error.to_string(),
        _ => String::new(),
    };
    // A row that kept the app from starting is in the failure already.
    notices.take().iter().filter(|&notice| !failure.ends_with(notice)).for_each(report);
    let exit = match outcome {
        Ok(status) => return status,
        Err(Stop::Answer(text)) => answer(&text),
        Err(Stop::Usage(message)) => {
            report(message);
            Exit::Usage
        }
        Err(Stop::Failure(error)) => {
            report(error);
            Exit::Failure
        }
    };
    exit as u8
}

/// Fills in `host_socket` if this process becomes a host.
fn serve(
    mut request: LaunchRequest,
    for_client: Option<Opening>,
    notices: &Arc<Notices>,
    host_socket: &mut Option<Arc<HostSocket>>,
) -> Result<u8, Stop> {
    let home = home()?;
    diagnostics::start(&home, notices);
    saved_output::keep_in(&home);
    if let Some(template) = &request.template {
        Profile::create(&home, &request.profile, template)?;
    }
    let mut profile = Profile::open(&home, &request.profile)?;
    if let Some(opening) = for_client {
        let opens_screen = profile.is_interactive()
            && request.command.is_none()
            && request.action == LaunchAction::Open
            && request.flags.opening == Opening::Terminal;
        if !opens_screen {
            return Err(Stop::Answer(Launched::NoScreen.line()));
        }
        request.flags.opening = opening;
    }
    match request.command {
        Some(_) => profile.drop_screen(),
        None => check_fit(&request, &profile)?,
    }
    if request.action == LaunchAction::DumpDefaults {
        return Err(dump(&Outline::defaults(&profile)?, notices));
    }
    let is_interactive = profile.is_interactive();
    let cwd = workspace(request.cwd.as_deref())?;
    let cwd = inside_worktree::resolve(&mut request, &home, cwd, is_interactive);
    let opening = request.flags.opening;
    let can_ask = is_interactive && request.action != LaunchAction::Dump && opening.asks_at_start();
    let trust_options = TrustOptions {
        trust_policy: request.trust_policy,
        notices: (!can_ask).then(|| notices.clone()),
    };
    let (trust, safe) =
        (Arc::new(Trust::open(&home, trust_options)), request.trust_policy == TrustPolicy::Closed);
    let plan =
        Recipe { profile, workspace: cwd.clone(), patches: request.patches, trust, safe }.plan()?;
    if request.action == LaunchAction::Dump {
        return Err(dump(&plan.outline, notices));
    }
    if safe && can_ask {
        notices.post("safe mode: your plugins, patches and presets and this folder's are left out");
    }
    let env = dotenv::environment(&home, &cwd, notices)?;
    let launch = Launch { home, cwd, env, flags: request.flags };
    let needs_host = is_interactive && opening != Opening::Terminal;
    let may_have_host = needs_host || (is_interactive && terminal::check().is_ok());
    // With bad settings or no terminal there is no host, and boot reports them.
    match may_have_host.then(|| plan.outline.rows(&launch).map(|rows| host::is_wanted(&rows))) {
        // SAFETY: no thread is started before boot.
        Some(Ok(true)) => match unsafe { host::split(&launch.home, opening) } {
            Ok(ProcessRole::Host(own)) => *host_socket = Some(own),
            Ok(ProcessRole::Client(connection)) if needs_host => {
                return hosts::announce(connection);
            }
            Ok(ProcessRole::Client(connection)) => {
                // The host has them too, and shows them.
                notices.take();
                return Ok(hosts::show_own(&launch.home, connection)?);
            }
            Err(error) => {
                let folder = HostsFolder::of(&launch.home);
                let cause = format!("cannot make a socket in {}: {error}", folder.path().display());
                if needs_host {
                    return Err(anyhow!(cause).into());
                }
                notices.post(format!("this dsh will end with its terminal: {cause}"));
            }
        },
        Some(Ok(false)) if needs_host => {
            return Err(
                anyhow!("a task needs a host; turn `host.enabled` on in the settings").into()
            );
        }
        _ => {}
    }
    let outcome = boot::run(launch, notices.clone(), plan, host_socket.clone(), request.command);
    if let Some(own) = host_socket.as_ref().filter(|_| request.only_resumes)
        && let Some(in_use) = outcome.as_ref().err().and_then(|it| it.downcast_ref::<InUse>())
        && own.pass_to_holder_of(&in_use.session)
    {
        return Ok(Exit::Success as u8);
    }
    Ok(outcome?)
}

fn dump(outline: &Outline, notices: &Notices) -> Stop {
    outline.notices().for_each(|notice| notices.post(notice));
    Stop::Answer(outline.dump())
}

/// Refuses what the profile's app cannot do.
fn check_fit(request: &LaunchRequest, profile: &Profile) -> Result<(), Stop> {
    let LaunchRequest { action, flags, profile: name, .. } = request;
    let interactive = profile.is_interactive();
    let problem = if interactive && *action == LaunchAction::Run {
        format!("profile `{name}` opens the terminal UI; leave out `run` or `--profile`")
    } else if interactive && flags.json {
        "`--json` is for `dsh run TASK`, not the terminal UI".to_owned()
    } else if interactive && flags.output_schema.is_some() {
        "`--output-schema` is for `dsh run TASK`, not the terminal UI".to_owned()
    } else if flags.opening == Opening::Detached && !interactive {
        "`--detach` starts a task that can be attached to; leave out `run` or `--profile`"
            .to_owned()
    } else if flags.opening == Opening::Detached
        && (flags.pick_session || flags.task.as_deref().is_none_or(|it| it.trim().is_empty()))
    {
        "`--detach` needs a prompt, and with `--resume` an id: dsh --detach \"fix the build\""
            .to_owned()
    } else if !interactive && flags.pick_session {
        "only the terminal UI can list sessions; use `--resume ID` or `--continue`".to_owned()
    } else {
        return Ok(());
    };
    Err(Stop::usage(problem))
}

fn home() -> anyhow::Result<PathBuf> {
    let chosen = env::var_os("DSH_HOME").filter(|dir| !dir.is_empty());
    let chosen = chosen.map_or_else(|| "~/.dsh".into(), PathBuf::from);
    let dir = match chosen.strip_prefix("~") {
        Ok(rest) => env::home_dir().context("there is no home folder; set DSH_HOME")?.join(rest),
        Err(_) => chosen,
    };
    std::path::absolute(dir).context("cannot resolve DSH_HOME; make it an absolute path")
}

fn workspace(chosen: Option<&Path>) -> anyhow::Result<PathBuf> {
    let current = || env::current_dir().context("the current folder is gone; `cd` to another");
    chosen.map_or_else(current, |dir| Ok(dir.to_owned()))
}

fn answer(text: &str) -> Exit {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Exit::Success,
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Exit::BrokenPipe,
        Err(error) => {
            report(format!("cannot write to standard output: {error}"));
            Exit::Failure
        }
    }
}

fn report(message: impl fmt::Display) {
    // With standard error gone there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "dsh: {}", printable(&format!("{message:#}")));
}
