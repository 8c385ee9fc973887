//! Finds a folder's repository, and reads its HEAD. It runs no git, which would obey a
//! configuration that a command may have written.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use super::disk::Place;
use crate::seams::checkpoints::TreeId;
use crate::support::repository::Repository;

const MOST_BYTES: u64 = 64 << 20;

pub struct GitFolder {
    /// The top of the work tree.
    pub top: PathBuf,
    /// It holds HEAD and the index.
    pub own: PathBuf,
    /// It holds the objects and the refs, which linked worktrees share.
    pub common: PathBuf,
}

impl GitFolder {
    /// Only a repository that the sandbox would let a command in `folder` write to.
    pub fn holding(folder: &Path) -> Option<Self> {
        let Repository { top, own, storage, .. } = Repository::holding(folder)?;
        let common = storage?;
        let leads_git_elsewhere = own == common && own.join("commondir").exists();
        (!leads_git_elsewhere).then_some(Self { top, own, common })
    }

    /// The commit and the branch that are checked out.
    pub fn head(&self) -> (Option<TreeId>, Option<String>) {
        let Some(branch) = branch_in(&self.own) else {
            return (read(&self.own.join("HEAD")).and_then(|id| id.try_into().ok()), None);
        };
        let packed = || {
            let all = read(&self.common.join("packed-refs"))?;
            packed_refs(&all).find(|(name, _)| *name == branch).map(|(_, id)| id.to_owned())
        };
        let commit = read(&self.common.join(&branch)).or_else(packed);
        (commit.and_then(|id| id.try_into().ok()), Some(branch))
    }

    /// The commits that a checkout has moved away from.
    pub fn commits_left(&self) -> Vec<TreeId> {
        let log = read(&self.own.join("logs/HEAD")).unwrap_or_default();
        let checkouts = log.lines().filter(|line| line.contains("\tcheckout: "));
        checkouts.filter_map(|line| line.split(' ').next()?.to_owned().try_into().ok()).collect()
    }

    /// The HEAD, the index and the branch of each other worktree of the repository, with their logs.
    pub fn other_worktrees_files(&self) -> BTreeSet<PathBuf> {
        let linked = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let all = iter::once(self.common.clone()).chain(linked.map(|entry| entry.path()));
        let mut files = BTreeSet::new();
        for folder in all.filter(|folder| *folder != self.own) {
            files.extend(["HEAD", "index", "logs/HEAD"].map(|name| folder.join(name)));
            if let Some(branch) = branch_in(&folder) {
                files.insert(self.common.join("logs").join(&branch));
                files.insert(self.common.join(branch));
            }
        }
        files
    }
}

fn branch_in(folder: &Path) -> Option<String> {
    let head = read(&folder.join("HEAD"))?;
    head.strip_prefix("ref: ").filter(|name| name.starts_with("refs/")).map(str::to_owned)
}

/// Each name, with what it points to.
pub fn packed_refs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.starts_with(['#', '^']));
    lines.filter_map(|line| line.split_once(' ')).map(|(id, name)| (name, id))
}

/// It follows no link and no `..`, by which a command could have a hidden file read into the log.
fn read(path: &Path) -> Option<String> {
    let file = Place::of(path).and_then(|place| place.open_file()).ok()?;
    let mut text = String::new();
    file.take(MOST_BYTES).read_to_string(&mut text).ok()?;
    Some(text.trim_end().to_owned())
}
