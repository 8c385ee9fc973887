//! Where sessions are stored.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;

use crate::kernel::Service;
use crate::log::{Event, Header, History, Millis, Seq, SessionId};

/// Every method but `create` blocks. One that meets a [`Damaged`] event has visited all before it.
pub trait SessionStore: Send + Sync {
    /// Stores nothing before the first flush, so a session in which nothing is said leaves no trace.
    fn create(&self, header: &Header) -> Box<dyn Sink>;

    /// Stores a whole session or nothing. It counts as last used at its last event.
    fn adopt(&self, header: &Header, events: &[Arc<Event>]) -> anyhow::Result<()>;

    /// The session of any workspace that has this id, or is the only one whose id starts so.
    fn find(&self, prefix: &str) -> anyhow::Result<Stored>;

    /// Whether a log has exactly this id, be it readable or not.
    fn has(&self, id: &SessionId) -> bool;

    /// Whether some process, this one included, is the session's writer.
    fn is_open(&self, id: &SessionId) -> bool;

    /// The sessions of a workspace or of all, most recently used first, from their headers alone.
    /// One that is damaged hides no other.
    fn list(&self, cwd: Option<&Path>) -> anyhow::Result<Vec<Stored>>;

    /// What is wrong with each log that [`Self::list`] has to pass over.
    fn unreadable(&self) -> Vec<anyhow::Error>;

    /// The newest title, or else the start of the first prompt. A long log costs no more.
    fn title(&self, id: &SessionId) -> Option<String>;

    /// Becomes the session's one writer, and folds what is stored.
    fn reopen(&self, id: &SessionId) -> anyhow::Result<Reopened>;

    /// Visits the stored events in order, without becoming the writer.
    fn read(&self, id: &SessionId, visit: &mut dyn FnMut(Event) -> Flow) -> anyhow::Result<()> {
        self.read_from(id, 0, visit)
    }

    /// Stops at the first event that cannot be read, or written.
    fn write_each(
        &self,
        id: &SessionId,
        write: &mut dyn FnMut(&Event) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut written = Ok(());
        self.read(id, &mut |event| {
            written = write(&event);
            if written.is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
        })?;
        Ok(written?)
    }

    fn read_from(
        &self,
        id: &SessionId,
        first: Seq,
        visit: &mut dyn FnMut(Event) -> Flow,
    ) -> anyhow::Result<()>;

    /// As [`Self::read`], with the history as each event leaves it. Returns the last history.
    fn fold(&self, id: &SessionId, visit: &mut Folded) -> anyhow::Result<History>;

    /// Takes a prefix as [`Self::find`] does, even of a log that cannot be read. Refuses a session
    /// that has a writer. Its forks are whole without it. It deletes nothing but the log.
    fn delete(&self, prefix: &str) -> anyhow::Result<SessionId>;
}

impl Service for dyn SessionStore {
    const NAME: &str = "sessionPersistence";
}

pub type Flow = std::ops::ControlFlow<()>;
pub type Folded<'a> = dyn FnMut(&Arc<Event>, &History) -> Flow + 'a;

pub struct Reopened {
    pub header: Header,
    pub history: History,
    pub sink: Box<dyn Sink>,
}

#[derive(Clone)]
pub struct Stored {
    pub header: Header,
    pub used_at: Millis,
    /// In bytes.
    pub size: u64,
}

impl Stored {
    pub fn id(&self) -> &SessionId {
        &self.header.id
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{place}: the log is damaged ({cause})")]
pub struct Damaged {
    /// The file, and the line or row in it.
    pub place: String,
    pub cause: String,
    /// How many events come before the damage.
    pub sound: Seq,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the session is in use by another dsh, which has locked {}; \
     go to it with `dsh attach {session:.13}`, or quit that one first",
    log.display()
)]
pub struct InUse {
    pub session: String,
    pub log: PathBuf,
}

pub trait Sink: Send {
    /// Writes the event if it can, and otherwise keeps it for the next flush.
    fn append(&mut self, event: &Event);

    /// On `Ok`, every event so far would survive the death of this process.
    fn flush(&mut self) -> io::Result<()>;

    /// Once awaited, every flushed event would survive the death of the machine.
    fn sync(&self) -> BoxFuture<'static, io::Result<()>>;
}

/// With the store's row disabled, a session lives in memory only.
pub struct Unstored;

impl Sink for Unstored {
    fn append(&mut self, _: &Event) {}

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> BoxFuture<'static, io::Result<()>> {
        Box::pin(async { Ok(()) })
    }
}
