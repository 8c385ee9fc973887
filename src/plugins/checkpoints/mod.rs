//! Checkpoints as git trees: what a session changed, the way back, and scratch copies.

mod git;
mod listing;
mod logged;
mod recorder;
mod report;
mod restore;
mod worktree;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::git::Git;
use self::recorder::{CheckpointRecorder, TrackedBy};
use crate::core::agent::{Agent, Created, Prepare, Step, Streamed, TurnStopping};
use crate::core::llm::Chunk;
use crate::core::session::Logged;
use crate::kernel::{Context, Definition, Live, Next, Plugin, Service};
use crate::log::{Message, Seq, SessionId, StepEnd, StepId, StepStart, TurnEnd};
use crate::seams::changes::{ChangeReport, ChangeReportUpdated, Changes};
use crate::seams::checkpoints::{
    Cause, Checkpoint, Checkpoints, Goal, Move, Moved, RestorePlan, Timeline,
};
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::subprocess::Subprocess;
use crate::seams::tools::{Execute, Outcome};
use crate::seams::worktrees::{Worktree, Worktrees};
use crate::support::task;

pub const PLUGINS: &[Definition] = &[Definition::of::<GitChanges>()];

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// What lies between two checkpoints, if it writes: a step, a turn, or never anything.
    every: Every,
    /// Where checkpoints and worktrees go, if not in $TMPDIR. The sandbox must allow writes there.
    folder: Option<String>,
    /// For how many days checkpoints are kept.
    keep_days: u32,
    /// Files and folders that git ignores and a worktree needs, such as .env or node_modules.
    copy_ignored: Vec<String>,
    /// A larger file is listed when it changes. It has no diff, and is never rewound.
    max_file_bytes: u64,
    /// With more untracked or changed files than this, there are no checkpoints.
    max_files: u32,
    /// The same if together they have more bytes than this.
    max_bytes: u64,
    /// The same if a snapshot takes longer than this.
    timeout_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Every {
    Step,
    Turn,
    Never,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            every: Every::Step,
            folder: None,
            keep_days: 14,
            copy_ignored: Vec::new(),
            max_file_bytes: 2 << 20,
            max_files: 10_000,
            max_bytes: 128 << 20,
            timeout_ms: 20_000,
        }
    }
}

struct GitChanges {
    subprocess: Arc<dyn Subprocess>,
    policy: Arc<dyn SandboxPolicy>,
    config: Live<Config>,
    recorders: Arc<Mutex<HashMap<SessionId, Arc<CheckpointRecorder>>>>,
}

impl Plugin for GitChanges {
    const NAME: &str = "changes-git";
    const ABOUT: &str = "Takes checkpoints with git, and finds what a session changed";
    const PROVIDES: &[&str] =
        &[<dyn Changes>::NAME, <dyn Checkpoints>::NAME, <dyn Worktrees>::NAME];
    type Inject = (Arc<dyn Subprocess>, Arc<dyn SandboxPolicy>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let ((subprocess, policy), config) = (services, ctx.live(config));
        let this = Arc::new(Self { subprocess, policy, config, recorders: Arc::default() });
        let recorders = this.recorders.clone();
        ctx.defer(async move {
            let recorders = std::mem::take(&mut *recorders.lock());
            join_all(recorders.values().map(|recorder| recorder.close())).await;
        });
        ctx.provide::<dyn Changes>(this.clone())?;
        ctx.provide::<dyn Checkpoints>(this.clone())?;
        ctx.provide::<dyn Worktrees>(this.clone())?;
        ctx.on_parallel(this.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            this.recorder(&created.agent);
            Ok(())
        });
        ctx.on_parallel(this.clone(), Self::prepare);
        ctx.intercept(this.clone(), Self::execute);
        ctx.on_serial(this.clone(), Self::stopping);
        let listeners_in_scope = this.clone();
        ctx.on(move |streamed: &Streamed| listeners_in_scope.streamed(streamed));
        ctx.on(move |logged: &Logged| this.logged(logged));
        Ok(())
    }
}

/// The agent whose checkpoints cover this one's writes: a subagent in its parent's folder has none.
fn keeper(agent: &Arc<Agent>) -> &Arc<Agent> {
    agent.lineage().take_while(|above| above.cwd() == agent.cwd()).last().unwrap_or(agent)
}

