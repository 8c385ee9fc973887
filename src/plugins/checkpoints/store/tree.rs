//! What a checkpoint is made of, and how that is written as bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use bytes::{Buf, BufMut};

use crate::seams::checkpoints::TreeId;

/// The BLAKE3 hash of a file's bytes, a link's target, a folder's listing or a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    pub fn hex(self) -> String {
        blake3::Hash::from(self.0).to_string()
    }

    pub fn id(self) -> TreeId {
        TreeId::try_from(format!("{}{}", TreeId::PREFIX, self.hex())).expect("it is a digest")
    }

    /// `None` for a git tree, which is what 0.1.0 logged.
    pub fn named_by(id: &TreeId) -> Option<Self> {
        Some(Self(blake3::Hash::from_hex(id.strip_prefix(TreeId::PREFIX)?).ok()?.into()))
    }
}

/// The numbers are stored, so they never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Missing = 0,
    File = 1,
    Link = 2,
    Folder = 3,
    /// A folder that cannot be entered. Only its mode is known.
    ClosedFolder = 4,
    /// A socket, a lock, or something of dsh's own: nobody would want it back.
    Irrelevant = 5,
    Rebuildable = 6,
    TooLarge = 7,
    OverBudget = 8,
    /// The time ran out before it was read.
    Unread = 9,
    Unreadable = 10,
    /// A home or temp folder, which is no project.
    NoProject = 11,
}

const KINDS: [Kind; 12] = [
    Kind::Missing,
    Kind::File,
    Kind::Link,
    Kind::Folder,
    Kind::ClosedFolder,
    Kind::Irrelevant,
    Kind::Rebuildable,
    Kind::TooLarge,
    Kind::OverBudget,
    Kind::Unread,
    Kind::Unreadable,
    Kind::NoProject,
];

/// What is at one path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    /// The permission bits.
    pub mode: u16,
    pub size: u64,
    pub digest: Digest,
}

impl Node {
    pub const MISSING: Self = Self::bare(Kind::Missing);

    pub const fn bare(kind: Kind) -> Self {
        Self { kind, mode: 0, size: 0, digest: Digest([0; 32]) }
    }

    pub const fn folder(mode: u16) -> Self {
        Self { mode, ..Self::bare(Kind::Folder) }
    }

    pub fn is_missing(self) -> bool {
        self.kind == Kind::Missing
    }

    pub fn is_folder(self) -> bool {
        matches!(self.kind, Kind::Folder | Kind::ClosedFolder)
    }

    /// Whether it has bytes of its own in the store.
    pub fn has_content(self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    /// Whether something is there of which the store has no copy.
    pub fn is_left_out(self) -> bool {
        self.kind >= Kind::Irrelevant
    }

    /// The node without what is in it, so that a change below a folder is no change of the folder.
    pub fn shallow(self) -> Self {
        if self.is_folder() { Self::folder(self.mode) } else { self }
    }

    pub fn has_listing(self) -> bool {
        self.kind == Kind::Folder && self.digest != Digest::default()
    }
}

/// A folder's entries, in order of name.
pub type Listing = Vec<(OsString, Node)>;

pub fn encode_entry(out: &mut Vec<u8>, name: &OsStr, node: Node) {
    out.put_u32(name.len() as u32);
    out.put_slice(name.as_bytes());
    out.put_u8(node.kind as u8);
    out.put_u16(node.mode);
    out.put_u64(node.size);
    out.put_slice(&node.digest.0);
}

pub fn decode_entry<'a>(input: &mut &'a [u8]) -> Option<(&'a OsStr, Node)> {
    let length = input.try_get_u32().ok()?;
    let name = input.split_off(..length as usize)?;
    let kind = *KINDS.get(usize::from(input.try_get_u8().ok()?))?;
    let mode = input.try_get_u16().ok()?;
    let size = input.try_get_u64().ok()?;
    let digest = Digest(input.split_off(..32)?.try_into().ok()?);
    Some((OsStr::from_bytes(name), Node { kind, mode, size, digest }))
}

