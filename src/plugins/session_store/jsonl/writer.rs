//! The one writer of a log. It holds a lock on the file, which the OS drops if the process dies.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;

use super::Tail;
use crate::core::session::Sink;
use crate::log::{Event, Header};
use crate::plugins::session_store::files::{draft_for, release};
use crate::support::task;

pub struct Writer {
    path: PathBuf,
    /// `None` until the first flush of a new session.
    file: Option<Arc<File>>,
    /// What the file still lacks. After a full disk, writing picks up where it stopped.
    pending: Vec<u8>,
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
        let Some(file) = &self.file else {
            self.file = Some(Arc::new(create_locked(&self.path, &self.pending)?));
            self.pending = Vec::new();
            return Ok(());
        };
        while !self.pending.is_empty() {
            match file.as_ref().write(&self.pending) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => drop(self.pending.drain(..written)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.pending.shrink_to(1 << 16);
        Ok(())
    }
}

fn create_locked(path: &Path, lines: &[u8]) -> io::Result<File> {
    let mut draft = draft_for(path)?;
    draft.as_file().try_lock()?;
    draft.as_file_mut().write_all(lines)?;
    Ok(draft.persist_noclobber(path)?)
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(file) = self.file.as_deref() {
            release(file);
        }
    }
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
        Box::pin(async move { task::spawn_blocking(sync).await? })
    }
}
