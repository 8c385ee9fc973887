//! What each folder held when it was last walked. Every session of a workspace shares it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bytes::{Buf, BufMut};

use super::database::Store;
use super::disk::Stamp;
use super::tree::{Digest, Node, decode_entry, encode_entry};

/// By the folder's absolute path.
pub type Cache = HashMap<OsString, CachedFolder>;

pub struct CachedFolder {
    /// That of its listing.
    pub digest: Digest,
    /// Its own stamp, and then each entry with its stamp, in order of name.
    pub entries: Vec<u8>,
}

pub struct CachedEntry<'a> {
    pub name: &'a OsStr,
    pub node: Node,
    pub stamp: Stamp,
}

impl CachedFolder {
    pub fn decode(&self) -> Option<(Stamp, Vec<CachedEntry<'_>>)> {
        let input = &mut self.entries.as_slice();
        let own = decode_stamp(input)?;
        let mut entries = Vec::new();
        while !input.is_empty() {
            let (name, node) = decode_entry(input)?;
            entries.push(CachedEntry { name, node, stamp: decode_stamp(input)? });
        }
        Some((own, entries))
    }
}

pub fn encode<'a>(own: Stamp, entries: impl Iterator<Item = CachedEntry<'a>>) -> Vec<u8> {
    let mut out = Vec::new();
    encode_stamp(&mut out, own);
    for CachedEntry { name, node, stamp } in entries {
        encode_entry(&mut out, name, node);
        encode_stamp(&mut out, stamp);
    }
    out
}

fn encode_stamp(out: &mut Vec<u8>, stamp: Stamp) {
    out.put_u64(stamp.size);
    out.put_i64(stamp.modified);
    out.put_i64(stamp.changed);
    out.put_u64(stamp.inode);
}

fn decode_stamp(input: &mut &[u8]) -> Option<Stamp> {
    Some(Stamp {
        size: input.try_get_u64().ok()?,
        modified: input.try_get_i64().ok()?,
        changed: input.try_get_i64().ok()?,
        inode: input.try_get_u64().ok()?,
    })
}

impl Store {
    /// `root` and the folders below it.
    pub fn cached_folders(&self, root: &Path) -> rusqlite::Result<Cache> {
        let root = root.as_os_str().as_bytes();
        // `0` is the byte after `/`.
        let [first, end] = [b"/", b"0"].map(|next| [root, next].concat());
        let db = self.db();
        let mut query = db.prepare_cached(
            "SELECT path, digest, entries FROM folders WHERE path = ? OR (path > ? AND path < ?)",
        )?;
        let rows = query.query_map((root, first, end), |row| {
            let (path, digest, entries) = row.try_into()?;
            Ok((OsString::from_vec(path), CachedFolder { digest: Digest(digest), entries }))
        })?;
        rows.collect()
    }

    pub fn cache_folder(&self, path: &OsStr, folder: &CachedFolder) -> rusqlite::Result<()> {
        let db = self.db();
        let mut insert = db.prepare_cached("INSERT OR REPLACE INTO folders VALUES (?, ?, ?)")?;
        insert.execute((path.as_bytes(), folder.digest.0, &folder.entries)).map(drop)
    }

    pub fn uncache_all(&self, root: &Path) -> rusqlite::Result<()> {
        self.cached_folders(root)?.keys().try_for_each(|path| self.uncache_folder(path))
    }

    pub fn uncache_folder(&self, path: &OsStr) -> rusqlite::Result<()> {
        let db = self.db();
        db.prepare_cached("DELETE FROM folders WHERE path = ?")?
            .execute([path.as_bytes()])
            .map(drop)
    }
}
