//! The kernel does not say when it was the sandbox that refused, so this goes by a command's words.

use std::collections::HashSet;

use super::words_of;
use crate::plugins::world::worker::SECRETS;
use crate::seams::sandbox::{Confinement, Denial, Network, SandboxMode};
use crate::seams::tools::Execution;

const FILES: [&str; 9] = [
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
];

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

/// Words of commands that print what a file or a log holds.
const QUOTING: [&str; 16] = [
    "cat",
    "head",
    "tail",
    "sed",
    "awk",
    "grep",
    "rg",
    "jq",
    "nl",
    "diff",
    "log",
    "logs",
    "show",
    "blame",
    "journalctl",
    "dmesg",
];

/// The lines in which a command that succeeded seems to speak of its own trouble, as it does in
/// `mkdir /x; echo done`. Its streams are one, so these are told from quoted text by their form.
pub fn complaints(script: &str, output: &str) -> String {
    // `2>&1 | tail` hides the status of a failure, and `>&2` is how a script complains.
    if ["2>&1", "|&", ">&2"].iter().any(|sign| script.contains(sign)) {
        return output.to_owned();
    }
    let words: HashSet<_> = words_of(script).collect();
    let quotes = QUOTING.iter().any(|word| words.contains(word));
    let is_complaint = |line: &&str| {
        let Some((speaker, _)) = line.split_once(": ") else { return false };
        let is_own_program = speaker == "bash" || words.contains(speaker);
        (is_own_program || !quotes) && !script.contains(line.trim_end())
    };
    output.split_inclusive('\n').filter(is_complaint).collect()
}

pub fn note_denial(call: &Execution, within: &Confinement, output: &str) {
    let mut notes = call.notes.lock();
    if notes.denial.is_none() {
        notes.denial = denial_in(within, output);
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
    (says(&FILES) || output.lines().any(misses_a_secret)).then_some(Denial::Files(within.mode))
}

/// Root is refused by no mode, so to root a masked folder is an empty one.
fn misses_a_secret(line: &str) -> bool {
    let mut folders = SECRETS.iter().filter_map(|place| place.strip_prefix("~/"));
    line.contains("no such file") && folders.any(|it| line.contains(&format!("{it}/")))
}
