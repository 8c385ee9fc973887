//! A live session, and where sessions are stored.

use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use parking_lot::{Mutex, ReentrantMutex};
use serde::Serialize;

use crate::kernel::{self, Context, Emit, Service};
use crate::session::{
    EndReason, Event, Failure, FailureCode, Header, History, Millis, Record, Repair, SessionId,
    SurfaceOp, repairs,
};

/// Which session to open.
#[derive(Clone, Debug, Default)]
pub enum Start {
    #[default]
    New,
    /// The workspace's most recently used.
    Latest,
    /// By id, or by a prefix that only one id has.
    Resume(String),
}

#[async_trait]
pub trait Sessions: Send + Sync {
    /// Events are announced in `ctx`. A resumed session comes back repaired, with no turn open.
    async fn open(&self, ctx: &Context, start: Start) -> anyhow::Result<Session>;
}

impl Service for dyn Sessions {
    const NAME: &str = "sessions";
}

/// Every method but `create` blocks.
pub trait SessionStore: Send + Sync {
    /// Stores nothing before the first flush, so a session in which nothing is said leaves no trace.
    fn create(&self, header: &Header) -> Box<dyn Sink>;

    /// Becomes the session's one writer, and folds what is stored.
    fn reopen(&self, id: &str) -> anyhow::Result<Reopened>;

    /// Visits the stored events in order, without becoming the writer.
    fn read(&self, id: &SessionId, visit: &mut dyn FnMut(Event) -> Flow) -> anyhow::Result<()>;

    /// The sessions of a workspace, most recently used first. One that is damaged hides no other.
    fn list(&self, cwd: &Path) -> anyhow::Result<Vec<Stored>>;
}

pub type Flow = std::ops::ControlFlow<()>;

impl Service for dyn SessionStore {
    const NAME: &str = "sessionPersistence";
}

pub struct Reopened {
    pub header: Header,
    pub history: History,
    pub sink: Box<dyn Sink>,
}

#[derive(Clone)]
pub struct Stored {
    pub id: SessionId,
    pub used_at: Millis,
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

/// An event has been logged. Listeners hear a session's events in order.
#[derive(Serialize)]
pub struct Logged {
    pub session: SessionId,
    pub event: Arc<Event>,
}

impl kernel::Event for Logged {
    const NAME: &str = "session/event";
}

impl Emit for Logged {}

pub struct Session {
    header: Header,
    ctx: Context,
    /// Spans an append and its announcement. Listeners may read the session meanwhile.
    order: ReentrantMutex<()>,
    history: Mutex<History>,
    sink: Mutex<Box<dyn Sink>>,
}

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

impl Session {
    pub fn new(ctx: &Context, Reopened { header, history, sink }: Reopened) -> Self {
        let (history, sink) = (Mutex::new(history), Mutex::new(sink));
        Self { header, ctx: ctx.clone(), order: ReentrantMutex::new(()), history, sink }
    }

    pub fn id(&self) -> &SessionId {
        &self.header.id
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Reads the fold. Do not append from inside `read`.
    pub fn history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.history.lock())
    }

    /// The newest record of a type: the way to read state such as the sandbox mode.
    pub fn latest<R: Record>(&self) -> Option<R> {
        self.history.lock().latest()
    }

    /// Cannot fail: trouble with the disk shows at the next [`Self::checkpoint`].
    pub fn append<R: Record>(&self, record: &R) {
        self.log(record, None);
    }

    /// Appends a record that takes the place of an earlier message.
    pub fn append_with<R: Record>(&self, record: &R, op: SurfaceOp) {
        self.log(record, Some(op));
    }

    fn log<R: Record>(&self, record: &R, op: Option<SurfaceOp>) {
        let _order = self.order.lock();
        let mut history = self.history.lock();
        let folded = Event::new(history.next_seq(), now(), record).map_err(Into::into).and_then(
            |mut event| {
                event.surface_op = op.or(event.surface_op);
                let event = Arc::new(event);
                history.apply(&event).map(|()| event)
            },
        );
        drop(history);
        match folded {
            Ok(event) => {
                self.sink.lock().append(&event);
                self.ctx.emit(&Logged { session: self.id().clone(), event });
            }
            // A line that cannot be folded would make the whole log unreadable.
            Err(error) => tracing::error!(kind = R::TYPE, %error, "event not logged"),
        }
    }

    /// Answers open calls, and ends the open step and turn.
    pub fn end_turn(&self, reason: EndReason) {
        for repair in self.history(|history| repairs(history, reason)) {
            match repair {
                Repair::Answer(record) => self.append(&*record),
                Repair::EndStep(record) => self.append(&record),
                Repair::EndTurn(record) => self.append(&record),
            }
        }
    }

    /// Must succeed before each request and each tool body.
    pub fn checkpoint(&self) -> Result<(), Failure> {
        self.sink.lock().flush().map_err(unwritable)
    }

    pub async fn sync(&self) -> Result<(), Failure> {
        self.checkpoint()?;
        let syncing = self.sink.lock().sync();
        syncing.await.map_err(unwritable)
    }
}

fn unwritable(error: io::Error) -> Failure {
    let advice = "free some space, or point DSH_HOME at a folder you can write";
    Failure::new(FailureCode::LogWrite, format!("cannot write the session log: {error}; {advice}"))
}
