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
    Ok(paths_in(&listing))
}

/// Reads what git prints with `-z`.
pub fn paths_in(listing: &[u8]) -> Vec<PathBuf> {
    let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name)).components().collect()).collect()
}

/// Keeps these files and folders from being checked out, and from counting as deleted.
pub fn leave_out(copy: &Path, paths: &[PathBuf]) -> anyhow::Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut tracked = paths_in(&git::run(copy, &[&"ls-files", &"-z"])?);
    tracked.retain(|file| paths.iter().any(|path| file.starts_with(path)));
    // A command line has room for only so many.
    for files in tracked.chunks(200) {
        let mut args: Vec<&dyn AsRef<OsStr>> = vec![&"update-index", &"--skip-worktree", &"--"];
        args.extend(files.iter().map(|file| file as &dyn AsRef<OsStr>));
        git::run(copy, &args)?;
    }
    Ok(())
}

/// Makes `copy` a worktree of the original, with no branch.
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
    link_to(original, named, copy, &[&"--detach", &commit])
}

/// `head` tells `git worktree add` what to check out. Git names a worktree after its first folder,
/// so it is made as `named` and then moved.
pub fn link_to(
    original: &GitFolder,
    named: &Path,
    copy: &Path,
    head: &[&dyn AsRef<OsStr>],
) -> anyhow::Result<()> {
    // Through a link, git would register it in a repository that a command has chosen.
    let list = original.common.join("worktrees");
    ensure!(real(&list) == list, "{} is a link", list.display());
    let top = &original.top;
    let add: &[&dyn AsRef<OsStr>] = &[&"worktree", &"add", &"-q", &"--no-checkout", &named];
    git::run(top, &[add, head].concat())?;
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
pub fn commit_of(original: &GitFolder, state: Option<&Checkpoint>) -> Option<String> {
    let resolve = |name: &str| {
        let commit = format!("{name}^{{commit}}");
        git::line(&original.top, &[&"rev-parse", &"-q", &"--verify", &commit])
    };
    state.and_then(|state| state.commit.as_deref()).into_iter().chain(["HEAD"]).find_map(resolve)
}
