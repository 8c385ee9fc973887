//! The first half of a checkpoint: finds what is there, what has changed and what to leave out. It
//! reads no file.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use super::cache::{Cache, CachedEntry};
use super::disk::{self, Stamp};
use super::objects::LINKED_FROM;
use super::tree::{Digest, Kind, Node};
use super::worktree;
use crate::plugins::checkpoints::protocol::Limits;

/// Each level holds a descriptor and a frame of the stack.
const MOST_DEPTH: usize = 128;
const MOST_GIT_FILE_BYTES: u64 = 16 << 30;
/// For this many nanoseconds, a folder that broke the budget is not walked again unless it changes.
const VERDICT_LASTS: i64 = 600_000_000_000;

pub struct Walk<'a> {
    pub cache: &'a Cache,
    pub limits: Limits,
    /// When it began, in nanoseconds since the epoch.
    pub began: i64,
    pub deadline: Instant,
    /// Folders that are dsh's own, or that another root covers.
    pub skipped: &'a [PathBuf],
    pub not_rebuildable: &'a [PathBuf],
}

pub struct Entry {
    pub name: OsString,
    /// A folder's digest is not known yet. A file that has to be read is [`Kind::Unread`].
    pub node: Node,
    pub stamp: Stamp,
    /// What it holds if it turns out to be unreadable, as after `chmod 000`.
    pub known: Option<Digest>,
    /// Whether it is one of git's objects, which never change.
    pub is_immutable: bool,
    pub folder: Option<Box<Folder>>,
}

pub struct Folder {
    pub entries: Vec<Entry>,
    weight: Weight,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    files: u64,
    bytes: u64,
}

/// Where a folder lies.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub path: &'a Path,
    pub depth: usize,
    pub in_git: bool,
}

impl Entry {
    pub fn new(name: OsString, stat: &Stat) -> Self {
        let stamp = Stamp::of(stat);
        let mode = disk::bits_of(stat);
        let node = match disk::type_of(stat) {
            FileType::Directory => Node::folder(mode),
            FileType::RegularFile | FileType::Symlink => Node { mode, ..Node::bare(Kind::Unread) },
            _ => Node::bare(Kind::Irrelevant),
        };
        Self { name, node, stamp, known: None, is_immutable: false, folder: None }
    }

    /// A file's size and time stand in for its content, so that a change to it still shows.
    pub fn leave_out(&mut self, why: Kind) {
        let was_folder = self.node.is_folder();
        self.node = Node::bare(why);
        if !was_folder && why != Kind::Irrelevant {
            self.node.size = self.stamp.size;
            self.node.digest = Digest::of(&self.stamp.modified.to_be_bytes());
        }
        self.folder = None;
    }

    pub fn is_worth_a_link(&self) -> bool {
        self.is_immutable && self.stamp.size >= LINKED_FROM
    }

    fn weight(&self) -> Weight {
        let takes_room =
            matches!(self.node.kind, Kind::File | Kind::Unread) && !self.is_worth_a_link();
        match &self.folder {
            Some(folder) => Weight { files: folder.weight.files + 1, ..folder.weight },
            None => Weight { files: 1, bytes: if takes_room { self.stamp.size } else { 0 } },
        }
    }
}

