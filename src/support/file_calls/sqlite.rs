//! A plugin's SQLite databases. Its SQL can reach no file but the one that was opened.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Batch, Connection, OpenFlags, Statement, ffi};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FileFailure, MOST_BYTES};

const MOST_TIME: Duration = Duration::from_secs(30);
/// A database in memory lies outside the script's own, so it needs a bound: 256 MB.
const MOST_PAGES_IN_MEMORY: u32 = 1 << 16;
/// These name a folder, or hold for every database of the process.
const FORBIDDEN_PRAGMAS: [&str; 4] =
    ["temp_store_directory", "data_store_directory", "hard_heap_limit", "soft_heap_limit"];
/// These would keep in memory what otherwise goes to the disk. Programs set them as a matter of
/// course and only for speed, so setting one does nothing and is no error.
const FIXED_PRAGMAS: [&str; 4] = ["temp_store", "cache_size", "default_cache_size", "cache_spill"];
/// The bound of a database in memory is the product of these.
const PAGE_LIMITS: [(&str, u32); 2] =
    [("max_page_count", MOST_PAGES_IN_MEMORY), ("page_size", 4096)];
const FORBIDDEN_FUNCTIONS: [&str; 2] = ["load_extension", "fts3_tokenizer"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum SqlCall {
    Open {
        foreign_keys: bool,
        double_quoted_strings: bool,
        timeout: u64,
    },
    Close,
    Exec(String),
    /// Gives the names of its parameters.
    Prepare(String),
    /// Gives at most `rows` of them, or all.
    Query {
        sql: String,
        values: Vec<Cell>,
        rows: Option<usize>,
    },
    IsTransaction,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cell {
    Null,
    /// In decimal, since JavaScript's JSON would round it.
    Integer(String),
    Real(f64),
    Text(String),
    /// In base64.
    Blob(String),
}

/// Those that are open, by a name that nobody else can guess.
#[derive(Default)]
pub struct Databases(Mutex<HashMap<String, Arc<Mutex<Database>>>>);

struct Database {
    connection: Connection,
    path: Option<PathBuf>,
}

thread_local! {
    /// When the call that this thread is making must end.
    static DEADLINE: std::cell::Cell<Instant> = std::cell::Cell::new(Instant::now());
}

impl Databases {
    /// Blocks. `path` has no links in it, and without one the database is in memory.
    pub fn perform(
        &self,
        name: &str,
        path: Option<&Path>,
        call: SqlCall,
        is_read_only: bool,
    ) -> Result<Value, FileFailure> {
        DEADLINE.set(Instant::now() + MOST_TIME);
        match call {
            SqlCall::Open { foreign_keys, double_quoted_strings, timeout } => {
                let connection = open(path, is_read_only)?;
                connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, foreign_keys)?;
                connection
                    .set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, double_quoted_strings)?;
                connection
                    .set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, double_quoted_strings)?;
                connection.busy_timeout(Duration::from_millis(timeout).min(MOST_TIME))?;
                let database = Database { connection, path: path.map(Path::to_owned) };
                self.0.lock().insert(name.to_owned(), Arc::new(Mutex::new(database)));
                Ok(Value::Null)
            }
            SqlCall::Close => {
                let closed = self.0.lock().remove(name);
                Ok(closed.is_some().into())
            }
            call => {
                let database = self.0.lock().get(name).cloned();
                let database = database.ok_or_else(|| failure("database is not open"))?;
                let database = database.lock();
                // SQLite finds its journal by the path, which must not have become a link.
                if database.path.as_deref() != path {
                    return Err(failure("the database has moved since it was opened"));
                }
                run(&database.connection, call, is_read_only)
            }
        }
    }
}

fn open(path: Option<&Path>, is_read_only: bool) -> rusqlite::Result<Connection> {
    let access = if is_read_only {
        OpenFlags::SQLITE_OPEN_READ_ONLY
    } else {
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE
    };
    let flags = access | OpenFlags::SQLITE_OPEN_NOFOLLOW | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path.unwrap_or(":memory:".as_ref()), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    if path.is_none() {
        connection.pragma_update(None, "max_page_count", MOST_PAGES_IN_MEMORY)?;
    }
    let authorizer = if path.is_none() { authorize_in_memory } else { authorize };
    // SAFETY: the handle is open, and the callbacks use no data of their own.
    unsafe {
        let handle = connection.handle();
        ffi::sqlite3_limit(handle, ffi::SQLITE_LIMIT_LENGTH, MOST_BYTES as c_int);
        ffi::sqlite3_set_authorizer(handle, Some(authorizer), std::ptr::null_mut());
        ffi::sqlite3_progress_handler(handle, 100_000, Some(is_overdue), std::ptr::null_mut());
    }
    Ok(connection)
}

extern "C" fn is_overdue(_: *mut c_void) -> c_int {
    (Instant::now() > DEADLINE.get()).into()
}

/// # Safety
///
/// `text` is null, or a string that lasts as long as the result is used.
unsafe fn argument<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn is_among(text: Option<&[u8]>, names: &[&str]) -> bool {
    text.is_some_and(|text| names.iter().any(|it| text.eq_ignore_ascii_case(it.as_bytes())))
}

unsafe extern "C" fn authorize(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    _: *const c_char,
    _: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes null, or strings that last for this call.
    unsafe { verdict(action, argument(first), argument(second)) }
}

