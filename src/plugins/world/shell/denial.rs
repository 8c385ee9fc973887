//! The kernel does not say when it was the sandbox that refused, so this goes by a command's words.

use std::path::Path;

use super::commands::{SimpleCommand, commands_in};
use crate::plugins::world::sandbox::places::PLACES;
use crate::seams::sandbox::{Confinement, Denial, Network, SandboxMode};
use crate::seams::tools::Execution;

const FILES: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "eacces",
    // PowerShell.
    "' is denied",
    "readonly database",
    "read-only file system",
    // What replacing or removing a guarded file gives.
    "resource busy",
    "erofs:",
    // What ssh says when it cannot read `known_hosts`.
    "host key verification failed",
    "could not open a connection to your authentication agent",
    "error connecting to agent",
    "no secret key",
    // What sudo says.
    "\"no new privileges\" flag",
    "failed to connect to bus",
    "eperm:",
    "read-only filesystem",
    "accessdeniedexception",
    "invalid cross-device link",
];
const MISSING: &[&str] = &["no such file", "cannot connect", "connection refused"];

const NETWORK: [&str; 10] = [
    "network is unreachable",
    "enetunreach",
    "eai_again",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "name or service not known",
    "failed to lookup address",
    "could not connect to server",
    "couldn't connect to server",
];

/// Programs that only pass on text, or that put their own name before each of their errors.
const QUOTING: [&str; 27] = [
    "awk",
    "cat",
    "cd",
    "cut",
    "diff",
    "dmesg",
    "echo",
    "find",
    "grep",
    "head",
    "journalctl",
    "jq",
    "ls",
    "nl",
    "printf",
    "pwd",
    "rg",
    "sed",
    "set",
    "sleep",
    "sort",
    "tac",
    "tail",
    "tr",
    "true",
    "uniq",
    "wc",
];
/// These programs do the same with one of these verbs.
const WITH_VERBS: [&str; 4] = ["docker", "git", "kubectl", "podman"];
const QUOTING_VERBS: [&str; 7] = ["blame", "diff", "grep", "log", "logs", "show", "status"];

/// For a command that succeeded, which may still have been refused, as in `mkdir /x; echo done`.
pub fn note_denial_after_success(
    call: &Execution,
    within: &Confinement,
    script: &str,
    output: &str,
) {
    // Most scripts need not be parsed.
    if denial_in(within, output).is_some() {
        note_denial(call, within, &complaints(script, output));
    }
}

/// The lines in which a script seems to speak of its own trouble. Its streams are one, so these are
/// told from quoted text by their form and by the programs that could have written them.
fn complaints(script: &str, output: &str) -> String {
    let commands = commands_in(script);
    let only_quotes = commands.iter().all(is_quoting);
    // `>&2` is how a script complains, and `2>&1 | tail` hides the status of a failure.
    let joins_streams = script.contains("2>&1") || script.contains("|&");
    if script.contains(">&2") || (joins_streams && !only_quotes) {
        return output.to_owned();
    }
    let is_complaint = |line: &&str| {
        let Some((speaker, _)) = line.split_once(": ") else { return false };
        let speaker = speaker.rsplit('/').next().unwrap_or(speaker);
        let is_own_program = speaker == "bash" || commands.iter().any(|it| it.program == speaker);
        (is_own_program || !only_quotes) && !script.contains(line.trim_end())
    };
    output.split_inclusive('\n').filter(is_complaint).collect()
}

fn is_quoting(command: &SimpleCommand) -> bool {
    if !WITH_VERBS.contains(&command.program) {
        return QUOTING.contains(&command.program);
    }
    let verb = command.arguments.iter().find(|word| !word.starts_with('-'));
    verb.is_some_and(|verb| QUOTING_VERBS.contains(verb))
}

pub fn note_denial(call: &Execution, within: &Confinement, output: &str) {
    if call.scope.denial().is_none()
        && let Some(denial) = denial_in(within, output)
    {
        call.scope.replace_denial(Some(denial));
    }
}

pub fn denial_in(within: &Confinement, output: &str) -> Option<Denial> {
    if within.mode == SandboxMode::DangerFullAccess {
        return None;
    }
    let output = output.to_ascii_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    if within.network != Network::On && says(&NETWORK) {
        return Some(Denial::Network(within.mode));
    }
    let is_refusal = |line| misses_a_closed_place(line) || is_refused_mkdir(within, line);
    (says(FILES) || output.lines().any(is_refusal)).then_some(Denial::Files(within.mode))
}

/// Node's recursive `mkdir` reports a read-only file system as a missing file. `line` is in lower case.
fn is_refused_mkdir(within: &Confinement, line: &str) -> bool {
    let Some((_, rest)) = line.split_once("enoent: no such file or directory, mkdir '") else {
        return false;
    };
    let folder = Path::new(rest);
    let mut writable = within.added.iter().chain([&within.workspace]);
    let is_writable = folder.is_relative()
        || folder.starts_with("/tmp")
        || writable.any(|root| folder.starts_with(root.to_string_lossy().to_ascii_lowercase()));
    within.mode == SandboxMode::ReadOnly || !is_writable
}

/// Under bubblewrap a closed folder looks empty, and a closed socket like one that is not served.
fn misses_a_closed_place(line: &str) -> bool {
    if !MISSING.iter().any(|sign| line.contains(sign)) {
        return false;
    }
    let folders = PLACES.credentials.iter().filter_map(|place| place.split_once('/'));
    let mut folders = folders.map(|(_, inside)| format!("{}/", inside.to_ascii_lowercase()));
    let mut sockets = PLACES.services.iter().filter_map(|place| place.rsplit('/').next());
    folders.any(|folder| folder.starts_with('.') && line.contains(&folder))
        || sockets.any(|name| name.contains('.') && line.contains(&name.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_quoted_only_if_no_program_of_the_script_could_have_said_it() {
        let python = "OSError: [Errno 30] Read-only file system: '/etc/zz'\n";
        for (script, output, is_complaint) in [
            ("python3 write.py; cat /etc/hostname", python, true),
            ("python3 write.py; git log -1 2>/dev/null; true", python, true),
            ("git commit -m log; git log", "error: a.lock: Permission denied\n", true),
            ("make 2>&1 | tail", "Permission denied\n", true),
            ("cat f 2>&1 | head", "cat: f: Permission denied\n", true),
            ("cat f 2>&1", "x: Permission denied\n", false),
            ("cd app && git --no-pager log | head", python, false),
        ] {
            assert_eq!(complaints(script, output) == output, is_complaint, "{script}");
        }
    }
}
