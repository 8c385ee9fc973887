//! Every file and folder that an outline was made from, so that it can be shown to the user,
//! watched, and made again as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::file::{self, Fault, Stamp};
use crate::support::yaml::Node;

#[derive(Clone, Default)]
pub struct Sources {
    /// `None` where a file was looked for and not found.
    files: BTreeMap<PathBuf, Result<Option<String>, Fault>>,
    folders: BTreeMap<PathBuf, Vec<ListedPath>>,
    /// The module that a name stood for, from a file or in a package.
    links: BTreeMap<(PathBuf, String), Option<PathBuf>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListedPath {
    pub path: PathBuf,
    pub is_folder: bool,
}

impl Sources {
    pub fn only(&self, wanted: impl Fn(&Path) -> bool) -> Self {
        let mut part = self.clone();
        part.files.retain(|path, _| wanted(path));
        part.folders.retain(|path, _| wanted(path));
        part.links.retain(|(path, _), _| wanted(path));
        part
    }

    /// These, with `other` in their place wherever it has something to say.
    pub fn under(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.links.extend(other.links);
        self
    }

    /// What each file held. One that could not be read has the reason for its text.
    pub fn texts(&self) -> BTreeMap<PathBuf, String> {
        self.files.keys().filter_map(|path| Some((path.clone(), self.text(path)?))).collect()
    }

    /// Whether something that was looked at both times has changed since `earlier`.
    pub fn contradicts(&self, earlier: &Self) -> bool {
        let mut files = self.files.keys().filter(|path| earlier.files.contains_key(*path));
        files.any(|path| self.text(path) != earlier.text(path))
            || disagree(&self.folders, &earlier.folders)
            || disagree(&self.links, &earlier.links)
    }

    /// The files that differ from `earlier`, with their text. One that has gone has none.
    pub fn changes_since(&self, earlier: &Self) -> BTreeMap<PathBuf, String> {
        let paths: BTreeSet<_> = self.files.keys().chain(earlier.files.keys()).collect();
        let changed = paths.into_iter().filter(|path| self.text(path) != earlier.text(path));
        changed.map(|path| (path.clone(), self.text(path).unwrap_or_default())).collect()
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.files.get(path)?.clone().unwrap_or_else(|fault| Some(format!("({})", fault.message)))
    }
}

fn disagree<K: Ord, V: PartialEq>(now: &BTreeMap<K, V>, then: &BTreeMap<K, V>) -> bool {
    now.iter().any(|(key, now)| then.get(key).is_some_and(|then| now != then))
}

/// How each path stood just before it was read.
#[derive(Clone, Default)]
pub struct Stamps(BTreeMap<PathBuf, Stamp>);

impl Stamps {
    pub fn note(&mut self, path: &Path) {
        self.0.entry(path.to_owned()).or_insert_with(|| Stamp::of(path));
    }

    pub fn renew(&mut self, path: &Path) {
        self.0.insert(path.to_owned(), Stamp::of(path));
    }

    pub fn hold(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.keys().cloned().collect()
    }
}

/// How a reader treats a path that its kept sources do not have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disk {
    /// The user's own, who may well name a pipe.
    Own,
    /// Anyone's: only ordinary files of a sane size are read.
    Foreign,
    /// There is nothing there.
    Sealed,
}

pub struct Reader<'a> {
    disk: Disk,
    kept: &'a Sources,
    stamps: &'a mut Stamps,
    read: Sources,
}

impl<'a> Reader<'a> {
    /// What `kept` has is taken from there, whatever the disk says now.
    pub fn new(disk: Disk, kept: &'a Sources, stamps: &'a mut Stamps) -> Self {
        Self { disk, kept, stamps, read: Sources::default() }
    }

    pub fn stamps(&mut self) -> &mut Stamps {
        self.stamps
    }

    pub fn take(&mut self) -> Sources {
        std::mem::take(&mut self.read)
    }

    /// `None` if there is no such file. Asked twice, it gives the same answer.
    pub fn text(&mut self, path: &Path) -> Result<Option<String>, Fault> {
        self.stamps.note(path);
        let read = || match (self.kept.files.get(path), self.disk) {
            (Some(kept), _) => kept.clone(),
            (None, Disk::Own) => file::read(path),
            (None, Disk::Foreign) => file::read_plain(path),
            (None, Disk::Sealed) => Ok(None),
        };
        self.read.files.entry(path.to_owned()).or_insert_with(read).clone()
    }

    pub fn yaml(&mut self, path: &Path) -> Result<Option<Node>, Fault> {
        self.text(path)?.map(|text| Node::parse(path, text)).transpose()
    }

    /// The module that `name` stands for at `from`, which `find` looks for on the disk.
    pub fn link(
        &mut self,
        from: &Path,
        name: &str,
        find: impl FnOnce() -> Option<PathBuf>,
    ) -> Option<PathBuf> {
        self.stamps.note(from);
        let key = (from.to_owned(), name.to_owned());
        let kept = self.kept.links.get(&key);
        let read = || match (kept, self.disk) {
            (Some(kept), _) => kept.clone(),
            (None, Disk::Own | Disk::Foreign) => find(),
            (None, Disk::Sealed) => None,
        };
        self.read.links.entry(key).or_insert_with(read).clone()
    }

    /// What is in `folder`, by name, without what is hidden.
    pub fn list(&mut self, folder: &Path) -> Vec<ListedPath> {
        self.stamps.note(folder);
        let read = || match (self.kept.folders.get(folder), self.disk) {
            (Some(kept), _) => kept.clone(),
            (None, Disk::Own | Disk::Foreign) => list(folder),
            (None, Disk::Sealed) => Vec::new(),
        };
        self.read.folders.entry(folder.to_owned()).or_insert_with(read).clone()
    }
}

pub fn list(folder: &Path) -> Vec<ListedPath> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let mut listed: Vec<_> =
        shown.map(|it| ListedPath { is_folder: it.path().is_dir(), path: it.path() }).collect();
    listed.sort();
    listed
}
