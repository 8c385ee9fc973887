//! Takes a call apart into the things that rules can name.

use std::path::{Path, PathBuf};

use super::file_programs;
use super::syntax::Syntax;
use super::variables::Variables;
use super::word::ShellWord;
use crate::core::other_agents::FileUse;
use crate::seams::subprocess::locate;
use crate::seams::tools::{Access, Dialect, Execution, Script, Target};

/// The parameters by which tools, whoever wrote them, name a file or folder.
const PATH_PARAMETERS: [&str; 3] = ["file_path", "path", "cwd"];
/// Programs whose arguments are another command.
const WRAPPERS: [&str; 20] = [
    "builtin", "busybox", "chronic", "command", "coproc", "doas", "env", "exec", "flock", "ionice",
    "nice", "noglob", "nohup", "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs",
];
const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];
const MAX_NESTING: usize = 8;
/// Of all the loops in a script together.
const MAX_ROUNDS: usize = 200;
/// How many of the folders that a script changes to are followed.
const MAX_FOLDERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartRole {
    /// The call does this, so it is allowed only if this is.
    Done,
    /// It may come of something else that the call does. Only rules that name it apply.
    Implied,
}

#[derive(Debug)]
pub struct Mention {
    /// Absolute, or starting with `~`.
    pub path: PathBuf,
    pub role: PartRole,
    pub wild: bool,
    pub used: FileUse,
}

#[derive(Debug, Default)]
pub struct Parts {
    pub commands: Vec<(Vec<ShellWord>, PartRole)>,
    pub paths: Vec<Mention>,
    /// It may run more than `commands`.
    pub unclear: bool,
    /// It writes to a file whose name is not known.
    pub writes_anywhere: bool,
    /// The text of the script, if it has one and all of it is known.
    pub script: Option<String>,
}

impl Parts {
    pub fn of(call: &Execution) -> Self {
        let Target::Run(tool) = &call.target else { return Self::default() };
        let cwd = &call.agent().here();
        if let Some(script) = tool.script(&call.arguments) {
            return Self::of_script(&script, cwd);
        }
        // An argument that the tool does not take says nothing about what the call does.
        let parameters = tool.schema().parameters;
        let takes_path =
            PATH_PARAMETERS.iter().any(|name| parameters["properties"].get(name).is_some());
        if !takes_path {
            return Self::default();
        }
        let named = PATH_PARAMETERS.iter().filter_map(|name| call.arguments[name].as_str());
        let used = if call.access == Access::Read { FileUse::READ } else { FileUse::BOTH };
        let mention =
            |path| Mention { path: locate(cwd, path), role: PartRole::Done, wild: false, used };
        Self { paths: named.map(mention).collect(), ..Self::default() }
    }

    pub fn of_script(script: &Script, cwd: &Path) -> Self {
        let syntax = match script.dialect {
            Dialect::Bash => Syntax::of(&script.text),
            Dialect::Other => Syntax::of_plain_words(&script.text),
            Dialect::Keystrokes => Syntax { unclear: true, ..Syntax::of(&script.text) },
        };
        let mut finder = Finder::default();
        if !matches!(script.dialect, Dialect::Keystrokes) {
            finder.parts.script = Some(script.text.clone());
        }
        finder.script(syntax, PartRole::Done, 0);
        finder.locate(locate(cwd, script.folder.as_deref().unwrap_or_default()))
    }
}

#[derive(Default)]
struct Finder {
    parts: Parts,
    files: Vec<(ShellWord, PartRole, FileUse)>,
    variables: Variables,
    rounds: usize,
}

