//! The differences between two snapshots, at a cost that follows what differs.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::job::Job;
use super::tree::{Digest, Kind, Listing, Node, Snapshot, below};
use crate::seams::checkpoints::Move;

/// Both nodes are shallow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Node,
    pub new: Node,
}

/// A folder comes before what is in it.
pub type Changes = BTreeMap<PathBuf, Change>;

impl Job<'_> {
    pub fn changes_of(&self, change: &Move) -> anyhow::Result<Changes> {
        self.changes(&self.load(&change.from)?, &self.load(&change.to)?)
    }

    /// Only what both snapshots speak of is compared.
    pub fn changes(&self, from: &Snapshot, to: &Snapshot) -> anyhow::Result<Changes> {
        let mut changes = Changes::new();
        for (path, old) in &from.roots {
            if let Some(new) = to.roots.get(path) {
                self.compare(path, *old, *new, &mut changes)?;
            }
        }
        for (path, old) in &from.singles {
            if let Some(new) = to.singles.get(path) {
                changes.insert(path.clone(), Change { old: *old, new: *new });
            }
        }
        changes.retain(|_, change| change.old != change.new);
        Ok(changes)
    }

    fn compare(
        &self,
        path: &Path,
        old: Node,
        new: Node,
        changes: &mut Changes,
    ) -> anyhow::Result<()> {
        changes.insert(path.to_owned(), Change { old: old.shallow(), new: new.shallow() });
        let is_unknown = |node: Node| node.is_left_out() || node.kind == Kind::ClosedFolder;
        if old == new || is_unknown(old) || is_unknown(new) {
            return Ok(());
        }
        let mut olds = self.store.listing(old)?.into_iter().peekable();
        for (name, new) in self.store.listing(new)? {
            while let Some((gone, old)) = olds.next_if(|(old_name, _)| *old_name < name) {
                self.compare(&path.join(gone), old, Node::MISSING, changes)?;
            }
            let old = olds.next_if(|(old_name, _)| *old_name == name);
            let old = old.map_or(Node::MISSING, |(_, node)| node);
            if old != new {
                self.compare(&path.join(name), old, new, changes)?;
            }
        }
        for (gone, old) in olds {
            self.compare(&path.join(gone), old, Node::MISSING, changes)?;
        }
        Ok(())
    }

    /// The changes as a move between two snapshots, which are `base` but for those paths.
    pub fn as_move(&self, base: &Snapshot, changes: &Changes) -> anyhow::Result<Move> {
        let side = |node: fn(&Change) -> Node| {
            let singles = changes.iter().map(|(path, change)| (path.clone(), node(change)));
            self.keep(&Snapshot { singles: singles.collect(), ..base.clone() })
        };
        Ok(Move::new(side(|change| change.old)?, side(|change| change.new)?))
    }
}

/// Looks up single paths in a snapshot's roots.
pub struct Lookup<'a> {
    job: &'a Job<'a>,
    snapshot: &'a Snapshot,
    listings: HashMap<Digest, Listing>,
}

impl<'a> Lookup<'a> {
    pub fn new(job: &'a Job<'a>, snapshot: &'a Snapshot) -> Self {
        Self { job, snapshot, listings: HashMap::new() }
    }

    /// `None` if the snapshot does not cover the path.
    pub fn get(&mut self, path: &Path) -> anyhow::Result<Option<Node>> {
        let mut roots = self.snapshot.roots.iter().rev();
        let Some((rest, mut node)) =
            roots.find_map(|(root, node)| Some((below(path, root)?, *node)))
        else {
            return Ok(None);
        };
        for name in rest {
            if node.is_left_out() || node.kind == Kind::ClosedFolder {
                return Ok(None);
            }
            if !node.has_listing() {
                return Ok(Some(Node::MISSING));
            }
            let listing = match self.listings.entry(node.digest) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.job.store.listing(node)?),
            };
            let found = listing.binary_search_by(|(other, _)| other.as_os_str().cmp(name));
            node = found.map_or(Node::MISSING, |index| listing[index].1);
        }
        Ok((!node.is_left_out()).then_some(node))
    }

    /// What is at the path, for a snapshot that was taken just now. What that does not cover is
    /// read from the disk.
    pub fn present(&mut self, path: &Path) -> anyhow::Result<Node> {
        match self.get(path)? {
            Some(node) => Ok(node.shallow()),
            None => self.job.probe(path),
        }
    }
}