unsafe extern "C" fn authorize_in_memory(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    _: *const c_char,
    _: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes null, or a string that lasts for this call.
    let first = unsafe { argument(first) };
    // SAFETY: the same holds for this one.
    let second = unsafe { argument(second) };
    if action == ffi::SQLITE_PRAGMA && second.is_some_and(|value| lifts_bound(first, value)) {
        return ffi::SQLITE_IGNORE;
    }
    verdict(action, first, second)
}

/// SQLite reads numbers in more ways than Rust does, so any but a plain one counts as too large.
fn lifts_bound(pragma: Option<&[u8]>, value: &[u8]) -> bool {
    let number = str::from_utf8(value).ok().and_then(|digits| digits.parse::<u32>().ok());
    let limit = PAGE_LIMITS.iter().find(|(name, _)| is_among(pragma, &[*name]));
    limit.is_some_and(|(_, most)| number.is_none_or(|number| number > *most))
}

/// For a pragma, `first` is its name and `second` the value that it is given.
fn verdict(action: c_int, first: Option<&[u8]>, second: Option<&[u8]>) -> c_int {
    if action == ffi::SQLITE_PRAGMA && second.is_some() && is_among(first, &FIXED_PRAGMAS) {
        return ffi::SQLITE_IGNORE;
    }
    let is_allowed = match action {
        // `VACUUM` attaches a database with no name, and `VACUUM INTO` attaches its file.
        ffi::SQLITE_ATTACH => is_among(first, &[""]),
        ffi::SQLITE_PRAGMA => !is_among(first, &FORBIDDEN_PRAGMAS),
        ffi::SQLITE_FUNCTION => !is_among(second, &FORBIDDEN_FUNCTIONS),
        _ => true,
    };
    if is_allowed { ffi::SQLITE_OK } else { ffi::SQLITE_DENY }
}

/// The sandbox may have become read-only since the database was opened.
fn run(connection: &Connection, call: SqlCall, is_read_only: bool) -> Result<Value, FileFailure> {
    let admit = |statement: &Statement| {
        if is_read_only && !statement.readonly() {
            let message = "attempt to write a readonly database".to_owned();
            return Err(FileFailure::Sql { code: ffi::SQLITE_READONLY, message });
        }
        Ok(())
    };
    match call {
        SqlCall::Exec(sql) => {
            let mut batch = Batch::new(connection, &sql);
            while let Some(mut statement) = batch.next()? {
                admit(&statement)?;
                let mut rows = statement.raw_query();
                while rows.next()?.is_some() {}
            }
            Ok(Value::Null)
        }
        SqlCall::Prepare(sql) => {
            let statement = connection.prepare_cached(&sql)?;
            let parameters = 1..=statement.parameter_count();
            let parameters = Vec::from_iter(parameters.map(|at| statement.parameter_name(at)));
            Ok(json!({ "parameters": parameters }))
        }
        SqlCall::Query { sql, values, rows: most } => {
            let mut statement = connection.prepare_cached(&sql)?;
            admit(&statement)?;
            for (index, cell) in values.into_iter().enumerate() {
                statement.raw_bind_parameter(index + 1, value_of(cell)?)?;
            }
            let rows = rows_of(&mut statement, most.unwrap_or(usize::MAX))?;
            Ok(json!({
                "columns": Vec::from_iter(statement.column_names()),
                "rows": rows,
                "changes": connection.changes().to_string(),
                "lastInsertRowid": connection.last_insert_rowid().to_string(),
            }))
        }
        _ => Ok((!connection.is_autocommit()).into()),
    }
}

fn rows_of(statement: &mut Statement, most: usize) -> Result<Vec<Vec<Cell>>, FileFailure> {
    /// About what a cell takes in JSON, besides its content.
    const CELL_BYTES: usize = 24;

    let mut rows = statement.raw_query();
    let mut all = Vec::new();
    let mut bytes = 0;
    while all.len() < most
        && let Some(row) = rows.next()?
    {
        let mut cells = Vec::new();
        for index in 0..row.as_ref().column_count() {
            let value = row.get_ref(index)?;
            bytes += CELL_BYTES + value.as_bytes().map_or(0, <[u8]>::len);
            cells.push(cell_of(value));
        }
        if bytes > MOST_BYTES {
            return Err(failure("the rows come to more than 16 MB; ask for fewer at a time"));
        }
        all.push(cells);
    }
    Ok(all)
}

fn cell_of(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number.to_string()),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Cell::Blob(BASE64_STANDARD.encode(bytes)),
    }
}

fn value_of(cell: Cell) -> Result<SqlValue, FileFailure> {
    let value = match cell {
        Cell::Null => Some(SqlValue::Null),
        Cell::Integer(digits) => digits.parse().ok().map(SqlValue::Integer),
        Cell::Real(number) => Some(SqlValue::Real(number)),
        Cell::Text(text) => Some(SqlValue::Text(text)),
        Cell::Blob(bytes) => BASE64_STANDARD.decode(bytes).ok().map(SqlValue::Blob),
    };
    value.ok_or_else(|| failure("the value is too large to bind"))
}

fn failure(message: &str) -> FileFailure {
    FileFailure::Sql { code: ffi::SQLITE_ERROR, message: message.to_owned() }
}

impl From<rusqlite::Error> for FileFailure {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::SqliteFailure(error, Some(message))
            | rusqlite::Error::SqlInputError { error, msg: message, .. } => {
                Self::Sql { code: error.extended_code.get(), message }
            }
            other => failure(&other.to_string()),
        }
    }
}
