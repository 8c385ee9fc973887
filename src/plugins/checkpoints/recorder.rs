//! Takes one agent's checkpoints, and logs them.
//!
//! Calls that write do so within a span, which lies between two checkpoints. What changes outside
//! the spans is somebody else's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::client::{Client, WorkspaceClient};
use super::config::{Config, Every};
use super::logged::{self, Earlier, LoggedEdit, TrackedBy};
use super::protocol::{Begun, Ended, Operation, Workspace};
use super::turn_changes::TurnChanges;
use crate::core::agent::{Agent, Step};
use crate::kernel::Live;
use crate::log::{AssistantMessage, Event, History, Resumed, Seq, StepId};
use crate::seams::changes::ChangeReportUpdated;
use crate::seams::checkpoints::{
    Cause, Checkpoint, CheckpointMissed, Move, Moved, Timeline, TreeId,
};
use crate::seams::launch::Notices;
use crate::seams::sandbox::SandboxPolicy;

pub struct Recorder {
    pub agent: Arc<Agent>,
    client: Client,
    pub config: Live<Config>,
    /// Held while a span begins or ends, or has a file added.
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<OpenSpan>>,
    /// How many calls that may write are running.
    pub running: AtomicUsize,
    has_warmed_up: AtomicBool,
    /// What the file tools did in this process.
    pub edits: Mutex<Vec<LoggedEdit>>,
    pub turn_changes: TurnChanges,
    /// The checkpoint events that this process logged.
    events: Mutex<Vec<Arc<Event>>>,
    /// The first event that this process saw, or 0 if nothing was done before it.
    since: Seq,
    earlier: OnceCell<Earlier>,
}

#[derive(Clone)]
struct OpenSpan {
    number: i64,
    from: TreeId,
    at: StepId,
    /// The event by which its last call had begun.
    through: Seq,
}

impl Recorder {
    pub fn new(agent: Arc<Agent>, client: Client, config: Live<Config>) -> Self {
        let since = agent.session().history(|history| {
            let has_past = history.count::<Resumed>() + history.count::<AssistantMessage>() > 0;
            if has_past { history.next_seq() } else { 0 }
        });
        Self {
            agent,
            client,
            config,
            turn: tokio::sync::Mutex::default(),
            open: Mutex::default(),
            running: AtomicUsize::new(0),
            has_warmed_up: AtomicBool::new(false),
            edits: Mutex::default(),
            turn_changes: TurnChanges::default(),
            events: Mutex::default(),
            since,
            earlier: OnceCell::new(),
        }
    }

    pub fn store(&self) -> WorkspaceClient {
        self.store_of(self.agent.cwd())
    }

    pub fn store_of(&self, folder: &Path) -> WorkspaceClient {
        let config = self.config.get();
        let policy = self.agent.ctx().get::<dyn SandboxPolicy>();
        let workspace = Workspace {
            folder: folder.to_owned(),
            added: policy.map(|policy| policy.added(&self.agent)).unwrap_or_default(),
            session: self.agent.session().id().clone(),
            limits: config.limits(),
            custom_folder: config.folder.clone(),
            not_rebuildable: Vec::new(),
        };
        WorkspaceClient { client: self.client.clone(), workspace }
    }

    pub fn every(&self) -> Every {
        self.config.get().every
    }

    pub fn is_writing(&self) -> bool {
        self.open.lock().is_some()
    }

    /// The first checkpoint has the most to read, so that is done before any call waits for it.
    pub async fn warm_up(&self) {
        if self.every() != Every::Never && !self.has_warmed_up.swap(true, Ordering::Relaxed) {
            // A checkpoint that matters would meet the same trouble, and tell of it.
            let _ = self.store().ask::<TreeId>(Operation::WarmUp).await;
        }
    }

