//! Gives a worktree the ignored files that its project names.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, ensure};

use super::{git, worktree_git};
use crate::plugins::checkpoints::protocol::NewWorktree;
use crate::support::file;
use crate::support::path::real;

/// Claude Code's file, at the top of the repository. It has the form of a `.gitignore`.
const INCLUDE_FILE: &str = ".worktreeinclude";

/// Copies from the repository at `top`, whose workspace is `folder`. Returns what it copied.
pub fn copy(
    top: &Path,
    copy: &Path,
    folder: &Path,
    NewWorktree { copy_ignored, hidden, .. }: &NewWorktree,
) -> anyhow::Result<Vec<PathBuf>> {
    let below = folder.strip_prefix(top)?;
    let mut wanted: Vec<_> = copy_ignored.iter().map(|path| below.join(path.trim())).collect();
    if copy.join(".git").exists() {
        wanted.extend(named_by_repository(top)?);
    }
    let hidden: Vec<_> = hidden.iter().map(|path| folder.join(path)).collect();
    let mut copied = Vec::new();
    for path in wanted {
        let stays_inside =
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let from: PathBuf = top.join(&path).components().collect();
        let to: PathBuf = copy.join(&path).components().collect();
        // A hidden folder above the repository does not hide the repository.
        let is_hidden = (hidden.iter().filter(|it| it.starts_with(top)))
            .any(|it| from.starts_with(it) || it.starts_with(&from));
        let is_free = to.symlink_metadata().is_err() && real(&to) == to;
        if stays_inside && !is_hidden && from.exists() && is_free {
            copy_from_disk(&from, &to)?;
            copied.push(path);
        }
    }
    Ok(copied)
}

/// What `.worktreeinclude` matches, and the hooks if their folder is ignored, as Husky's is.
fn named_by_repository(top: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut named = Vec::new();
    named.extend(git::line(top, &[&"config", &"--local", &"core.hooksPath"]).map(PathBuf::from));
    let list = top.join(INCLUDE_FILE);
    if let Some(text) = file::read_plain(&list)? {
        ensure!(!text.contains('\0'), "{} is UTF-16 or binary; save it as UTF-8", list.display());
        let mut option = OsString::from("--exclude-from=");
        option.push(&list);
        let listing = git::run(top, &[&"ls-files", &"-z", &"--others", &"--ignored", &option])?;
        named.extend(worktree_git::paths_in(&listing));
    }
    if !named.is_empty() {
        let ignored: HashSet<_> = worktree_git::ignored_in(top)?.into_iter().collect();
        named.retain(|path| path.ancestors().any(|above| ignored.contains(above)));
    }
    Ok(named)
}

pub fn copy_from_disk(from: &Path, to: &Path) -> anyhow::Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    // A pattern may match thousands of files, which is too many for a process each.
    if from.symlink_metadata()?.is_file() {
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
        return Ok(());
    }
    let output =
        Command::new("cp").arg("-pRP").args([from, to]).output().context("cannot run cp")?;
    ensure!(output.status.success(), "{:.200}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