pub fn decode_listing(mut input: &[u8]) -> anyhow::Result<Listing> {
    let mut listing = Vec::new();
    while !input.is_empty() {
        let (name, node) = decode_entry(&mut input).context("a checkpoint is damaged")?;
        listing.push((name.to_owned(), node));
    }
    Ok(listing)
}

/// The files at one moment. A path within the workspace is relative to it, so that a change made in
/// a copy can be made in the original. The workspace itself is the empty path.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// Where the workspace was.
    pub folder: PathBuf,
    /// Folders with all that is in them.
    pub roots: BTreeMap<PathBuf, Node>,
    /// Those of the roots that hold a repository.
    pub git_roots: BTreeSet<PathBuf>,
    /// Single paths, without what is in them. They come before what a root says.
    pub singles: BTreeMap<PathBuf, Node>,
    /// What the roots lack, so that naming it takes no walk through them.
    pub left_out: BTreeMap<PathBuf, Kind>,
}

impl Snapshot {
    /// As a listing, in which a letter before each path says what it is.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut put = |letter: &str, path: &Path, node| {
            let mut name = OsString::from(letter);
            name.push(path);
            encode_entry(&mut out, &name, node);
        };
        put("w", &self.folder, Node::MISSING);
        for (path, node) in &self.roots {
            put(if self.git_roots.contains(path) { "g" } else { "r" }, path, *node);
        }
        for (path, node) in &self.singles {
            put("s", path, *node);
        }
        for (path, kind) in &self.left_out {
            put("l", path, Node::bare(*kind));
        }
        out
    }

    pub fn decode(input: &[u8]) -> anyhow::Result<Self> {
        let mut snapshot = Self::default();
        for (name, node) in decode_listing(input)? {
            let Some((letter, path)) = name.as_bytes().split_first() else { continue };
            let path = PathBuf::from(OsStr::from_bytes(path));
            match letter {
                b'w' => snapshot.folder = path,
                b'g' => {
                    snapshot.git_roots.insert(path.clone());
                    snapshot.roots.insert(path, node);
                }
                b'r' => drop(snapshot.roots.insert(path, node)),
                b's' => drop(snapshot.singles.insert(path, node)),
                b'l' => drop(snapshot.left_out.insert(path, node.kind)),
                _ => anyhow::bail!("the checkpoint was taken by a newer dsh"),
            }
        }
        Ok(snapshot)
    }
}

/// The rest of `path`, if it lies in `root`. Only a relative path lies in the workspace.
pub fn below<'a>(path: &'a Path, root: &Path) -> Option<&'a Path> {
    if path.is_absolute() == root.is_absolute() { path.strip_prefix(root).ok() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_bytes};

    #[test]
    fn fuzz_a_snapshot_reads_back_as_it_was_written() {
        each_seed(1000, |rng| {
            let mut snapshot = Snapshot { folder: "/shop".into(), ..Snapshot::default() };
            for kind in KINDS {
                let path = PathBuf::from(OsStr::from_bytes(&spoil_bytes(rng, b"src/a.txt")));
                let node =
                    Node { kind, mode: rng.u16(..), size: rng.u64(..), digest: Digest::of(b"a") };
                match rng.u8(..3) {
                    0 => drop(snapshot.roots.insert(path, node)),
                    1 => drop(snapshot.singles.insert(path, node)),
                    _ => drop(snapshot.left_out.insert(path, kind)),
                }
            }
            let bytes = snapshot.encode();
            assert_eq!(Snapshot::decode(&bytes).unwrap().encode(), bytes);
            if let Ok(spoilt) = Snapshot::decode(&spoil_bytes(rng, &bytes)) {
                assert_eq!(Snapshot::decode(&spoilt.encode()).unwrap().roots, spoilt.roots);
            }
        });
    }
}
