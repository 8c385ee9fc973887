//! A `dsh` that is started in a task's worktree acts as one that was started in the original with
//! `--worktree=NAME`, so the same trust, settings and sessions apply.

use std::path::{Path, PathBuf};

use super::args::{LaunchAction, LaunchRequest};
use crate::core::session::Start;
use crate::plugins::checkpoints::task_around;
use crate::seams::task_worktrees::WantedWorktree;

/// The folder to start in, given the one that the user is in.
pub fn resolve(
    request: &mut LaunchRequest,
    home: &Path,
    folder: PathBuf,
    is_interactive: bool,
) -> PathBuf {
    let opens_session = is_interactive || request.action == LaunchAction::Run;
    // An editor or a program that uses the SDK names the folder of each session itself.
    if !opens_session && request.command.is_none() {
        return folder;
    }
    let Some((name, original)) = task_around(home, &folder) else { return folder };
    if request.command.is_none() && matches!(request.flags.start, Start::New | Start::Latest) {
        request.flags.worktree.get_or_insert(WantedWorktree::Named(name));
    }
    original
}
