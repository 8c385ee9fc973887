//! Spans: the times during which a session's calls were writing. They tell whose a change was.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::OptionalExtension;
use rustix::process::{Pid, test_kill_process};

use super::compare::Lookup;
use super::coverage;
use super::job::Job;
use super::tree::Snapshot;
use crate::core::session::now;
use crate::log::Millis;
use crate::plugins::checkpoints::protocol::{Begun, Ended};
use crate::seams::checkpoints::{Checkpoint, Move, TreeId};
use crate::support::path::real;

/// In a shorter span, nobody else is likely to have saved a file.
const LONG: Millis = 1000;
/// A file's times come from a coarser clock than ours, and can lag it by this much.
const CLOCK_TICK: Millis = 20;

/// Whose the changes within one span were.
#[derive(Default)]
pub struct Authorship {
    /// What the span's own file tools wrote.
    saved: HashSet<PathBuf>,
    /// What another session changed at the same time, or may have.
    others: HashSet<PathBuf>,
    is_long: bool,
    began: Option<Millis>,
}

impl Authorship {
    pub fn may_be_another_sessions(&self, path: &Path) -> bool {
        self.others.contains(path) && !self.saved.contains(path)
    }

    /// Whether a file that appeared in the span is older than that, and so was moved there.
    pub fn was_moved_in(&self, file: &Path) -> bool {
        let (Some(began), Ok(file)) = (self.began, file.symlink_metadata()) else { return false };
        let limit = UNIX_EPOCH + Duration::from_millis((began - CLOCK_TICK).unsigned_abs());
        let is_older = |time: io::Result<SystemTime>| time.is_ok_and(|time| time < limit);
        is_older(file.created()) && is_older(file.modified()) && file.nlink() == 1
    }

    /// Whether the user could have made the change while a command ran.
    pub fn may_be_the_users(&self, path: &Path) -> bool {
        self.is_long && !self.saved.contains(path)
    }
}

struct OtherSpan {
    id: i64,
    pid: i32,
    began: Millis,
    ended: Option<Millis>,
    before: String,
    after: Option<String>,
}

impl Job<'_> {
    pub fn begin(&self, taken: Option<Checkpoint>) -> anyhow::Result<Begun> {
        let (checkpoint, missed) = match taken {
            Some(checkpoint) => (checkpoint, Vec::new()),
            None => {
                let snapshot = self.scan()?;
                (self.checkpoint(&snapshot)?, coverage::missed(&snapshot))
            }
        };
        let db = self.store.db();
        let mut insert =
            db.prepare_cached("INSERT INTO spans VALUES (NULL, ?, ?, ?, ?, NULL, ?, NULL)")?;
        let folder = self.folder.as_os_str().as_bytes();
        let session = &self.workspace.session.0;
        let span =
            insert.insert((folder, session, std::process::id(), now(), &*checkpoint.tree))?;
        Ok(Begun { checkpoint, span, missed })
    }

    pub fn save(&self, span: i64, from: TreeId, path: &Path) -> anyhow::Result<TreeId> {
        let whole = real(path);
        let path = whole.strip_prefix(&self.folder).unwrap_or(&whole);
        let sql = "INSERT OR IGNORE INTO saved VALUES (?, ?)";
        self.store.db().prepare_cached(sql)?.execute((span, path.as_os_str().as_bytes()))?;
        let mut snapshot = self.load(&from)?;
        let is_covered = Lookup::new(self, &snapshot).get(path)?.is_some();
        if is_covered || snapshot.singles.contains_key(path) {
            return Ok(from);
        }
        // The tool makes the folders that are missing, so those are saved as missing too.
        for (height, path) in path.ancestors().enumerate() {
            let node = self.probe(path)?;
            if height > 0 && !node.is_missing() {
                break;
            }
            snapshot.singles.insert(path.to_owned(), node);
        }
        self.keep(&snapshot)
    }

    pub fn end(&self, span: Option<i64>, from: TreeId) -> anyhow::Result<Ended> {
        let mut snapshot = self.scan()?;
        let checkpoint = self.checkpoint(&snapshot)?;
        for path in self.load(&from)?.singles.into_keys() {
            let node = self.probe(&path)?;
            snapshot.singles.insert(path, node);
        }
        let to = if snapshot.singles.is_empty() {
            checkpoint.tree.clone()
        } else {
            self.keep(&snapshot)?
        };
        let sql = "UPDATE spans SET ended = ?, before = ?, after = ? WHERE id = ?";
        self.store.db().prepare_cached(sql)?.execute((now(), &*from, &*to, span))?;
        Ok(Ended {
            change: Move { from, to, span },
            checkpoint,
            missed: coverage::missed(&snapshot),
        })
    }

    /// `present` stands for the end of a span that is still open.
    pub fn authorship(&self, change: &Move, present: &Snapshot) -> anyhow::Result<Authorship> {
        let sql = "SELECT began, ended FROM spans WHERE id = ?1 AND ?2 IN (before, after)";
        let times =
            self.store.db().query_row(sql, (change.span, &*change.to), |row| row.try_into());
        let (Some(span), Some((began, Some(ended)))) = (change.span, times.optional()?) else {
            return Ok(Authorship::default());
        };
        let length: Millis = ended - began;
        let mut others = HashSet::new();
        for other in self.spans_beside(span, began, ended)? {
            let is_dead =
                Pid::from_raw(other.pid).is_none_or(|pid| test_kill_process(pid).is_err());
            if other.ended.is_none() && is_dead {
                continue;
            }
            others.extend(self.saved_in(other.id)?);
            // What changed in a moment of ours, while a long command of theirs ran, is ours.
            if length < LONG && length < other.ended.unwrap_or(Millis::MAX) - other.began {
                continue;
            }
            let load = |id: String| self.load(&id.try_into()?);
            let after = other.after.map_or_else(|| Ok(present.clone()), load);
            // Their checkpoints may have been deleted with their session.
            if let (Ok(before), Ok(after)) = (load(other.before), after) {
                others.extend(self.changes(&before, &after)?.into_keys());
            }
        }
        Ok(Authorship {
            saved: self.saved_in(span)?,
            others,
            is_long: length >= LONG,
            began: Some(began),
        })
    }

    fn spans_beside(
        &self,
        span: i64,
        began: Millis,
        ended: Millis,
    ) -> rusqlite::Result<Vec<OtherSpan>> {
        let db = self.store.db();
        let mut query = db.prepare_cached(
            "SELECT other.id, other.pid, other.began, other.ended, other.before, other.after
             FROM spans AS own, spans AS other
             WHERE own.id = ? AND other.folder = own.folder AND other.session != own.session
               AND (other.ended IS NULL OR other.ended > ?) AND other.began < ?",
        )?;
        let rows = query.query_map((span, began, ended), |row| {
            let (id, pid, began, ended, before, after) = row.try_into()?;
            Ok(OtherSpan { id, pid, began, ended, before, after })
        })?;
        rows.collect()
    }

    fn saved_in(&self, span: i64) -> rusqlite::Result<HashSet<PathBuf>> {
        let db = self.store.db();
        let mut query = db.prepare_cached("SELECT path FROM saved WHERE span = ?")?;
        query.query_map([span], |row| Ok(OsString::from_vec(row.get(0)?).into()))?.collect()
    }
}
