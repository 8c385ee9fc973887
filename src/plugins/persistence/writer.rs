//! The one writer of a log. It holds a lock on the file, which the OS drops if the process dies.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail};
use futures::future::BoxFuture;
use serde::Serialize;

use super::reader::Tail;
use crate::seams::sessions::Sink;
use crate::session::{Event, Header};

pub struct Writer {
    path: PathBuf,
    /// `None` until the first flush of a new session.
    file: Option<Arc<File>>,
    /// What the file still lacks. After a full disk, writing picks up where it stopped.
    pending: Vec<u8>,
}

pub fn open_locked(path: &Path) -> anyhow::Result<File> {
    let shown = path.display();
    let file = OpenOptions::new().read(true).append(true).open(path);
    let file = file.with_context(|| format!("cannot open {shown} for writing"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            let id = path.file_stem().unwrap_or_default().to_string_lossy();
            bail!(
                "the session is in use by another dsh, which has locked {shown}; \
                 go to it with `dsh attach {id:.13}`, or quit that one first"
            )
        }
        Err(TryLockError::Error(error)) => bail!("cannot lock {shown}: {error}"),
    }
}

impl Writer {
    pub fn create(path: PathBuf, header: &Header) -> Self {
        let mut writer = Self { path, file: None, pending: Vec::new() };
        writer.queue(header);
        writer
    }

    pub fn resume(path: &Path, file: File, tail: &Tail) -> io::Result<Self> {
        if tail.torn {
            file.set_len(tail.length)?;
        }
        let pending = if tail.unterminated { vec![b'\n'] } else { Vec::new() };
        Ok(Self { path: path.to_owned(), file: Some(Arc::new(file)), pending })
    }

    fn queue(&mut self, line: &impl Serialize) {
        serde_json::to_writer(&mut self.pending, line).expect("headers and events are plain JSON");
        self.pending.push(b'\n');
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(create_locked(&self.path)?)),
        };
        while !self.pending.is_empty() {
            match file.as_ref().write(&self.pending) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => drop(self.pending.drain(..written)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// A log holds whatever the agent read, so only its owner may read it.
fn create_locked(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(path)?;
    file.try_lock()?;
    Ok(file)
}

impl Sink for Writer {
    fn append(&mut self, event: &Event) {
        self.queue(event);
        if self.file.is_some() {
            // The next flush meets the same error, and has someone to tell.
            let _ = self.write_pending();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_pending().map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        })
    }

    fn sync(&self) -> BoxFuture<'static, io::Result<()>> {
        let file = self.file.clone();
        let sync = move || file.map_or(Ok(()), |file| file.sync_all());
        Box::pin(async move { tokio::task::spawn_blocking(sync).await? })
    }
}
