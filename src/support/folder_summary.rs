//! What can be learnt of a folder at once, without running anything.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{project, walk};

/// A larger folder is not listed to its end.
const MOST_ENTRIES: usize = 500;

#[derive(Serialize, Deserialize)]
pub struct FolderSummary {
    /// Folders first, with `/` after their names. Hidden and ignored entries are left out.
    pub names: Vec<String>,
    pub repository: Option<Repository>,
}

#[derive(Serialize, Deserialize)]
pub struct Repository {
    /// `None` if HEAD is detached, or if only git can read it.
    pub branch: Option<String>,
    /// It grows with the number of tracked files, and so does the time that `git status` takes.
    pub index_bytes: u64,
}

pub fn at(folder: &Path) -> FolderSummary {
    let walk = walk::builder(folder).hidden(true).max_depth(Some(1)).build();
    let entries = walk.flatten().filter(|entry| entry.depth() == 1).take(MOST_ENTRIES);
    let mut names = Vec::new();
    for entry in entries {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let slash = if is_folder { "/" } else { "" };
        names.push(format!("{}{slash}", entry.file_name().display()));
    }
    names.sort_by_key(|name| (!name.ends_with('/'), name.clone()));
    FolderSummary { names, repository: repository(folder) }
}

pub fn repository(folder: &Path) -> Option<Repository> {
    let git_folder = git_folder(project::root(folder))?;
    let head = first_line(&git_folder.join("HEAD"))?;
    // A repository that keeps its refs in a table has this placeholder in HEAD.
    let branch = head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid");
    let index_bytes = git_folder.join("index").metadata().map_or(0, |index| index.len());
    Some(Repository { branch: branch.map(str::to_owned), index_bytes })
}

/// In a linked worktree or a submodule, `.git` is a file that names the folder.
fn git_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    if entry.is_dir() {
        return Some(entry);
    }
    Some(top.join(first_line(&entry)?.strip_prefix("gitdir:")?.trim()))
}

fn first_line(path: &Path) -> Option<String> {
    // Opening a FIFO would wait for ever.
    if !path.is_file() {
        return None;
    }
    let mut text = String::new();
    File::open(path).ok()?.take(4096).read_to_string(&mut text).ok()?;
    text.lines().next().map(str::to_owned)
}
