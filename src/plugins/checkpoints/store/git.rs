//! Runs git for the little that only git can do. The worker is not confined, so nothing here runs
//! a hook, a filter or any other program that a repository's configuration names.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, ensure};

pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null());
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    // A partial clone must not go to the network for this.
    git.args(["-c", "protocol.allow=never"])
        .env("GIT_ALLOW_PROTOCOL", "")
        .env("GIT_NO_LAZY_FETCH", "1");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(name);
    }
    git
}

/// The one line that it printed, if it succeeded.
pub fn line(folder: &Path, args: &[&dyn AsRef<OsStr>]) -> Option<String> {
    Some(String::from_utf8_lossy(&run(folder, args).ok()?).trim().to_owned())
}

/// Returns what it printed.
pub fn run(folder: &Path, args: &[&dyn AsRef<OsStr>]) -> anyhow::Result<Vec<u8>> {
    let output = command(folder).args(args).output().context("cannot run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git: {:.200}",
        complaint.lines().next_back().unwrap_or("it failed")
    );
    Ok(output.stdout)
}