impl Finder {
    fn script(&mut self, syntax: Syntax, role: PartRole, depth: usize) {
        self.parts.unclear |= syntax.unclear;
        self.imply(&syntax.read, FileUse::READ);
        self.files.extend(syntax.written.iter().map(|word| (word.clone(), role, FileUse::WRITE)));
        self.imply_expanded(&syntax.read, FileUse::READ);
        self.imply_expanded(&syntax.written, FileUse::WRITE);
        for words in syntax.commands.iter().cloned() {
            let expanded = self.variables.expand(&words);
            // It is not known which command a redirection belongs to, so each value counts.
            if self.variables.learn(&words) {
                self.imply_expanded(&syntax.read, FileUse::READ);
                self.imply_expanded(&syntax.written, FileUse::WRITE);
            }
            self.imply(&words, FileUse::default());
            self.command(words, role, depth);
            if let Some(expanded) = expanded {
                self.imply(&expanded, FileUse::default());
                self.command(expanded, PartRole::Implied, depth);
            }
        }
        self.loop_rounds(&syntax, depth);
    }

    /// Reads the script again for each value of a loop's variable.
    fn loop_rounds(&mut self, syntax: &Syntax, depth: usize) {
        for (name, value) in &syntax.loop_values {
            self.rounds += 1;
            if self.rounds > MAX_ROUNDS {
                self.parts.unclear = true;
                return;
            }
            let round = self.variables.in_round(name, value);
            let outside = std::mem::replace(&mut self.variables, round);
            self.imply_expanded(&syntax.read, FileUse::READ);
            self.imply_expanded(&syntax.written, FileUse::WRITE);
            for words in &syntax.commands {
                let expanded = self.variables.expand(words);
                if let Some(expanded) =
                    expanded.filter(|it| outside.expand(words).as_ref() != Some(it))
                {
                    self.imply(&expanded, FileUse::default());
                    self.command(expanded, PartRole::Implied, depth);
                }
            }
            self.variables = outside;
        }
    }

    fn imply_expanded(&mut self, words: &[ShellWord], used: FileUse) {
        for word in self.variables.expand(words).unwrap_or_default() {
            let file = (word, PartRole::Implied, used);
            if !words.contains(&file.0) && !self.files.contains(&file) {
                self.files.push(file);
            }
        }
    }

