//! Gives a copy of a workspace its `.git`. No file is checked out: those come from a checkpoint.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::git;
use super::git_folder::GitFolder;
use crate::seams::checkpoints::Checkpoint;
use crate::support::path::real;

pub fn ignored_in(top: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listing = git::run(
        top,
        &[&"ls-files", &"-z", &"--others", &"--ignored", &"--exclude-standard", &"--directory"],
    )?;
    let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| Path::new(OsStr::from_bytes(name)).components().collect()).collect())
}

/// Makes `copy` a worktree of the original. Git names one after its first folder, so it is made as
/// `named` and then moved.
pub fn link(
    original: &GitFolder,
    named: &Path,
    copy: &Path,
    state: Option<&Checkpoint>,
) -> anyhow::Result<()> {
    let Some(commit) = commit_of(original, state) else {
        // A worktree needs a commit.
        return borrow(original, copy, state);
    };
    // Through a link, git would register it in a repository that a command has chosen.
    let list = original.common.join("worktrees");
    ensure!(real(&list) == list, "{} is a link", list.display());
    let top = &original.top;
    git::run(top, &[&"worktree", &"add", &"-q", &"--detach", &"--no-checkout", &named, &commit])?;
    git::run(top, &[&"worktree", &"move", &named, &copy])?;
    let is_linked = GitFolder::holding(copy).is_some_and(|made| made.common == original.common);
    ensure!(is_linked, "git linked the worktree to another repository");
    git::run(copy, &[&"read-tree", &"HEAD"]).map(drop)
}

/// Makes `copy` a repository of its own, which reads the original's objects.
pub fn borrow(original: &GitFolder, copy: &Path, state: Option<&Checkpoint>) -> anyhow::Result<()> {
    let commit = commit_of(original, state);
    let format = if commit.as_ref().is_some_and(|id| id.len() == 64) { "sha256" } else { "sha1" };
    git::run(&original.top, &[&"init", &"-q", &"--template=", &"--object-format", &format, &copy])?;
    let own = copy.join(".git");
    fs::create_dir_all(own.join("info"))?;
    let objects = original.common.join("objects");
    fs::write(own.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        let source = original.common.join(name);
        if source.symlink_metadata().is_ok_and(|it| it.is_file()) {
            fs::copy(source, own.join(name))?;
        }
    }
    for key in ["core.autocrlf", "core.eol", "user.name", "user.email"] {
        if let Ok(value) = git::run(&original.top, &[&"config", &"--local", &key]) {
            git::run(copy, &[&"config", &"--", &key, &OsStr::from_bytes(value.trim_ascii_end())])?;
        }
    }
    let branch = state.map_or_else(|| original.head().1, |state| state.branch.clone());
    let branch = branch.filter(|name| name.starts_with("refs/heads/"));
    if let Some(branch) = &branch {
        git::run(copy, &[&"symbolic-ref", &"HEAD", branch])?;
    }
    if let Some(commit) = commit {
        let target = branch.as_deref().unwrap_or("HEAD");
        git::run(copy, &[&"update-ref", &"--no-deref", &target, &commit])?;
        git::run(copy, &[&"read-tree", &"HEAD"])?;
    }
    Ok(())
}

/// Whether the copy has commits that a checkout left behind, and that only its reflog still names.
pub fn has_stranded_commits(copy: &Path) -> anyhow::Result<bool> {
    let Some(repository) = GitFolder::holding(copy) else { return Ok(false) };
    for commit in repository.commits_left() {
        if !git::run(copy, &[&"rev-list", &"-1", &&*commit, &"--not", &"--all"])?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// That of the checkpoint if the repository has it, and otherwise the one that is checked out.
fn commit_of(original: &GitFolder, state: Option<&Checkpoint>) -> Option<String> {
    let resolve = |name: &str| {
        let commit = format!("{name}^{{commit}}");
        let id = git::run(&original.top, &[&"rev-parse", &"-q", &"--verify", &commit]).ok()?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    };
    state.and_then(|state| state.commit.as_deref()).into_iter().chain(["HEAD"]).find_map(resolve)
}
