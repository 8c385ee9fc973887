//! Deletes what no session or worktree needs any more.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::database::{self, Store};
use super::objects::CHUNK;
use super::tree::{Digest, Node, decode_listing};
use super::{set_aside, worktree};
use crate::core::session::now;
use crate::log::{Millis, SessionId};
use crate::seams::checkpoints::TreeId;

const DAY: Millis = 24 * 60 * 60 * 1000;

/// It also deletes what is left of any store whose removal was cut off.
fn stores(home: &Path) -> Vec<PathBuf> {
    let mut stores = Vec::new();
    for entry in fs::read_dir(home.join(super::FOLDER)).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|it| it == database::REMOVED) {
            // Another process may be deleting it too, and the next collection tries again.
            let _ = fs::remove_dir_all(path);
        } else if path.join(database::FILE).exists() {
            stores.push(path);
        }
    }
    stores
}

pub fn forget(
    home: &Path,
    sessions: &[SessionId],
    heirs: &[(SessionId, TreeId)],
) -> anyhow::Result<()> {
    let mut outcome = Ok(());
    for folder in stores(home) {
        let forgotten = Store::with(&folder, |store| {
            for (heir, tree) in heirs {
                let sql = "INSERT OR IGNORE INTO pins SELECT ?, snapshot, at FROM pins WHERE snapshot = ?";
                let digest = Digest::named_by(tree).unwrap_or_default();
                store.db().prepare_cached(sql)?.execute((&heir.0, digest.0))?;
            }
            let mut dropped = 0;
            for session in sessions {
                dropped += store.unpin(&session.0, Millis::MAX)?;
            }
            if dropped > 0 { store.sweep() } else { Ok(()) }
        });
        // One damaged store must not keep the checkpoints in the others.
        outcome = outcome.and(forgotten);
    }
    outcome
}

/// First what is older than `days` goes. Then, while the stores hold more than `bytes` together,
/// the checkpoints of the session that was used least recently.
pub fn collect(home: &Path, open: &[SessionId], days: u32, bytes: u64) -> anyhow::Result<()> {
    set_aside::remove_older_than(home, days);
    let oldest = now() - Millis::from(days) * DAY;
    let mut closed = Vec::new();
    let mut total = 0;
    for folder in stores(home) {
        let trim = |store: &Store| {
            let mut dropped = 0;
            for (owner, used) in store.owners()? {
                let is_needed =
                    open.iter().any(|id| id.0 == owner) || worktree::exists(home, &owner);
                if !is_needed {
                    dropped += store.unpin(&owner, oldest)?;
                    closed.push((used, folder.clone(), owner));
                }
            }
            if dropped > 0 {
                store.sweep()?;
            }
            Ok(store.size())
        };
        match Store::with(&folder, trim) {
            Ok(size) => total += size,
            // One damaged store must not let the others grow without bound.
            Err(error) => tracing::warn!("not collected: {error:#}"),
        }
    }
    closed.sort_unstable();
    for (_, folder, owner) in closed {
        if total > bytes && folder.exists() {
            total = total.saturating_sub(Store::with(&folder, |store| {
                let before = store.size();
                store.unpin(&owner, Millis::MAX)?;
                store.sweep()?;
                Ok(before.saturating_sub(store.size()))
            })?);
        }
    }
    Ok(())
}

impl Store {
    /// Each with the time of its newest pin.
    fn owners(&self) -> rusqlite::Result<Vec<(String, Millis)>> {
        let db = self.db();
        let mut query = db.prepare("SELECT owner, max(at) FROM pins GROUP BY owner")?;
        query.query_map([], |row| row.try_into())?.collect()
    }

    /// Drops an owner's pins from before that time, and returns their number.
    pub fn unpin(&self, owner: &str, before: Millis) -> rusqlite::Result<usize> {
        let db = self.db();
        db.execute("DELETE FROM spans WHERE session = ? AND began < ?", (owner, before))?;
        db.execute("DELETE FROM pins WHERE owner = ? AND at < ?", (owner, before))
    }

    /// Deletes every object that no pin leads to, and the whole store if it has no pin.
    fn sweep(&self) -> anyhow::Result<()> {
        let pinned = self.digests("SELECT DISTINCT snapshot FROM pins")?;
        if super::restore::has_journal(&self.folder) {
            // The rewind that was cut off still needs its snapshots.
            return Ok(());
        }
        if pinned.is_empty() {
            return Ok(self.remove()?);
        }
        let needed = self.reachable(pinned)?;
        for digest in self.digests("SELECT digest FROM objects")? {
            if !needed.contains(&digest) {
                self.db()
                    .prepare_cached("DELETE FROM objects WHERE digest = ?")?
                    .execute([digest.0])?;
            }
        }
        // A folder whose listing stays has all of its files too, so its entry is still true.
        self.db().execute_batch(
            "DELETE FROM folders WHERE digest NOT IN (SELECT digest FROM objects);
             DELETE FROM saved WHERE span NOT IN (SELECT id FROM spans);
             DELETE FROM converted;",
        )?;
        self.commit_to_disk()?;
        let names: HashSet<_> = needed.into_iter().map(Digest::hex).collect();
        for loose in fs::read_dir(self.loose_folder()).into_iter().flatten().flatten() {
            if !loose.file_name().to_str().is_some_and(|name| names.contains(name)) {
                fs::remove_file(loose.path())?;
            }
        }
        Ok(())
    }

    fn reachable(&self, snapshots: Vec<Digest>) -> anyhow::Result<HashSet<Digest>> {
        let mut listings: HashSet<_> = snapshots.iter().copied().collect();
        let mut contents = HashSet::new();
        // A snapshot is written as a listing too.
        let mut unread = snapshots;
        while let Some(listing) = unread.pop() {
            for (_, node @ Node { digest, .. }) in decode_listing(&self.get(listing)?)? {
                if node.has_listing() && listings.insert(digest) {
                    unread.push(digest);
                } else if node.has_content() && contents.insert(digest) && node.size > CHUNK as u64
                {
                    contents.extend(self.chunks_of(digest)?);
                }
            }
        }
        contents.extend(listings);
        Ok(contents)
    }

    fn digests(&self, sql: &str) -> rusqlite::Result<Vec<Digest>> {
        self.db().prepare(sql)?.query_map([], |row| row.get(0).map(Digest))?.collect()
    }
}