impl Walk<'_> {
    /// Fills in the entry of a folder, or leaves it out.
    pub fn enter(&self, entry: &mut Entry, parent: &OwnedFd, at: Position) {
        if self.skipped.iter().any(|skipped| skipped.as_os_str() == at.path.as_os_str()) {
            return entry.leave_out(Kind::Irrelevant);
        }
        if at.depth > MOST_DEPTH || Instant::now() > self.deadline {
            return entry.leave_out(Kind::OverBudget);
        }
        let opened = disk::open_folder_in(parent, &entry.name);
        match opened.and_then(|folder| self.walk(&folder, entry.stamp, at)) {
            Ok(Ok(folder)) => entry.folder = Some(Box::new(folder)),
            Ok(Err(Kind::OverBudget)) => self.leave_out_for_budget(entry),
            Ok(Err(why)) => entry.leave_out(why),
            Err(Errno::NOENT) => entry.node = Node::MISSING,
            Err(Errno::ACCESS) => entry.node.kind = Kind::ClosedFolder,
            Err(_) => entry.leave_out(Kind::Unreadable),
        }
    }

    /// The inner `Err` says why the folder is left out.
    fn walk(
        &self,
        folder: &OwnedFd,
        stamp: Stamp,
        at: Position,
    ) -> rustix::io::Result<Result<Folder, Kind>> {
        let cached = self.cache.get(at.path.as_os_str()).and_then(|cached| cached.decode());
        let (stamp_then, cached) = cached.unwrap_or_default();
        let most = usize::try_from(self.limits.max_files).unwrap_or(usize::MAX);
        // No name comes or goes without a change to the folder's own times.
        let names = if stamp_then == stamp {
            cached.iter().map(|entry| entry.name.to_owned()).collect()
        } else {
            disk::names_in(folder, most)?
        };
        let has =
            |name: &str| names.binary_search_by(|it| it.as_os_str().cmp(name.as_ref())).is_ok();
        let covers_all = at.in_git
            || self.limits.with_rebuildable
            || self.not_rebuildable.iter().any(|folder| at.path.starts_with(folder));
        // A folder that was covered stays so, or a marker would hide the loss of what it held.
        let is_new = at.depth > 0 && cached.is_empty();
        if is_new && !covers_all && (has("CACHEDIR.TAG") || has("pyvenv.cfg")) {
            return Ok(Err(Kind::Rebuildable));
        }
        if names.len() > most {
            return Ok(Err(Kind::OverBudget));
        }
        let builds_into_target = ["Cargo.toml", "pom.xml", "build.sbt"].into_iter().any(has);
        let holds_objects = at.in_git && at.path.iter().any(|part| part == "objects");

        let mut entries = Vec::with_capacity(names.len());
        let mut cached = cached.into_iter().peekable();
        for name in names {
            while cached.next_if(|old| old.name < name.as_os_str()).is_some() {}
            let before = cached.next_if(|old| old.name == name);
            let was_covered = before.as_ref().is_some_and(|old| old.node.has_listing());
            let mut entry = match disk::stat_in(folder, &name) {
                Ok(stat) => Entry::new(name, &stat),
                Err(Errno::NOENT) => continue,
                Err(error) => return Err(error),
            };
            entry.is_immutable = holds_objects;
            if at.in_git && is_transient(&entry.name, at.path) {
                entry.leave_out(Kind::Irrelevant);
            } else if !entry.node.is_folder() {
                self.judge_file(&mut entry, before, at);
            } else if !covers_all
                && !was_covered
                && is_rebuildable(&entry.name, builds_into_target)
                && !self.not_rebuildable.contains(&at.path.join(&entry.name))
            {
                entry.leave_out(Kind::Rebuildable);
            } else if before.is_some_and(|old| old.stamp == self.verdict(entry.stamp)) {
                self.leave_out_for_budget(&mut entry);
            }
            entries.push(entry);
        }
        if !self.enter_subfolders(&mut entries, folder, at) {
            return Ok(Err(Kind::OverBudget));
        }
        let weight = self.fit_to_budget(&mut entries);
        Ok(Ok(Folder { entries, weight }))
    }

    fn judge_file(&self, entry: &mut Entry, before: Option<CachedEntry>, at: Position) {
        if entry.node.is_left_out() && entry.node.kind != Kind::Unread {
            return;
        }
        // A repository that lacked its index or a pack would come back broken.
        let most = self.limits.max_file_bytes.max(if at.in_git { MOST_GIT_FILE_BYTES } else { 0 });
        if entry.stamp.size > most {
            return entry.leave_out(Kind::TooLarge);
        }
        let Some(old) = before.filter(|old| old.node.has_content()) else { return };
        if old.stamp == entry.stamp {
            entry.node = old.node;
        } else if old.stamp.has_content_of(entry.stamp) {
            entry.known = Some(old.node.digest);
            // Linking it into the store is what changed its time.
            if entry.is_worth_a_link() {
                entry.node = Node { mode: entry.node.mode, ..old.node };
            }
        }
    }

    /// Returns `false` if there is so much in them that it gave up.
    fn enter_subfolders(&self, entries: &mut [Entry], folder: &OwnedFd, at: Position) -> bool {
        let found = AtomicU64::new(0);
        let is_hopeless =
            || at.depth > 0 && found.load(Ordering::Relaxed) / 2 > self.limits.max_files;
        let enter = |entry: &mut Entry| {
            if !is_hopeless() {
                let path = at.path.join(&entry.name);
                let in_git = at.in_git || entry.name == ".git";
                self.enter(entry, folder, Position { path: &path, depth: at.depth + 1, in_git });
                found.fetch_add(entry.weight().files, Ordering::Relaxed);
            }
        };
        let mut subfolders: Vec<_> = entries.iter_mut().filter(|it| it.node.is_folder()).collect();
        in_parallel(&mut subfolders, &enter);
        !is_hopeless()
    }

    /// Leaves out the heaviest entries until the rest fit, and returns the weight of those.
    fn fit_to_budget(&self, entries: &mut [Entry]) -> Weight {
        let total = |entries: &[Entry], part: fn(Weight) -> u64| {
            entries.iter().map(|entry| part(entry.weight())).sum::<u64>()
        };
        let files: fn(Weight) -> u64 = |weight| weight.files;
        let bytes: fn(Weight) -> u64 = |weight| weight.bytes;
        for (part, most) in [(files, self.limits.max_files), (bytes, self.limits.max_bytes)] {
            let mut sum = total(entries, part);
            if sum <= most {
                continue;
            }
            let mut by_weight: Vec<_> = entries.iter_mut().collect();
            by_weight.sort_unstable_by_key(|entry| part(entry.weight()));
            while sum > most
                && let Some(heaviest) = by_weight.pop()
            {
                sum -= part(heaviest.weight());
                self.leave_out_for_budget(heaviest);
                sum += part(heaviest.weight());
            }
        }
        Weight { files: total(entries, files), bytes: total(entries, bytes) }
    }

    fn leave_out_for_budget(&self, entry: &mut Entry) {
        let is_folder = entry.node.is_folder();
        entry.leave_out(Kind::OverBudget);
        if is_folder {
            entry.stamp = self.verdict(entry.stamp);
        }
    }

    /// The stamp that is cached for a folder which broke the budget. It matches only under the same
    /// budget, and only for a while.
    fn verdict(&self, stamp: Stamp) -> Stamp {
        let period = (self.began / VERDICT_LASTS).cast_unsigned();
        let budget = self.limits.max_files ^ self.limits.max_bytes.rotate_left(24);
        Stamp { size: !budget.wrapping_add(period), ..stamp }
    }
}

fn in_parallel(entries: &mut [&mut Entry], work: &(dyn Fn(&mut Entry) + Sync)) {
    match entries {
        [] => {}
        [only] => work(only),
        _ => {
            let (left, right) = entries.split_at_mut(entries.len() / 2);
            rayon_core::join(|| in_parallel(left, work), || in_parallel(right, work));
        }
    }
}

fn is_rebuildable(name: &OsStr, builds_into_target: bool) -> bool {
    name == "node_modules" || name == "__pycache__" || (name == "target" && builds_into_target)
}

/// A lock that came back would stop git, and dsh's worktrees come and go by themselves.
fn is_transient(name: &OsStr, folder: &Path) -> bool {
    name.as_bytes().ends_with(b".lock")
        || (folder.ends_with("worktrees") && name.to_str().is_some_and(worktree::is_name))
}
