//! A live session, and where sessions are stored.

mod masking;
mod store;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard, ReentrantMutex};
use serde::Serialize;

pub use self::store::*;
use crate::kernel::{self, Context, Emit, Service};
use crate::log::{
    EndReason, Event, Failure, FailureCode, FoldError, Header, History, Millis, Record, Repair,
    Seq, SessionId, SurfaceOp, repairs,
};
use crate::support::on_drop::OnDrop;
use crate::support::secrets::Redactor;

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
    /// By its whole id, so that a script cannot reach `job-10` by `job-1`.
    ResumeExactly(SessionId),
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

/// An event has been logged. Listeners hear a session's events in order, and may use the session
/// and its agent.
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
    /// Nothing slow happens under this lock, so the screen may take it.
    log: Mutex<Log>,
    sink: Mutex<Box<dyn Sink>>,
    /// Held by the thread that is telling listeners. It is true while that thread is in one.
    announcing: ReentrantMutex<Cell<bool>>,
}

struct Log {
    history: History,
    /// Events that are in the history and have yet to reach the sink.
    unwritten: Vec<Arc<Event>>,
    /// Events that are in the history and have yet to reach the listeners.
    unannounced: VecDeque<Arc<Event>>,
    /// Why a record was refused, until a checkpoint has reported it.
    refusal: Option<Failure>,
}

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

impl Session {
    pub fn new(ctx: &Context, Reopened { header, history, sink }: Reopened) -> Self {
        let log =
            Log { history, unwritten: Vec::new(), unannounced: VecDeque::new(), refusal: None };
        Self {
            header,
            ctx: ctx.clone(),
            log: Mutex::new(log),
            sink: Mutex::new(sink),
            announcing: ReentrantMutex::default(),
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
        read(&self.log.lock().history)
    }

    /// The newest record of a type: the way to read state such as the sandbox mode.
    pub fn latest<R: Record>(&self) -> Option<R> {
        self.history(History::latest)
    }

    /// A text as it would be logged, for comparing it with one that was.
    pub fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.ctx.get::<Redactor>().map_or(text.into(), |redactor| redactor.mask(text))
    }

    /// Cannot fail: trouble with the record or the disk shows at the next [`Self::checkpoint`].
    pub fn append<R: Record>(&self, record: &R) {
        self.stage(record);
        self.publish();
    }

    /// Appends a record that takes the place of an earlier message.
    pub fn append_with<R: Record>(&self, record: &R, op: SurfaceOp) {
        self.fold(R::TYPE, Event::new(0, now(), record), Some(op));
        self.publish();
    }

    /// The first half of [`Self::append`], for a caller that holds a lock. The record takes its
    /// place in the history, but nothing is written or announced until [`Self::publish`].
    pub(super) fn stage<R: Record>(&self, record: &R) {
        self.fold(R::TYPE, Event::new(0, now(), record), None);
    }

    /// Numbers the event and applies it to the history.
    fn fold(&self, kind: &str, event: serde_json::Result<Event>, op: Option<SurfaceOp>) {
        let event = event.and_then(|mut event| {
            if let Some(redactor) = self.ctx.get::<Redactor>() {
                masking::mask(&redactor, &mut event)?;
            }
            Ok(event)
        });
        let mut log = self.log.lock();
        let folded = event.map_err(FoldError::from).and_then(|mut event| {
            event.seq = log.history.next_seq();
            event.surface_op = op.or(event.surface_op);
            let event = Arc::new(event);
            log.history.apply(&event)?;
            Ok(event)
        });
        match folded {
            Ok(event) => {
                log.unwritten.push(event.clone());
                log.unannounced.push_back(event);
            }
            // A line that cannot be folded would make the whole log unreadable, so it is left out.
            Err(error) => {
                let message = format!("a plugin's `{kind}` event was not logged: {error}");
                log.refusal.get_or_insert(Failure::new(FailureCode::Plugin, message));
            }
        }
    }

    /// Writes the staged events, and then tells the listeners of them.
    pub(super) fn publish(&self) {
        let announcing = self.announcing.lock();
        // What a listener appends is told once every listener has heard the event before it.
        if announcing.replace(true) {
            return;
        }
        let _done = OnDrop(|| announcing.set(false));
        while let Some(event) = self.next_to_announce() {
            drop(self.sink_with_all_events());
            self.ctx.emit(&Logged { session: self.id().clone(), event });
        }
    }

    fn next_to_announce(&self) -> Option<Arc<Event>> {
        self.log.lock().unannounced.pop_front()
    }

    fn sink_with_all_events(&self) -> MutexGuard<'_, Box<dyn Sink>> {
        let mut sink = self.sink.lock();
        let unwritten = std::mem::take(&mut self.log.lock().unwritten);
        for event in unwritten {
            sink.append(&event);
        }
        sink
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
        self.sink_with_all_events().flush().map_err(unwritable)?;
        match self.log.lock().refusal.take() {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }

    pub async fn sync(&self) -> Result<(), Failure> {
        self.checkpoint()?;
        let syncing = self.sink.lock().sync();
        syncing.await.map_err(unwritable)
    }
}

fn unwritable(error: io::Error) -> Failure {
    let advice = match error.kind() {
        io::ErrorKind::ResourceBusy => "end the query, and send the message again",
        _ => "free some space, or point DSH_HOME at a folder you can write",
    };
    Failure::new(FailureCode::LogWrite, format!("cannot write the session log: {error}; {advice}"))
}
