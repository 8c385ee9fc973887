//! Bytes in the store, each kept once under its digest.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use rusqlite::OptionalExtension;
use rustix::fs::{AtFlags, CWD, linkat};
use zstd::bulk::Compressor;
use zstd::stream::read::Decoder;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::database::Store;
use super::disk::Place;
use super::tree::{Digest, Listing, Node, decode_listing};
use crate::support::file::create_folder;

/// A longer file is kept in pieces of this size, so that a log that grows or a database that
/// changes in places adds only those pieces.
pub const CHUNK: usize = 1 << 20;
/// From this size on, one of git's objects is worth a hard link, although a command could then
/// damage the copy along with the original.
pub const LINKED_FROM: u64 = 32 << 20;
const COMMIT_EVERY: usize = 64 << 20;

/// The `form` column: how `data` leads to the bytes.
const COMPRESSED: u8 = 0;
const CHUNKED: u8 = 1;
const LOOSE: u8 = 2;

#[derive(Debug, thiserror::Error)]
#[error("the checkpoint is no longer kept; `changes.keepDays` and `keepBytes` say how long one is")]
pub struct Collected;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(1).expect("1 is a level"));
    /// Making one asks the processor for its features, which in a virtual machine takes longer than
    /// to read a usual file.
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn decompress(data: &[u8]) -> io::Result<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|context| {
        // Damaged data may have left it in the middle of a frame. This kind of reset cannot fail.
        let _ = context.reset(ResetDirective::SessionOnly);
        let mut bytes = Vec::new();
        Decoder::with_context(data, context).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
}

impl Store {
    pub fn loose_folder(&self) -> PathBuf {
        self.folder.join("loose")
    }

    pub fn has(&self, digest: Digest) -> rusqlite::Result<bool> {
        self.db().prepare_cached("SELECT 1 FROM objects WHERE digest = ?")?.exists([digest.0])
    }

