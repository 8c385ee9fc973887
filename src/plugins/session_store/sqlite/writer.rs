//! The one writer of a database. Each event is a transaction, and only `sync` waits for the disk.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

use super::{EventRow, Sqlite, connect};
use crate::core::session::Sink;
use crate::log::{Event, Header};
use crate::plugins::session_store::files::{draft_for, release};
use crate::plugins::session_store::store::LogFormat;
use crate::support::task;

/// How long a flush waits for another program to finish reading.
const PATIENCE: Duration = Duration::from_secs(5);

const SCHEMA: &str = "
    CREATE TABLE session (header TEXT NOT NULL);
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, type TEXT NOT NULL, time INTEGER NOT NULL,
        data TEXT NOT NULL, surface_op TEXT
    );";

/// A commit that waits for the disk takes all the earlier ones with it.
const SYNC: &str = "PRAGMA synchronous = FULL; PRAGMA user_version = 1; PRAGMA synchronous = OFF;";

pub struct Writer {
    path: PathBuf,
    /// `None` until the first flush of a new session.
    database: Option<Arc<Mutex<Connection>>>,
    lock: Option<File>,
    /// What the database still lacks.
    header: Option<Header>,
    pending: Vec<EventRow>,
}

impl Writer {
    pub fn create(path: PathBuf, header: &Header) -> Self {
        Self { path, database: None, lock: None, header: Some(header.clone()), pending: Vec::new() }
    }

    pub fn resume(path: PathBuf, database: Connection, lock: File) -> Self {
        let database = Some(Arc::new(Mutex::new(database)));
        Self { path, database, lock: Some(lock), header: None, pending: Vec::new() }
    }

    /// Waits for as long as `patience` if another program is reading the database.
    fn write_pending(&mut self, patience: Duration) -> anyhow::Result<()> {
        if let Some(header) = &self.header {
            let draft = draft_for(&self.path)?;
            let mut database = connect(draft.path())?;
            database.execute_batch(SCHEMA)?;
            database.execute("INSERT INTO session VALUES (?)", [serde_json::to_string(header)?])?;
            insert(&mut database, &self.pending)?;
            drop(database);
            self.lock = Some(Sqlite::lock(&self.path)?);
            draft.persist_noclobber(&self.path)?;
            (self.header, self.pending) = (None, Vec::new());
        }
        let database = match &self.database {
            Some(database) => database,
            None => self.database.insert(Arc::new(Mutex::new(connect(&self.path)?))),
        };
        if !self.pending.is_empty() {
            let mut database = database.lock();
            database.busy_timeout(patience)?;
            insert(&mut database, &self.pending)?;
            self.pending = Vec::new();
        }
        Ok(())
    }
}

fn insert(database: &mut Connection, rows: &[EventRow]) -> rusqlite::Result<()> {
    let batch = database.transaction()?;
    for EventRow { seq, kind, time, data, surface_op } in rows {
        let mut insert = batch.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?;
        insert.execute((seq, kind, time, data, surface_op))?;
    }
    batch.commit()
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.database.is_some() {
            // Nobody is left to tell of a failure.
            let _ = self.write_pending(PATIENCE);
        }
        if let Some(lock) = &self.lock {
            release(lock);
        }
    }
}

impl Sink for Writer {
    fn append(&mut self, event: &Event) {
        self.pending.push(event.into());
        if self.database.is_some() {
            // The next flush meets the same error, and has time to wait and someone to tell.
            let _ = self.write_pending(Duration::ZERO);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.write_pending(Duration::ZERO).is_ok() {
            return Ok(());
        }
        let written = task::block_in_place(|| self.write_pending(PATIENCE));
        written.map_err(|error| {
            let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
            let path = self.path.display();
            if code == Some(ErrorCode::DatabaseBusy) {
                let message = format!("{path}: another program is in the middle of a query on it");
                io::Error::new(io::ErrorKind::ResourceBusy, message)
            } else {
                io::Error::other(format!("{path}: {error}"))
            }
        })
    }

    fn sync(&self) -> BoxFuture<'static, io::Result<()>> {
        let database = self.database.clone();
        let sync = move || {
            let Some(database) = database else { return Ok(()) };
            let database = database.lock();
            database.busy_timeout(PATIENCE)?;
            database.execute_batch(SYNC)
        };
        Box::pin(async move { task::spawn_blocking(sync).await?.map_err(io::Error::other) })
    }
}