    /// Returns once a call of that step may write.
    pub async fn begin_writing(&self, Step { at, cancel, .. }: Step) -> TrackedBy {
        if self.every() == Every::Never {
            return TrackedBy::Log;
        }
        self.has_warmed_up.store(true, Ordering::Relaxed);
        let _turn = self.turn.lock().await;
        let session = self.agent.session();
        let through = session.history(History::next_seq);
        if let Some(open) = self.open.lock().as_mut()
            && (open.at == at || (self.every() == Every::Turn && open.at.turn == at.turn))
        {
            open.at = at;
            open.through = through;
            return TrackedBy::Checkpoints;
        }
        let taken = self.end().await;
        let Begun { checkpoint, span, missed } =
            match self.store().ask(Operation::Begin(taken)).await {
                Ok(begun) => begun,
                Err(error) => {
                    self.tell(format!(
                        "no checkpoint was taken, so a rewind will not undo this step: {error:#}"
                    ));
                    session.append(&CheckpointMissed { reason: format!("{error:#}") });
                    return TrackedBy::Log;
                }
            };
        for sentence in missed {
            self.tell(sentence);
        }
        let through = session.history(History::next_seq);
        session.append(&checkpoint);
        *self.open.lock() = Some(OpenSpan { number: span, from: checkpoint.tree, at, through });
        // After a cancel, nothing else would end it until the user had had the files a while.
        if cancel.is_cancelled() {
            self.end().await;
        }
        TrackedBy::Checkpoints
    }

    /// Adds a file to the span, in case the checkpoints do not cover it.
    pub async fn save(&self, path: PathBuf) -> anyhow::Result<()> {
        let _turn = self.turn.lock().await;
        let Some(OpenSpan { number, from, .. }) = self.open.lock().clone() else { return Ok(()) };
        let from = self.store().ask(Operation::Save { span: number, from, path }).await?;
        if let Some(open) = self.open.lock().as_mut() {
            open.from = from;
        }
        Ok(())
    }

    /// Ends the writing that began no later than the event `seq`.
    pub async fn end_writing(&self, seq: Seq) {
        let _turn = self.turn.lock().await;
        if self.open.lock().as_ref().is_some_and(|open| open.through <= seq) {
            self.end().await;
        }
    }

    /// Returns the files as they are now, if it took a checkpoint.
    async fn end(&self) -> Option<Checkpoint> {
        // It stays open meanwhile, so that closing the session waits for this.
        let OpenSpan { number, from, through, at } = self.open.lock().clone()?;
        let taken = match self.store().ask(Operation::End { span: Some(number), from }).await {
            Ok(Ended { change, checkpoint, missed }) => {
                for sentence in missed {
                    self.tell(sentence);
                }
                let cause = Cause::Tools { through };
                self.agent.session().append(&Moved { change: change.clone(), cause });
                self.log_files(at.turn, change).await;
                Some(checkpoint)
            }
            Err(error) => {
                self.tell(format!("no checkpoint was taken after a step, so only an exact rewind undoes it: {error:#}"));
                None
            }
        };
        *self.open.lock() = None;
        self.announce_change();
        taken
    }

    async fn log_files(&self, turn: u32, change: Move) {
        match self.turn_changes.list(&self.store(), turn, change).await {
            Ok(Some(changed)) => self.agent.session().append(&changed),
            Ok(None) => {}
            Err(error) => {
                self.tell(format!("cannot list the files that a step changed: {error:#}"))
            }
        }
    }

    pub fn announce_change(&self) {
        self.agent.ctx().emit(&ChangeReportUpdated { agent: self.agent.clone() });
    }

    fn tell(&self, text: String) {
        if let Some(notices) = self.agent.ctx().get::<Notices>() {
            notices.post(text);
        }
    }

    pub fn note_event(&self, event: &Arc<Event>) {
        self.events.lock().push(event.clone());
    }

    pub async fn earlier(&self) -> anyhow::Result<&Earlier> {
        self.earlier.get_or_try_init(|| logged::before(self.since, self.agent.clone())).await
    }

    /// Waits for a checkpoint that is under way.
    pub async fn timeline(&self) -> anyhow::Result<Timeline> {
        let _turn = self.turn.lock().await;
        self.logged().await
    }

    async fn logged(&self) -> anyhow::Result<Timeline> {
        let mut timeline = self.earlier().await?.timeline.clone();
        for event in self.events.lock().iter() {
            timeline.apply(event);
        }
        if self.every() == Every::Never {
            timeline.unavailable = Some("`changes.every` is `never`".to_owned());
        }
        Ok(timeline)
    }

    /// The timeline, and what the span that is open has changed so far.
    pub async fn so_far(&self) -> anyhow::Result<(Timeline, Option<Move>)> {
        let _turn = self.turn.lock().await;
        let timeline = self.logged().await?;
        let Some(OpenSpan { from, .. }) = self.open.lock().clone() else {
            return Ok((timeline, None));
        };
        let Ended { change, .. } = self.store().ask(Operation::End { span: None, from }).await?;
        Ok((timeline, Some(change)))
    }
}
