//! Which of a repository's files make git run something.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::path::expand;
use crate::support::repository::{Repository, setting};

/// The paths to guard, and those that must stay missing.
pub fn controls(repository: &Repository) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut guarded = ["commondir", "config.worktree"].map(|it| repository.own.join(it)).to_vec();
    if let Some(hooks) = setting(&repository.common, "hooksPath") {
        guarded.push(repository.top.join(expand(hooks.as_ref())));
    }
    if repository.storage.is_some() {
        // Only what exists can be guarded. If this fails, so would a command.
        let _ = fs::create_dir(repository.common.join("hooks"));
    }
    let mut folders = vec![repository.common.clone()];
    submodules(&repository.common.join("modules"), 8, &mut folders);
    // A new `commondir` file would send git elsewhere for its config and hooks.
    let redirects = folders.iter().map(|folder| folder.join("commondir"));
    let forbidden = redirects.filter(|path| !path.exists()).collect();
    for folder in &folders {
        guarded.push(folder.join("config"));
        guarded.push(folder.join("hooks"));
    }
    (guarded, forbidden)
}

/// Finds the submodules' git folders. A name may have slashes in it, so they may lie deep.
fn submodules(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries {
        let should_enter = depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if !should_enter {
            continue;
        }
        let mut below = entry.path();
        if below.join("config").is_file() {
            found.push(below.clone());
            below.push("modules");
        }
        submodules(&below, depth - 1, found);
    }
}
