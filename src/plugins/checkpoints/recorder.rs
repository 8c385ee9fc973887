//! Takes one agent's checkpoints, and logs them.
//!
//! A step that writes lies between two snapshots. What changes outside them is somebody else's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, MutexGuard, OnceCell};

use super::Every;
use super::git::Git;
use super::logged::{self, Earlier};
use super::report::NetChanges;
use crate::core::agent::Step;
use crate::log::{AssistantMessage, Event, History, Resumed, Seq, StepId};
use crate::seams::changes::{ChangeReportUpdated, FileChange};
use crate::seams::checkpoints::{Cause, Checkpoint, Move, Moved, Timeline, TreeId};
use crate::seams::sandbox::SandboxMode;

/// For how long a snapshot that was taken ahead of a write may stand for the moment of the write.
const FRESH: Duration = Duration::from_secs(1);

pub struct CheckpointRecorder {
    pub git: Git,
    /// Held for as long as the private index is in use.
    index: Queue<Index>,
    open: Mutex<Option<OpenSpan>>,
    pub noted: Mutex<Noted>,
    pub ledger: Queue<NetChanges>,
    /// The first event that this process saw, or 0 if nothing was done before it.
    since: Seq,
    earlier: OnceCell<Earlier>,
}

#[derive(Default)]
pub struct Index {
    /// There may be something to clean up.
    made: bool,
    /// Why no more snapshots are taken unasked.
    lost: Option<String>,
    ahead: Option<(StepId, Instant, Checkpoint)>,
    /// The newest step that has begun to write.
    written: StepId,
}

/// Writing has begun, and no snapshot has been taken since it ended.
struct OpenSpan {
    from: TreeId,
    at: StepId,
    through: Seq,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrackedBy {
    Git,
    Log,
}

#[derive(Clone, Default)]
pub struct Noted {
    /// What the file tools did in this process.
    pub edits: Vec<(TrackedBy, FileChange)>,
    /// A call was allowed to write with no snapshot before it.
    pub uncovered: bool,
    /// The log's checkpoint events.
    events: Vec<Arc<Event>>,
}

impl CheckpointRecorder {
    pub fn new(git: Git) -> Self {
        let since = git.agent.session().history(|history| {
            let has_past = history.count::<Resumed>() + history.count::<AssistantMessage>() > 0;
            if has_past { history.next_seq() } else { 0 }
        });
        let (index, open, noted, ledger, earlier) = Default::default();
        Self { git, index, open, noted, ledger, since, earlier }
    }

    pub fn is_writing(&self) -> bool {
        self.open.lock().is_some()
    }

    /// Takes the snapshot that a write in this step would otherwise wait for.
    pub async fn look_ahead(&self, at: StepId) {
        let mut index = self.index.lock().await;
        if index.written != at && !self.is_writing() {
            index.ahead = self.take(&mut index).await.map(|taken| (at, Instant::now(), taken));
        }
    }

    /// Returns once a call of that step may write.
    pub async fn begin_writing(&self, Step { at, cancel, .. }: Step) -> TrackedBy {
        let session = self.git.agent.session();
        if self.extend(at) {
            return TrackedBy::Git;
        }
        let mut index = self.index.lock().await;
        // Another call of the step may have got here first.
        if self.extend(at) {
            return TrackedBy::Git;
        }
        let ahead = index.ahead.take().filter(|it| it.0 == at && it.1.elapsed() < FRESH);
        index.written = at;
        let taken = match self.end(&mut index).await.or(ahead.map(|it| it.2)) {
            Some(taken) => Some(taken),
            None => self.take(&mut index).await,
        };
        let through = session.history(History::next_seq);
        // After a cancel, nothing would end the writing until the user had had the files a while.
        let Some(taken) = taken.filter(|_| !cancel.is_cancelled()) else { return TrackedBy::Log };
        session.append(&taken);
        *self.open.lock() = Some(OpenSpan { from: taken.tree, at, through });
        TrackedBy::Git
    }

    /// Whether a write in that step belongs with those that have begun.
    fn extend(&self, at: StepId) -> bool {
        let through = self.git.agent.session().history(History::next_seq);
        let mut open = self.open.lock();
        let same = |open: &&mut OpenSpan| match self.git.config.every {
            Every::Turn => open.at.turn == at.turn,
            Every::Step | Every::Never => open.at == at,
        };
        open.as_mut().filter(same).map(|open| (open.at, open.through) = (at, through)).is_some()
    }