// All work with git is a task of its own, so that a caller who gives up leaves none half done.
impl GitChanges {
    /// The first snapshot has the most to read, so it is taken while the request is on its way.
    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        if prepare.0.at.step == 1 {
            // For no step in particular: the user may edit while the model thinks.
            self.look_ahead(&prepare.0.agent, StepId { step: 0, ..prepare.0.at });
        }
        Ok(())
    }

    /// The snapshot before a write is taken while the model spells out the call.
    fn streamed(&self, Streamed { step, chunk }: &Streamed) {
        if matches!(chunk, Chunk::ToolCallDelta { index: 0, call } if !call.name.is_empty()) {
            self.look_ahead(&step.agent, step.at);
        }
    }

    fn look_ahead(&self, agent: &Arc<Agent>, at: StepId) {
        let recorder = self.recorder(agent);
        if recorder.git.config.every == Every::Step && agent.parent().is_none() {
            task::spawn(async move { recorder.look_ahead(at).await });
        }
    }

    async fn execute(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        if !call.access.writes() || self.policy.confinement_of(&call).mode == SandboxMode::ReadOnly
        {
            return next.run(event).await;
        }
        let agent = keeper(call.agent());
        let at = agent.session().latest().map_or(call.step.at, |StepStart(at)| at);
        let step = Step { at, ..call.step.clone() };
        let recorder = self.recorder(agent);
        let ready = task::spawn({
            let recorder = recorder.clone();
            async move { recorder.begin_writing(step).await }
        });
        let cover = call.step.unless_cancelled(ready).await?.unwrap_or(TrackedBy::Log);
        let outcome = next.run(event).await;
        let change = outcome.as_ref().ok().and_then(|it| logged::change(&it.card, agent.cwd()));
        recorder.note_call(cover, change);
        agent.ctx().emit(&ChangeReportUpdated { agent: agent.clone() });
        outcome
    }

    /// A turn that completes has its checkpoints logged before its end.
    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let (agent, keeper) = (&stopping.0.agent, keeper(&stopping.0.agent));
        let is_last = Arc::ptr_eq(agent, keeper) || keeper.is_idle();
        let recorder =
            Some(self.recorder(keeper)).filter(|recorder| is_last && recorder.is_writing())?;
        let ending = task::spawn(async move { recorder.end_writing(Seq::MAX).await });
        stopping.0.cancel.run_until_cancelled(ending).await;
        None
    }

    /// The snapshot after a write is taken while the next request is on its way.
    fn logged(&self, Logged { session, event }: &Logged) {
        let Some(recorder) = self.recorders.lock().get(session).cloned() else { return };
        if event.is::<Checkpoint>() || event.is::<Moved>() {
            recorder.note_event(event);
        } else if event.is::<TurnEnd>()
            || event.is::<StepEnd>() && recorder.git.config.every == Every::Step
        {
            let seq = event.seq;
            task::spawn(async move { recorder.end_writing(seq).await });
        }
    }

    fn git(&self, agent: &Arc<Agent>) -> Git {
        Git {
            subprocess: self.subprocess.clone(),
            policy: self.policy.clone(),
            agent: agent.clone(),
            least: SandboxMode::ReadOnly,
            cwd: agent.cwd().to_owned(),
            config: self.config.get(),
            id: Uuid::new_v4(),
            closing: CancellationToken::new(),
        }
    }

    fn recorder(&self, agent: &Arc<Agent>) -> Arc<CheckpointRecorder> {
        let id = agent.session().id();
        let start = || {
            let recorder = Arc::new(CheckpointRecorder::new(self.git(agent)));
            let (recorders, id, closed) = (self.recorders.clone(), id.clone(), recorder.clone());
            agent.ctx().defer(async move {
                closed.close().await;
                recorders.lock().remove(&id);
            });
            recorder
        };
        self.recorders.lock().entry(id.clone()).or_insert_with(start).clone()
    }
}

#[async_trait]
impl Changes for GitChanges {
    async fn report(&self, agent: &Arc<Agent>) -> anyhow::Result<ChangeReport> {
        let recorder = self.recorder(agent);
        Ok(task::spawn(async move { recorder.report().await }).await?)
    }
}

#[async_trait]
impl Checkpoints for GitChanges {
    async fn timeline(&self, agent: &Arc<Agent>) -> anyhow::Result<Timeline> {
        let (recorder, idle) = (self.recorder(agent), agent.is_idle());
        let reading = async move {
            if idle && recorder.is_writing() {
                recorder.end_writing(Seq::MAX).await;
            }
            recorder.timeline().await
        };
        task::spawn(reading).await?
    }

    async fn plan(&self, agent: &Arc<Agent>, goal: Goal) -> anyhow::Result<RestorePlan> {
        let recorder = self.recorder(agent);
        task::spawn(async move { recorder.plan(goal).await }).await?
    }

    async fn restore(
        &self,
        agent: &Arc<Agent>,
        change: Move,
        cause: Option<Cause>,
    ) -> anyhow::Result<()> {
        let recorder = self.recorder(agent);
        task::spawn(async move { recorder.restore(change, cause).await }).await?
    }
}

#[async_trait]
impl Worktrees for GitChanges {
    async fn create(
        &self,
        maker: &Arc<Agent>,
        folder: &Path,
        state: Option<Checkpoint>,
    ) -> anyhow::Result<Arc<dyn Worktree>> {
        worktree::create(self.git(maker).writing().at(folder.to_owned()), state).await
    }
}
