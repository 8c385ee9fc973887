//! A live session, and where sessions are stored.

mod store;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::{Mutex, ReentrantMutex};
use serde::Serialize;

pub use self::store::*;
use crate::kernel::{self, Context, Emit, Service};
use crate::log::{
    EndReason, Event, Failure, FailureCode, FoldError, Header, History, Millis, Record, Repair,
    Seq, SessionId, SurfaceOp, repairs,
};

/// Which session to open.
#[derive(Clone, Debug, Default)]
pub enum Start {
    #[default]
    New,
    /// In another workspace than the process's.
    NewIn(PathBuf),
    /// The workspace's most recently used.
    Latest,
    /// By id, or by a prefix that only one id has.
    Resume(String),
    Fork(Fork),
    /// A new one with this header. It starts as a copy of its parent if it has a `seed_length`.
    As(Box<Header>),
}

/// A new session that starts as a copy of another, which may be running and is left alone.
#[derive(Clone, Debug)]
pub struct Fork {
    pub id: SessionId,
    /// The last event to copy, or `None` for all. What is open there is closed as after a cancel.
    pub through: Option<Seq>,
    /// The workspace, if it is not the parent's.
    pub cwd: Option<PathBuf>,
}

#[async_trait]
pub trait Sessions: Send + Sync {
    /// Events are announced in `ctx`. A resumed or forked session comes back with no turn open.
    async fn open(&self, ctx: &Context, start: Start) -> anyhow::Result<Session>;
}

impl Service for dyn Sessions {
    const NAME: &str = "sessions";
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
        Self {
            header,
            ctx: ctx.clone(),
            order: ReentrantMutex::new(()),
            history: Mutex::new(history),
            sink: Mutex::new(sink),
        }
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
        let folded = fold_record(&mut history, record, op);
        // Listeners may read the history, so its lock is released before they are called.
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

/// Makes `record` the next event, and applies that to `history`.
fn fold_record<R: Record>(
    history: &mut History,
    record: &R,
    op: Option<SurfaceOp>,
) -> Result<Arc<Event>, FoldError> {
    let mut event = Event::new(history.next_seq(), now(), record)?;
    event.surface_op = op.or(event.surface_op);
    let event = Arc::new(event);
    history.apply(&event)?;
    Ok(event)
}

fn unwritable(error: io::Error) -> Failure {
    let advice = "free some space, or point DSH_HOME at a folder you can write";
    Failure::new(FailureCode::LogWrite, format!("cannot write the session log: {error}; {advice}"))
}