    /// Ends the writing that began no later than the event `seq`.
    pub async fn end_writing(&self, seq: Seq) {
        let mut index = self.index.lock().await;
        if self.open.lock().as_ref().is_some_and(|open| open.through <= seq) {
            self.end(&mut index).await;
        }
    }

    async fn end(&self, index: &mut Index) -> Option<Checkpoint> {
        // It stays open meanwhile, so that closing the session waits for this.
        let (from, through) = self.open.lock().as_ref().map(|it| (it.from.clone(), it.through))?;
        let taken = match self.git.confinement().mode {
            SandboxMode::ReadOnly => None,
            // Git fails on a file that a command is still writing.
            _ => match self.git.checkpoint().await {
                Ok(taken) => Some(taken),
                Err(_) => self.take(index).await,
            },
        };
        if let Some(Checkpoint { tree, .. }) = &taken {
            self.log(Move { from, to: tree.clone() }, Cause::Tools { through });
        }
        *self.open.lock() = None;
        taken
    }

    /// A snapshot writes to the temp folder, which a read-only agent may not.
    async fn take(&self, index: &mut Index) -> Option<Checkpoint> {
        if self.git.config.every == Every::Never {
            index.lost.get_or_insert_with(|| "`changes.every` is `never`".to_owned());
        }
        if index.lost.is_some() || self.git.confinement().mode == SandboxMode::ReadOnly {
            return None;
        }
        index.made = true;
        self.git.checkpoint().await.map_err(|error| index.lost = Some(format!("{error:#}"))).ok()
    }

    pub fn log(&self, change: Move, cause: Cause) {
        let agent = &self.git.agent;
        agent.session().append(&Moved { change, cause });
        agent.ctx().emit(&ChangeReportUpdated { agent: agent.clone() });
    }

    /// Takes note of a call that could write, and of the change that it logged, if any.
    pub fn note_call(&self, cover: TrackedBy, change: Option<FileChange>) {
        let mut noted = self.noted.lock();
        noted.uncovered |= cover == TrackedBy::Log;
        noted.edits.extend(change.map(|change| (cover, change)));
    }

    pub fn note_event(&self, event: &Arc<Event>) {
        self.noted.lock().events.push(event.clone());
    }

    pub async fn earlier(&self) -> anyhow::Result<&Earlier> {
        self.earlier.get_or_try_init(|| logged::before(self.since, self.git.agent.clone())).await
    }

    /// Waits for a snapshot that is under way.
    pub async fn timeline(&self) -> anyhow::Result<Timeline> {
        let index = self.index.lock().await;
        Ok(Timeline { lost: index.lost.clone(), ..self.logged().await? })
    }

    async fn logged(&self) -> anyhow::Result<Timeline> {
        let mut timeline = self.earlier().await?.timeline.clone();
        for event in &self.noted.lock().events {
            timeline.apply(event);
        }
        Ok(timeline)
    }

    /// Those that are logged, and what the step that is writing has done so far.
    pub async fn moves_so_far(&self) -> anyhow::Result<(Vec<Move>, Option<Move>)> {
        let mut index = self.index.lock().await;
        let from = self.open.lock().as_ref().map(|open| open.from.clone());
        let to = if from.is_some() { self.take(&mut index).await } else { None };
        if let Some(reason) = &index.lost {
            bail!("{reason}");
        }
        let moves = self.logged().await.map(|it| it.moves_from(0)).unwrap_or_default();
        index.made |= !moves.is_empty();
        Ok((moves, from.zip(to).map(|(from, to)| Move { from, to: to.tree })))
    }

    pub async fn unseen(&self, paths: &[&str]) -> anyhow::Result<Vec<String>> {
        let mut index = self.index.lock().await;
        // In a resumed session, the index has yet to hear of the files that are not in git's own.
        if !paths.is_empty() && index.written == StepId::default() {
            self.take(&mut index).await;
        }
        self.git.unseen(paths).await
    }

    /// For what the user asked for: git with the right to write, and the index to itself.
    pub async fn borrow(&self) -> (Git, MutexGuard<'_, Index>) {
        let mut index = self.index.lock().await;
        (index.made, index.ahead) = (true, None);
        (self.git.writing(), index)
    }

    pub async fn close(&self) {
        if self.is_writing() {
            self.end_writing(Seq::MAX).await;
        }
        self.git.closing.cancel();
        if std::mem::take(&mut self.index.lock().await.made) {
            self.git.leave().await;
        }
    }
}
