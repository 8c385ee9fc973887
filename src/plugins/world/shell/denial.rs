//! The kernel does not say when it was the sandbox that refused, so this goes by a command's words.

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
