//! The FTS5 index. It holds nothing that the logs do not, and catches up with them when asked.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use tokio_util::sync::CancellationToken;

use super::words::{self, MATCH};
use crate::core::session::{Flow, SessionStore, Stored};
use crate::log::{Event, SessionId, passages};
use crate::seams::session_search::{SearchScope, SessionHit, SessionQuery};

/// Another process may be indexing a huge log.
const PATIENCE: Duration = Duration::from_secs(120);

/// A passage and its text have the same rowid. What is deleted is wiped, since it may be a secret.
const SCHEMA: &str = "
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, cwd TEXT, created_at INTEGER, used_at INTEGER, size INTEGER,
        events INTEGER
    );
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY, session TEXT, seq INTEGER, source TEXT, weight INTEGER
    );
    CREATE INDEX by_session ON passages (session);
    CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);";

const MATCHING: &str = "FROM words JOIN passages ON passages.id = words.rowid WHERE words MATCH ?";

pub struct Index(Connection);

/// A log as it was when it was indexed.
#[derive(Clone, Copy, PartialEq)]
struct IndexedStamp {
    created_at: i64,
    used_at: i64,
    size: i64,
}

impl Index {
    pub fn open(path: &Path) -> rusqlite::Result<Self> {
        let mut database = Connection::open(path)?;
        database.busy_timeout(PATIENCE)?;
        database.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")?;
        let setup = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if !setup.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
            setup.execute_batch(SCHEMA)?;
        }
        setup.commit()?;
        Ok(Self(database))
    }

    /// Forgets the sessions of a workspace, or of all, that are not among `stored`.
    pub fn prune(&mut self, cwd: Option<&Path>, stored: &[Stored]) -> rusqlite::Result<()> {
        let kept: HashSet<_> = stored.iter().map(|it| it.id().0.as_str()).collect();
        let mut known: Vec<String> = (self.0)
            .prepare("SELECT id FROM sessions WHERE ?1 IS NULL OR cwd = ?1")?
            .query_map([cwd.map(|cwd| cwd.to_string_lossy())], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        known.retain(|id| !kept.contains(id.as_str()));
        if known.is_empty() { Ok(()) } else { self.forget(&known) }
    }

    pub fn forget(&mut self, ids: &[String]) -> rusqlite::Result<()> {
        let batch = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        remove(&batch, ids)?;
        batch.commit()
    }

    /// Adds what the log has gained. Returns why it could not be read to its end, if it could not.
    pub fn catch_up(
        &mut self,
        store: &dyn SessionStore,
        stored: &Stored,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Option<anyhow::Error>> {
        let (id, header) = (&stored.id().0, &stored.header);
        let (used_at, size) = (stored.used_at, stored.size.cast_signed());
        let now = IndexedStamp { created_at: header.created_at, used_at, size };
        if progress(&self.0, id)?.is_some_and(|(then, _)| then == now) {
            return Ok(None);
        }
        let batch = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let has_grown =
            |then: IndexedStamp| then.created_at == now.created_at && then.size < now.size;
        let mut events = match progress(&batch, id)? {
            Some((then, events)) if then == now || has_grown(then) => events,
            _ => remove(&batch, std::slice::from_ref(id)).map(|()| 0)?,
        };
        let mut added = Ok(());
        let read = store.read_from(&header.id, events.cast_unsigned(), &mut |event| {
            added = add(&batch, id, &event);
            events += 1;
            let stop = added.is_err() || cancel.is_cancelled();
            if stop { Flow::Break(()) } else { Flow::Continue(()) }
        });
        added?;
        ensure!(!cancel.is_cancelled(), "the search was given up");
        // With no time of use, a log that was not read whole is read again, and complained of again.
        let used_at = if read.is_ok() { used_at } else { 0 };
        batch.execute(
            "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?)",
            (id, header.cwd.to_string_lossy(), now.created_at, used_at, size, events),
        )?;
        batch.commit()?;
        Ok(read.err())
    }

    /// `stored` are the sessions to look in.
    pub fn search(
        &mut self,
        query: &SessionQuery,
        stored: &[Stored],
    ) -> rusqlite::Result<Vec<SessionHit>> {
        let (terms, view) = (words::terms(&query.words), self.0.transaction()?);
        let mut wanted: HashSet<_> = stored.iter().map(|it| it.id().0.as_str()).collect();
        // The ranking below takes a passage with any of the terms, which for one term is enough.
        if terms.len() > 1 {
            let mut holding = view.prepare(&format!("SELECT DISTINCT session {MATCHING}"))?;
            for term in &terms {
                let found = holding.query_map([term], |row| row.get(0))?;
                let found: HashSet<String> = found.collect::<Result<_, _>>()?;
                wanted.retain(|id| found.contains(*id));
            }
        }

        let any = terms.join(" OR ");
        let mut ranking = view.prepare(&format!(
            "SELECT session, seq, source, passages.id {MATCHING} ORDER BY rank * weight, seq DESC"
        ))?;
        let mut rows = ranking.query([&any])?;
        let mut best = Vec::new();
        while best.len() < query.limit
            && !wanted.is_empty()
            && let Some(row) = rows.next()?
        {
            let (id, seq, source, rowid): (String, i64, String, i64) = row.try_into()?;
            let found = match query.among {
                SearchScope::EventsOf(_) => wanted.contains(&*id),
                SearchScope::All | SearchScope::Workspace(_) | SearchScope::Sessions(_) => {
                    wanted.remove(&*id)
                }
            };
            if found {
                best.push((rowid, SessionId(id), seq.cast_unsigned(), source));
            }
        }
        let rowids: Vec<_> = best.iter().map(|(rowid, ..)| *rowid).collect();
        let mut snippets = snippets(&view, &any, &rowids)?;
        let hits = best.into_iter().map(|(rowid, id, seq, source)| SessionHit {
            id,
            seq,
            source,
            snippet: snippets.remove(&rowid).unwrap_or_default(),
        });
        Ok(hits.collect())
    }
}

/// FTS5 gathers all the words that start with a term anew for each rowid that it looks up. The `+`
/// keeps it from looking any up, so that it goes through the matches once.
fn snippets(
    database: &Connection,
    terms: &str,
    rowids: &[i64],
) -> rusqlite::Result<HashMap<i64, String>> {
    let mut query = database.prepare(&format!(
        "SELECT rowid, snippet(words, 0, '{MATCH}', '', '…', 64) FROM words \
         WHERE words MATCH ? AND +rowid IN (SELECT value FROM json_each(?))"
    ))?;
    let found = query.query_map((terms, serde_json::json!(rowids).to_string()), |row| {
        let (rowid, marked): (i64, String) = row.try_into()?;
        Ok((rowid, words::snippet(&marked)))
    })?;
    found.collect()
}

/// How the log was, and how many of its events are in.
fn progress(database: &Connection, id: &str) -> rusqlite::Result<Option<(IndexedStamp, i64)>> {
    let mut query = database
        .prepare_cached("SELECT created_at, used_at, size, events FROM sessions WHERE id = ?")?;
    let found = query.query_row([id], |row| {
        let (created_at, used_at, size, events) = row.try_into()?;
        Ok((IndexedStamp { created_at, used_at, size }, events))
    });
    found.optional()
}

fn add(database: &Connection, id: &str, event: &Event) -> rusqlite::Result<()> {
    for passage in passages(event) {
        let Some((text, weight)) = words::indexed(&passage) else { continue };
        let place = (id, event.seq.cast_signed(), passage.voice.to_string(), weight);
        let rowid = database
            .prepare_cached("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)")?
            .insert(place)?;
        let mut insert =
            database.prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?;
        insert.execute((rowid, text))?;
    }
    Ok(())
}

/// Leaves no trace of their words, in whichever of three ways costs least.
fn remove(database: &Connection, ids: &[String]) -> rusqlite::Result<()> {
    /// Wiping a passage's words where they stand costs as much as copying this many passages' words.
    const WIPING: i64 = 300;
    const THEIRS: &str =
        "SELECT id FROM passages WHERE session IN (SELECT value FROM json_each(?))";
    let ids = serde_json::json!(ids).to_string();
    let run = |sql: &str| database.prepare_cached(sql)?.execute([&ids]).map(drop);
    let count = format!("SELECT count(*) FROM ({THEIRS})");
    let going: i64 = database.prepare_cached(&count)?.query_row([&ids], |row| row.get(0))?;
    if going > 0 {
        let all: i64 = database.query_row("SELECT count(*) FROM passages", [], |row| row.get(0))?;
        let delete = format!("DELETE FROM words WHERE rowid IN ({THEIRS})");
        if going * WIPING < all {
            run(&delete)?;
        } else if going * 2 < all {
            database
                .execute_batch("INSERT INTO words (words, rank) VALUES ('secure-delete', 0)")?;
            run(&delete)?;
            database.execute_batch(
                "INSERT INTO words (words) VALUES ('optimize');
                 INSERT INTO words (words, rank) VALUES ('secure-delete', 1);",
            )?;
        } else {
            run(&format!("DELETE FROM words_content WHERE id IN ({THEIRS})"))?;
            database.execute_batch("INSERT INTO words (words) VALUES ('rebuild')")?;
        }
        run(&format!("DELETE FROM passages WHERE id IN ({THEIRS})"))?;
    }
    run("DELETE FROM sessions WHERE id IN (SELECT value FROM json_each(?))")
}
