//! Where the files are: `<root>/<workspace>/<id>.<extension>`.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::core::session::InUse;
use crate::log::{Header, SessionId};
use crate::support::file::create_folder;

pub struct SessionFiles {
    root: PathBuf,
    extension: &'static str,
    /// Where each log was last seen, so that reading all that were listed asks no other folder.
    seen: Mutex<HashMap<String, PathBuf>>,
}

impl SessionFiles {
    pub fn new(root: PathBuf, extension: &'static str) -> Self {
        Self { root, extension, seen: Mutex::default() }
    }

    pub fn place_for(&self, header: &Header) -> PathBuf {
        self.folder(&header.cwd).join(format!("{}.{}", escape(&header.id.0), self.extension))
    }

    /// The logs that may be a workspace's, or all.
    pub fn logs(&self, cwd: Option<&Path>) -> Vec<PathBuf> {
        let folders = match cwd {
            Some(cwd) => vec![self.folder(cwd)],
            None => entries(&self.root).collect(),
        };
        let is_log = |path: &PathBuf| path.extension().is_some_and(|it| it == self.extension);
        let logs: Vec<_> = folders.iter().flat_map(|it| entries(it)).filter(is_log).collect();
        self.seen.lock().extend(logs.iter().map(|path| (name_of(path), path.clone())));
        logs
    }

    pub fn locate(&self, id: &SessionId) -> anyhow::Result<PathBuf> {
        let name = escape(&id.0);
        let seen = self.seen.lock().get(&name).cloned().filter(|path| path.exists());
        seen.or_else(|| self.named(&name)).with_context(|| self.lacks(&id.0))
    }

    /// Asks each workspace's folder for the one file, since listing them all for each of many
    /// sessions would be quadratic. An escaped name has no `/`, so it cannot lead elsewhere.
    fn named(&self, name: &str) -> Option<PathBuf> {
        let file = format!("{name}.{}", self.extension);
        entries(&self.root).map(|folder| folder.join(&file)).find(|path| path.exists())
    }

    /// A whole id is taken as that, even if it is also the start of another.
    pub fn find(&self, prefix: &str) -> anyhow::Result<PathBuf> {
        if let Ok(exact) = self.locate(&SessionId(prefix.trim().to_owned())) {
            return Ok(exact);
        }
        let start = escape(prefix.trim());
        let mut found = self.logs(None);
        found.retain(|path| !start.is_empty() && name_of(path).starts_with(&start));
        match found.as_slice() {
            [] => bail!(self.lacks(prefix)),
            [only] => Ok(only.clone()),
            [first, second, ..] => {
                let (first, second) = (name_of(first), name_of(second));
                bail!("`{prefix}` could be {first} or {second}; give more of the id")
            }
        }
    }

    fn lacks(&self, id: &str) -> String {
        let root = self.root.display();
        format!("no session under {root} has the id `{id}`; `dsh session list --all` lists them")
    }

    /// The name is for people and may be shared by two workspaces. The header decides.
    fn folder(&self, cwd: &Path) -> PathBuf {
        let path = cwd.to_string_lossy();
        let words: Vec<_> = path.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let name = words.join("-");
        self.root.join(&name[name.len().saturating_sub(200)..])
    }
}

/// An imported id may be any text. A prefix of it, or of its file's name, gives a prefix of that name.
fn escape(id: &str) -> String {
    let spell = |byte: u8| match byte {
        b'-' | b'_' | b'.' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("~{byte:02X}"),
    };
    id.bytes().map(spell).collect()
}

/// Where a log is until its first write is whole, so that no reader or crash meets half of one.
pub fn draft_for(log: &Path) -> io::Result<NamedTempFile> {
    let folder = log.parent().unwrap_or(log);
    create_folder(folder)?;
    tempfile::Builder::new().append(true).tempfile_in(folder)
}

pub fn name_of(log: &Path) -> String {
    log.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Makes this process the one writer of `log`, until the file is dropped or the process dies.
pub fn claim(log: &Path, lock: io::Result<File>) -> anyhow::Result<File> {
    let shown = log.display();
    let lock = lock.with_context(|| format!("cannot open {shown} for writing"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            Err(InUse { session: name_of(log), log: log.to_owned() }.into())
        }
        Err(TryLockError::Error(error)) => bail!("cannot lock {shown}: {error}"),
    }
}

/// Closing is not enough: a child that is being started holds a copy of the lock until it has.
pub fn release(lock: &File) {
    let _ = lock.unlock();
}
