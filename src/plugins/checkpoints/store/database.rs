//! One workspace's store: a SQLite database, and the lock that lets one process use it at a time.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;

use crate::support::file::create_folder;
use crate::support::on_drop::OnDrop;

const FORMAT: u32 = 1;
pub const FILE: &str = "store.sqlite";
const LOCK: &str = "lock";
/// Ends the name of a store's folder while it is being deleted.
pub const REMOVED: &str = "removed";

const SCHEMA: &str = "
    CREATE TABLE objects (digest BLOB NOT NULL UNIQUE, form INTEGER NOT NULL, data BLOB NOT NULL);
    -- What each folder held when it was last walked, with the sizes, times and inodes.
    CREATE TABLE folders (path BLOB NOT NULL UNIQUE, digest BLOB NOT NULL, entries BLOB NOT NULL);
    -- The snapshots that a session or a worktree needs. All else can be collected.
    CREATE TABLE pins (owner TEXT, snapshot BLOB, at INTEGER, PRIMARY KEY (owner, snapshot));
    CREATE TABLE spans (
        id INTEGER PRIMARY KEY, folder BLOB, session TEXT, pid INTEGER,
        began INTEGER, ended INTEGER, before TEXT, after TEXT
    );
    CREATE INDEX spans_by_end ON spans (ended);
    CREATE TABLE saved (span INTEGER, path BLOB, PRIMARY KEY (span, path));
    -- What has been converted of the git objects that 0.1.0 wrote.
    CREATE TABLE converted (git_id TEXT PRIMARY KEY, node BLOB);";

/// Opening one costs more than a small checkpoint, so each stays open.
static OPEN: Mutex<BTreeMap<PathBuf, Arc<Store>>> = Mutex::new(BTreeMap::new());

pub struct Store {
    pub folder: PathBuf,
    connection: Mutex<Connection>,
    lock_file: File,
    /// The lock file keeps other processes out, and this keeps out our other threads.
    turn: Mutex<()>,
    /// How many bytes have been added since the last commit.
    pub(super) uncommitted: Mutex<usize>,
}

impl Store {
    /// Runs `work` with the store in `folder` to itself, in a transaction. Creates the store.
    pub fn with<T>(
        folder: &Path,
        work: impl FnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        loop {
            let store = Self::open(folder)
                .with_context(|| format!("cannot open the checkpoints in {}", folder.display()))?;
            let _turn = store.turn.lock();
            store.lock_file.lock()?;
            let _unlock = OnDrop(|| drop(store.lock_file.unlock()));
            if !is_in_place(&store.lock_file, folder)? {
                // It was collected meanwhile.
                OPEN.lock().remove(folder);
                continue;
            }
            let _roll_back = OnDrop(|| store.roll_back());
            store.db().execute_batch("BEGIN")?;
            let value = work(&store)?;
            store.db().execute_batch("COMMIT")?;
            return Ok(value);
        }
    }

    fn open(folder: &Path) -> anyhow::Result<Arc<Self>> {
        if let Some(open) = OPEN.lock().get(folder) {
            return Ok(open.clone());
        }
        let private =
            |name| File::options().create(true).append(true).mode(0o600).open(folder.join(name));
        let lock_file = loop {
            create_folder(folder)?;
            let lock_file = private(LOCK)?;
            lock_file.lock()?;
            if is_in_place(&lock_file, folder)? {
                break lock_file;
            }
        };
        // Closing any descriptor of a database drops this process's locks on it, so this is done
        // only when there is no database yet.
        if !folder.join(FILE).exists() {
            private(FILE)?;
        }
        let connection = Connection::open(folder.join(FILE))?;
        let format: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
        if format == 0 {
            // An empty store is nothing to lose, so making one does not wait for the disk.
            connection.execute_batch(&format!(
                "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
                 BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
            ))?;
        }
        ensure!(format <= FORMAT, "a newer dsh wrote them");
        // What is deleted is wiped, since it may be a secret.
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
             PRAGMA journal_size_limit = 4194304;",
        )?;
        lock_file.unlock()?;
        let store = Arc::new(Self {
            folder: folder.to_owned(),
            connection: Mutex::new(connection),
            lock_file,
            turn: Mutex::default(),
            uncommitted: Mutex::default(),
        });
        Ok(OPEN.lock().entry(folder.to_owned()).or_insert(store).clone())
    }

    pub fn db(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock()
    }

    fn roll_back(&self) {
        let db = self.db();
        if !db.is_autocommit() {
            // If even this fails, the next `BEGIN` does too, and says why.
            let _ = db.execute_batch("ROLLBACK");
        }
    }

    /// Keeps what has been done so far, whatever becomes of the rest.
    pub fn commit(&self) -> rusqlite::Result<()> {
        self.db().execute_batch("COMMIT; BEGIN")
    }

    /// Like [`Self::commit`], and it would survive the death of the machine.
    pub fn commit_to_disk(&self) -> rusqlite::Result<()> {
        let db = self.db();
        db.execute_batch("COMMIT")?;
        db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        db.execute_batch("BEGIN")
    }

    /// Deletes the whole store. It is renamed first, since a kill must not leave a database in
    /// place that counts on large files which have gone.
    pub fn remove(&self) -> io::Result<()> {
        let removed = self.folder.with_added_extension(REMOVED);
        remove_if_there(&removed)?;
        fs::rename(&self.folder, &removed)?;
        remove_if_there(&removed)
    }

    /// The bytes that only the store holds.
    pub fn size(&self) -> u64 {
        let folders = [self.folder.clone(), self.loose_folder()];
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let files = entries.filter_map(|entry| entry.metadata().ok());
        files.filter(|file| file.is_file() && file.nlink() == 1).map(|file| file.len()).sum()
    }
}

/// Whether the lock is still that of the store in `folder`, which may have been collected.
fn is_in_place(lock_file: &File, folder: &Path) -> io::Result<bool> {
    let ours = lock_file.metadata()?;
    match fs::metadata(folder.join(LOCK)) {
        Ok(present) => Ok(present.ino() == ours.ino()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

fn remove_if_there(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
