//! A log as a SQLite database, for those who would rather query it. It has a rollback journal and
//! no WAL, which would not work in a home folder on NFS.

mod writer;

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde_json::value::RawValue;

use self::writer::Writer;
use super::files::claim;
use super::store::{LogFormat, parse_header};
use crate::core::session::Sink;
use crate::log::{Event, Header, Millis, Seq};

/// A reader keeps the writer waiting for as long as it takes to fetch this many rows.
const PAGE: usize = 256;

pub struct Sqlite {
    path: PathBuf,
    database: Connection,
    /// It ends at the first row that cannot be read.
    page: VecDeque<Result<EventRow, String>>,
    /// The `seq` after the last that was given out.
    next: i64,
}

struct EventRow {
    seq: i64,
    kind: String,
    time: Millis,
    data: String,
    surface_op: Option<String>,
}

impl From<&Event> for EventRow {
    fn from(event: &Event) -> Self {
        Self {
            seq: event.seq.cast_signed(),
            kind: event.kind.clone(),
            time: event.time,
            data: event.data.get().to_owned(),
            surface_op: event.surface_op.map(|op| serde_json::json!(op).to_string()),
        }
    }
}

impl EventRow {
    fn into_event(self) -> serde_json::Result<Event> {
        Ok(Event {
            kind: self.kind,
            seq: self.seq.cast_unsigned(),
            time: self.time,
            data: RawValue::from_string(self.data)?,
            surface_op: self.surface_op.as_deref().map(serde_json::from_str).transpose()?,
        })
    }
}

impl LogFormat for Sqlite {
    const NAME: &str = "session-persistence-sqlite";
    const ABOUT: &str = "Stores each session as a SQLite database";
    const EXTENSION: &str = "sqlite";

    fn create(path: PathBuf, header: &Header) -> Box<dyn Sink> {
        Box::new(Writer::create(path, header))
    }

    /// A file of its own, since a lock on the database would collide with SQLite's on some systems.
    fn lock(path: &Path) -> anyhow::Result<File> {
        claim(path, File::options().append(true).create(true).mode(0o600).open(lock_path(path)))
    }

    fn companions(path: &Path) -> Vec<PathBuf> {
        vec![lock_path(path), path.with_extension("sqlite-journal")]
    }

    fn open(path: &Path) -> anyhow::Result<(Header, Self)> {
        let unreadable = || format!("cannot read {}", path.display());
        let database = connect(path).with_context(unreadable)?;
        let header: String = (database.query_row("SELECT header FROM session", [], |it| it.get(0)))
            .with_context(unreadable)?;
        let header = parse_header(&path.display().to_string(), header.as_bytes())?;
        Ok((header, Self { path: path.to_owned(), database, page: VecDeque::new(), next: 0 }))
    }

    fn skip(&mut self, count: Seq) -> anyhow::Result<()> {
        self.next = count.try_into().unwrap_or(i64::MAX);
        Ok(())
    }

    fn next_event(&mut self) -> anyhow::Result<Option<Result<Event, String>>> {
        if self.page.is_empty() {
            match self.fetch() {
                Err(error) if is_damage(&error) => self.page.push_back(Err(error.to_string())),
                other => other.with_context(|| format!("cannot read {}", self.path.display()))?,
            }
        }
        let Some(row) = self.page.pop_front() else { return Ok(None) };
        self.next += 1;
        Ok(Some(row.and_then(|row| row.into_event().map_err(|error| error.to_string()))))
    }

    fn place(&self) -> String {
        format!("{}, seq {}", self.path.display(), self.next - 1)
    }

    fn into_sink(self, lock: File) -> anyhow::Result<Box<dyn Sink>> {
        Ok(Box::new(Writer::resume(self.path, self.database, lock)))
    }
}

impl Sqlite {
    fn fetch(&mut self) -> rusqlite::Result<()> {
        let mut query = self.database.prepare_cached(
            "SELECT seq, type, time, data, surface_op FROM events WHERE seq >= ? ORDER BY seq",
        )?;
        let rows = query.query_map([self.next], |row| {
            let (seq, kind, time, data, surface_op) = row.try_into()?;
            Ok(EventRow { seq, kind, time, data, surface_op })
        })?;
        for row in rows.take(PAGE) {
            self.page.push_back(Ok(row?));
        }
        Ok(())
    }
}

/// As against trouble that may pass, such as a busy file or a failing disk.
fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), None | Some(ErrorCode::DatabaseCorrupt))
}

fn lock_path(path: &Path) -> PathBuf {
    path.with_extension("lock")
}

/// Even a reader may write, to roll back what a killed writer left half done.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags)?;
    database.execute_batch("PRAGMA synchronous = OFF")?;
    Ok(database)
}
