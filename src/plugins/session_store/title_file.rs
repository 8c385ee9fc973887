//! A copy of a log's newest title in a file beside it, so that a list need not read to the end.

use std::path::{Path, PathBuf};
use std::{fs, io};

use futures::future::BoxFuture;

use crate::core::session::Sink;
use crate::log::{Event, Titled};
use crate::support::file;

pub fn path(log: &Path) -> PathBuf {
    log.with_extension("title")
}

pub fn read(log: &Path) -> Option<Titled> {
    Titled::new(&fs::read_to_string(path(log)).ok()?)
}

/// The log has the title too, and the next resume copies it again.
pub fn write(log: &Path, Titled { title }: &Titled) {
    if let Err(error) = file::replace(&path(log), title) {
        tracing::warn!(%error, "title not copied");
    }
}

/// Keeps the copy up to date.
pub struct Labelled {
    log: PathBuf,
    sink: Box<dyn Sink>,
    unwritten: Option<Titled>,
}

impl Labelled {
    pub fn wrap(log: PathBuf, sink: Box<dyn Sink>) -> Box<dyn Sink> {
        Box::new(Self { log, sink, unwritten: None })
    }

    fn catch_up(&mut self) {
        if let Some(title) = self.unwritten.take_if(|_| self.log.exists()) {
            write(&self.log, &title);
        }
    }
}

impl Sink for Labelled {
    fn append(&mut self, event: &Event) {
        self.sink.append(event);
        if let Some(title) = event.read() {
            self.unwritten = Some(title);
            self.catch_up();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush().inspect(|()| self.catch_up())
    }

    fn sync(&self) -> BoxFuture<'static, io::Result<()>> {
        self.sink.sync()
    }
}