    fn imply<'a>(&mut self, words: impl IntoIterator<Item = &'a ShellWord>, used: FileUse) {
        self.files.extend(words.into_iter().map(|word| (word.clone(), PartRole::Implied, used)));
    }

    fn command(&mut self, words: Vec<ShellWord>, role: PartRole, depth: usize) {
        let Some((name, arguments)) = words.split_first() else { return };
        let depth = depth + 1;
        if depth > MAX_NESTING {
            self.parts.unclear = true;
        } else if is_assignment(name) {
            let rest = arguments.iter().skip_while(|word| is_assignment(word));
            self.command(rest.cloned().collect(), PartRole::Implied, depth);
        } else {
            self.inner_commands(name, arguments, depth);
        }
        for (file, used) in file_programs::files_of(&words) {
            self.imply([&file], used);
        }
        self.parts.commands.push((words, role));
    }

    /// Finds the commands that a program such as `sudo` or `eval` would run in its turn.
    fn inner_commands(&mut self, name: &ShellWord, arguments: &[ShellWord], depth: usize) {
        match name.program() {
            None | Some("alias") => self.parts.unclear = true,
            Some("xargs") => {
                self.wrapped(&[arguments, &[ShellWord::Unknown(String::new())]].concat(), depth);
            }
            Some("command") if only_looks_up(arguments) => {}
            Some(name) if WRAPPERS.contains(&name) => self.wrapped(arguments, depth),
            Some("find") => {
                let runs =
                    |word: &ShellWord| matches!(word.literal(), Some("-exec" | "-execdir" | "-ok"));
                for inner in arguments.split(runs).skip(1) {
                    self.command(inner.to_vec(), PartRole::Implied, depth);
                }
            }
            Some("eval") => self.evaluated(arguments, depth),
            Some("trap") => {
                let action = arguments.iter().find(|word| !word.is_option());
                self.evaluated(action.map(std::slice::from_ref).unwrap_or_default(), depth);
            }
            Some(name) if SHELLS.contains(&name) => self.shell(arguments, depth),
            Some(_) => {}
        }
    }

    /// Each wrapper has options of its own, so any word may start the command, up to the first
    /// that can be nothing else.
    fn wrapped(&mut self, arguments: &[ShellWord], depth: usize) {
        let mut may_be_value = false;
        for (at, word) in arguments.iter().enumerate() {
            let text = word.literal().unwrap_or_default();
            if text.contains(' ') && !is_assignment(word) {
                self.evaluated(&arguments[at..=at], depth);
            } else if !word.is_option() && !is_assignment(word) {
                self.command(arguments[at..].to_vec(), PartRole::Implied, depth);
                let is_number_or_path = text.starts_with(|c: char| c.is_ascii_digit() || c == '/');
                if !may_be_value && !is_number_or_path {
                    return;
                }
            }
            may_be_value = word.is_option();
        }
    }

    fn shell(&mut self, arguments: &[ShellWord], depth: usize) {
        let has_flag = |flag| {
            let is_short_option = |text: &str| text.starts_with('-') && !text.starts_with("--");
            let mut texts = arguments.iter().filter_map(ShellWord::literal);
            texts.any(|text| is_short_option(text) && text.contains(flag))
        };
        let operands = Vec::from_iter(arguments.iter().filter(|word| !word.is_option()));
        if has_flag('c') {
            for word in operands {
                self.evaluated(std::slice::from_ref(word), depth);
            }
        } else {
            // With no file to run, it reads its commands from its input.
            let script = operands.first().and_then(|word| word.literal());
            let runs_file = script.is_some_and(|path| !path.starts_with("/dev/"));
            self.parts.unclear |= has_flag('s') || !runs_file;
        }
    }

    fn evaluated(&mut self, words: &[ShellWord], depth: usize) {
        match words.iter().map(ShellWord::literal).collect::<Option<Vec<_>>>() {
            Some(words) => self.script(Syntax::of(&words.join(" ")), PartRole::Implied, depth),
            None => self.parts.unclear = true,
        }
    }

    /// A word may name a file from any folder that the script changes to.
    fn locate(self, start: PathBuf) -> Parts {
        let Self { mut parts, files, .. } = self;
        let mut folders = vec![start.clone()];
        let mut is_folder_unknown = false;
        for (words, _) in &parts.commands {
            let changes_folder = matches!(words[0].literal(), Some("cd" | "pushd"));
            if !changes_folder {
                continue;
            }
            let operand = words[1..].iter().find(|word| !word.is_option());
            match operand.and_then(ShellWord::literal) {
                Some(next) if folders.len() < MAX_FOLDERS => {
                    let reached: Vec<_> = folders.iter().map(|from| locate(from, next)).collect();
                    folders.extend(reached);
                }
                _ => is_folder_unknown = true,
            }
        }
        let used = FileUse::default();
        parts.paths.push(Mention { path: start, role: PartRole::Implied, wild: false, used });
        for (word, role, used) in files {
            let is_written = role == PartRole::Done;
            let is_place_unknown = is_folder_unknown || word.literal().is_none();
            parts.writes_anywhere |= is_written && is_place_unknown;
            let wild = matches!(word, ShellWord::Wildcard(_));
            let (ShellWord::Literal(text) | ShellWord::Wildcard(text)) = &word else { continue };
            let mut mention = |name: &str, role: PartRole| {
                for folder in &folders {
                    parts.paths.push(Mention { path: locate(folder, name), role, wild, used });
                }
            };
            // The end of a word may name a file, as in `--env-file=.env`, `@.env` and `HEAD:.env`.
            if let Some((_, value)) = text.rsplit_once(['=', '@', ':']) {
                mention(value, PartRole::Implied);
            }
            mention(text, role);
        }
        parts
    }
}

/// `command -v` says where a program is, and does not run it.
fn only_looks_up(arguments: &[ShellWord]) -> bool {
    matches!(arguments.first().and_then(ShellWord::literal), Some("-v" | "-V" | "-pv" | "-pV"))
}

fn is_assignment(word: &ShellWord) -> bool {
    let name = word.literal().and_then(|text| text.split_once('=')).map(|(name, _)| name);
    matches!(word, ShellWord::Setting(_))
        || name.is_some_and(|name| !name.is_empty() && !name.contains(['/', '-', ' ']))
}