    pub fn put(&self, bytes: &[u8]) -> anyhow::Result<Digest> {
        let digest = Digest::of(bytes);
        if !self.has(digest)? {
            let mut data = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))?;
            scramble(&mut data, digest);
            self.insert(digest, COMPRESSED, &data)?;
        }
        Ok(digest)
    }

    fn insert(&self, digest: Digest, form: u8, data: &[u8]) -> rusqlite::Result<()> {
        let sql = "INSERT OR IGNORE INTO objects VALUES (?, ?, ?)";
        self.db().prepare_cached(sql)?.execute((digest.0, form, data))?;
        // The write-ahead log would otherwise grow to the size of the workspace.
        let mut uncommitted = self.uncommitted.lock();
        *uncommitted += data.len();
        if *uncommitted > COMMIT_EVERY {
            *uncommitted = 0;
            self.commit()?;
        }
        Ok(())
    }

    /// Stores the first `size` bytes of an open file, and returns their digest and their number.
    /// With a `link_from`, the file never changes.
    pub fn put_file(
        &self,
        file: &File,
        size: u64,
        link_from: Option<&Place>,
    ) -> anyhow::Result<(Digest, u64)> {
        let mut rest = file.take(size);
        if size <= CHUNK as u64 {
            let mut bytes = Vec::with_capacity(size as usize);
            rest.read_to_end(&mut bytes)?;
            return Ok((self.put(&bytes)?, bytes.len() as u64));
        }
        if let Some(stored) = self.put_without_copying(file, link_from)? {
            return Ok(stored);
        }
        let mut whole = blake3::Hasher::new();
        let mut digests = Vec::new();
        let mut chunk = Vec::with_capacity(CHUNK);
        while rest.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)? > 0 {
            whole.update(&chunk);
            digests.extend(self.put(&chunk)?.0);
            chunk.clear();
        }
        let digest = Digest(whole.finalize().into());
        self.insert(digest, CHUNKED, &digests)?;
        Ok((digest, whole.count()))
    }

    /// `None` if the file system cannot share the file's blocks with the store.
    fn put_without_copying(
        &self,
        file: &File,
        link_from: Option<&Place>,
    ) -> anyhow::Result<Option<(Digest, u64)>> {
        let folder = self.loose_folder();
        create_folder(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        let mut whole = blake3::Hasher::new();
        if reflink(draft.as_file(), file) {
            draft.rewind()?;
            whole.update_reader(draft.as_file())?;
            draft.as_file().sync_all()?;
        } else {
            let Some(Place { parent, name }) = link_from else { return Ok(None) };
            fs::remove_file(draft.path())?;
            if linkat(parent, name, CWD, draft.path(), AtFlags::empty()).is_err() {
                return Ok(None);
            }
            whole.update_reader(file)?;
        }
        let digest = Digest(whole.finalize().into());
        if !self.has(digest)? {
            draft.persist(folder.join(digest.hex()))?;
            self.insert(digest, LOOSE, &[])?;
        }
        Ok(Some((digest, whole.count())))
    }

    fn row(&self, digest: Digest) -> anyhow::Result<(u8, Vec<u8>)> {
        let db = self.db();
        let mut query = db.prepare_cached("SELECT form, data FROM objects WHERE digest = ?")?;
        Ok(query.query_row([digest.0], |row| row.try_into()).optional()?.ok_or(Collected)?)
    }

    /// The pieces that an object is kept in, if it is.
    pub fn chunks_of(&self, digest: Digest) -> anyhow::Result<Vec<Digest>> {
        let (form, data) = self.row(digest)?;
        Ok(if form == CHUNKED { digests_in(&data).collect() } else { Vec::new() })
    }

    pub fn get(&self, digest: Digest) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(digest, &mut bytes)?;
        Ok(bytes)
    }

    /// Fails unless what was written has that digest.
    pub fn write_to(&self, digest: Digest, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut checked = Checked { out, hasher: blake3::Hasher::new() };
        match self.row(digest)? {
            (CHUNKED, data) => {
                for chunk in digests_in(&data) {
                    self.write_to(chunk, &mut checked)?;
                }
            }
            (LOOSE, _) => {
                let path = self.loose_folder().join(digest.hex());
                let mut file = File::open(&path).with_context(|| path.display().to_string())?;
                io::copy(&mut file, &mut checked)?;
            }
            (_, mut data) => {
                scramble(&mut data, digest);
                checked.write_all(&decompress(&data)?)?;
            }
        }
        let is_whole = checked.hasher.finalize() == digest.0;
        ensure!(is_whole, "the copy in {} is damaged", self.folder.display());
        Ok(())
    }

    /// What is in a folder. Anything else has nothing in it.
    pub fn listing(&self, node: Node) -> anyhow::Result<Listing> {
        if node.has_listing() { decode_listing(&self.get(node.digest)?) } else { Ok(Vec::new()) }
    }
}

/// Undoes itself. Compression leaves a short file such as `.env` legible, and a search of the home
/// must not turn up the old keys that were in it. This is no encryption: the digest lies beside it.
fn scramble(data: &mut [u8], digest: Digest) {
    let mut noise = blake3::Hasher::new_keyed(&digest.0).finalize_xof();
    let mut block = [0; 1024];
    for part in data.chunks_mut(block.len()) {
        noise.fill(&mut block[..part.len()]);
        for (byte, mask) in part.iter_mut().zip(block) {
            *byte ^= mask;
        }
    }
}

fn digests_in(data: &[u8]) -> impl Iterator<Item = Digest> {
    data.as_chunks().0.iter().copied().map(Digest)
}

#[cfg(target_os = "linux")]
fn reflink(copy: &File, original: &File) -> bool {
    rustix::fs::ioctl_ficlone(copy, original).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn reflink(_: &File, _: &File) -> bool {
    false
}

struct Checked<'a> {
    out: &'a mut dyn Write,
    hasher: blake3::Hasher,
}

impl Write for Checked<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
