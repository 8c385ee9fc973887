//! Checkpoints: what a session changed, the way back, and copies to work in.
//!
//! [`store`] is the far side of the [`protocol`], and all the rest is this side.

mod client;
mod config;
mod logged;
mod protocol;
mod recorder;
mod report;
mod retention;
mod review;
mod store;
mod turn_changes;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;

use self::client::{Client, WorkspaceClient};
use self::config::{Config, Every};
use self::logged::{LoggedEdit, TrackedBy};
use self::protocol::{NewWorktree, Operation, Planned, Task, TaskOperation, Workspace};
use self::recorder::Recorder;
pub use self::store::{SERVER, task_around};
use self::worktree::StoredWorktree;
use crate::core::agent::{Agent, Created, PerAgent, Prepare, Step, TurnStopping};
use crate::core::session::Logged;
use crate::kernel::{Context, Definition, Live, Next, Plugin, Service};
use crate::log::{Activity, History, Message, Seq, SessionId, StepEnd, StepStart, TurnEnd};
use crate::seams::approval::ApprovalWait;
use crate::seams::changes::Changes;
use crate::seams::checkpoints::{
    Checkpoint, CheckpointMissed, Checkpoints, Goal, Move, Moved, RestorePlan, StoreWorker,
    Timeline,
};
use crate::seams::fs::{Fs, Saving};
use crate::seams::launch::{Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::questions::{AskUser, Reply};
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::tools::{Execute, Outcome};
use crate::seams::worktrees::{Naming, Refs, TaskEnding, TaskWorktree, Worktree, Worktrees};
use crate::support::on_drop::OnDrop;
use crate::support::task;

pub static PLUGINS: &[Definition] = &[Definition::of::<CheckpointsPlugin>()];

/// The first request gets the machine to itself for this long.
const HEAD_START: Duration = Duration::from_millis(200);

struct CheckpointsPlugin {
    client: Client,
    policy: Arc<dyn SandboxPolicy>,
    notices: Arc<Notices>,
    config: Live<Config>,
    recorders: PerAgent<Arc<Recorder>>,
}

impl Plugin for CheckpointsPlugin {
    const NAME: &str = "changes-git";
    const ABOUT: &str = "Takes checkpoints, restores them, and makes worktrees";
    const PROVIDES: &[&str] =
        &[<dyn Changes>::NAME, <dyn Checkpoints>::NAME, <dyn Worktrees>::NAME];
    type Inject = (Arc<dyn StoreWorker>, Arc<dyn SandboxPolicy>, Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (worker, policy, launch, notices) = services;
        let is_remote = ctx.get::<RemoteMachine>().is_some();
        let home = if is_remote { "~/.dsh".into() } else { launch.home.clone() };
        let this = Arc::new(Self {
            client: Client { worker, home },
            policy,
            notices,
            config: ctx.live(config),
            recorders: PerAgent::new(ctx),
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
        ctx.on_parallel(this.clone(), Self::saving);
        ctx.on_parallel(this.clone(), Self::pause_for_approval);
        ctx.on_serial(this.clone(), Self::pause_for_question);
        ctx.on_serial(this.clone(), Self::stopping);
        ctx.on_parallel(this.clone(), Self::forget);
        ctx.on_parallel(this.clone(), Self::sweep);
        ctx.on(move |logged: &Logged| this.logged(logged));
        Ok(())
    }
}

/// The agent whose checkpoints cover this one's writes: a subagent in its parent's folder has none.
fn keeper(agent: &Arc<Agent>) -> &Arc<Agent> {
    agent.lineage().take_while(|above| above.cwd() == agent.cwd()).last().unwrap_or(agent)
}

// Each span begins and ends on a task of its own, so that a caller who gives up leaves none half done.
impl CheckpointsPlugin {
    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let agent = &prepare.0.agent;
        if prepare.0.at.step == 1 && self.policy.mode(agent) != SandboxMode::ReadOnly {
            let recorder = self.recorder(keeper(agent));
            agent.ctx().spawn(async move {
                tokio::time::sleep(HEAD_START).await;
                recorder.warm_up().await;
            });
        }
        Ok(())
    }

    async fn execute(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        if !call.access.writes() || self.policy.confinement_of(&call).mode == SandboxMode::ReadOnly
        {
            return next.run(event).await;
        }
        let recorder = self.recorder(keeper(call.agent()));
        let ready = begin_writing(&recorder, &call.step);
        let tracker = call.step.unless_cancelled(ready).await?.unwrap_or(TrackedBy::Log);
        recorder.running.fetch_add(1, Ordering::Relaxed);
        let _ended = OnDrop(|| _ = recorder.running.fetch_sub(1, Ordering::Relaxed));
        let mut outcome = next.run(event).await;
        if let Ok(output) = &mut outcome {
            let is_listed_after_step =
                tracker == TrackedBy::Checkpoints && recorder.every() == Every::Step;
            if let Some(change) = logged::change(&output.card, recorder.agent.cwd()) {
                // A subagent's cards are not in its keeper's log.
                if Arc::ptr_eq(call.agent(), &recorder.agent) {
                    recorder.turn_changes.note_shown(change.path.clone());
                }
                let seq = recorder.agent.session().history(History::next_seq);
                recorder.edits.lock().push(LoggedEdit { seq, tracker, change });
            } else if is_listed_after_step {
                output.card.activity = Some(Activity::Write);
            }
        }
        recorder.announce_change();
        outcome
    }

    async fn saving(self: Arc<Self>, saving: Arc<Saving>) -> anyhow::Result<()> {
        self.recorder(keeper(&saving.agent)).save(saving.path.clone()).await
    }

    /// What changes while the user is asked something is the user's doing.
    async fn pause_for_approval(self: Arc<Self>, wait: Arc<ApprovalWait>) -> anyhow::Result<()> {
        let step = &wait.step;
        let recorder = self.recorder(keeper(&step.agent));
        if !wait.is_over {
            end_writing(&recorder, step).await;
        } else if recorder.running.load(Ordering::Relaxed) > 0 {
            // A command that asked for a host goes on, as does any that ran beside the question.
            step.cancel.run_until_cancelled(begin_writing(&recorder, step)).await;
        }
        Ok(())
    }

    async fn pause_for_question(self: Arc<Self>, asked: Arc<AskUser>) -> Option<Reply> {
        let recorder = self.recorder(keeper(&asked.step.agent));
        // A call that asks in the middle of its work, as an MCP tool may, goes on writing afterwards.
        if recorder.running.load(Ordering::Relaxed) == 0 {
            end_writing(&recorder, &asked.step).await;
        }
        None
    }

    /// A turn that completes has its checkpoints logged before its end.
    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let step = &stopping.0;
        let keeper = keeper(&step.agent);
        if Arc::ptr_eq(&step.agent, keeper) || keeper.is_idle() {
            end_writing(&self.recorder(keeper), step).await;
        }
        None
    }

    /// The checkpoint after a write is taken while the next request is on its way.
    fn logged(&self, Logged { session, event }: &Logged) {
        let Some(recorder) = self.recorders.get(session) else { return };
        let ends_step = event.is::<StepEnd>() && recorder.every() == Every::Step;
        if event.is::<Checkpoint>() || event.is::<CheckpointMissed>() {
            recorder.note_event(event);
        } else if event.is::<Moved>() {
            recorder.note_event(event);
            recorder.announce_change();
        } else if (ends_step || event.is::<TurnEnd>()) && recorder.is_writing() {
            let seq = event.seq;
            task::spawn(async move { recorder.end_writing(seq).await });
        }
    }

    fn files_for_task(&self, hidden: Vec<PathBuf>) -> NewWorktree {
        let copy_ignored = self.config.get().copy_ignored.clone();
        NewWorktree { state: None, refs: Refs::Shared, copy_ignored, hidden }
    }

    fn recorder(&self, agent: &Arc<Agent>) -> Arc<Recorder> {
        let recorder = self.recorders.get_or_insert_with(agent, |ctx| {
            let recorder =
                Arc::new(Recorder::new(agent.clone(), self.client.clone(), self.config.clone()));
            let closing = recorder.clone();
            ctx.defer(async move {
                if closing.is_writing() {
                    closing.end_writing(Seq::MAX).await;
                }
            });
            recorder
        });
        Arc::clone(&recorder)
    }
}

/// `step` may be a subagent's, and the span belongs to the step that its keeper is in.
fn begin_writing(recorder: &Arc<Recorder>, step: &Step) -> task::Task<TrackedBy> {
    let at = recorder.agent.session().latest().map_or(step.at, |StepStart(at)| at);
    let step = Step { at, ..step.clone() };
    let recorder = recorder.clone();
    task::spawn(async move { recorder.begin_writing(step).await })
}

async fn end_writing(recorder: &Arc<Recorder>, step: &Step) {
    if recorder.is_writing() {
        let recorder = recorder.clone();
        let ending = task::spawn(async move { recorder.end_writing(Seq::MAX).await });
        step.cancel.run_until_cancelled(ending).await;
    }
}

#[async_trait]
impl Checkpoints for CheckpointsPlugin {
    async fn timeline(&self, agent: &Arc<Agent>) -> anyhow::Result<Timeline> {
        let recorder = self.recorder(agent);
        let reading = async move {
            if recorder.agent.is_idle() {
                recorder.end_writing(Seq::MAX).await;
            }
            recorder.timeline().await
        };
        task::spawn(reading).await?
    }

    async fn plan(&self, agent: &Arc<Agent>, goal: Goal) -> anyhow::Result<RestorePlan> {
        let store = self.recorder(agent).store();
        let Planned { careful, thorough, kept, repositories, thorough_repositories, caveats } =
            store.ask(Operation::Plan(goal)).await?;
        let thorough = thorough.map(|listed| store.outcome(listed));
        Ok(RestorePlan {
            careful: store.outcome(careful),
            thorough,
            kept,
            repositories,
            thorough_repositories,
            caveats,
        })
    }

    async fn restore(&self, agent: &Arc<Agent>, change: Move) -> anyhow::Result<Move> {
        if change.is_empty() {
            return Ok(change);
        }
        self.recorder(agent).store().restore(change).await
    }
}

#[async_trait]
impl Worktrees for CheckpointsPlugin {
    async fn create(
        &self,
        maker: &Arc<Agent>,
        folder: &Path,
        state: Option<Checkpoint>,
        refs: Refs,
    ) -> anyhow::Result<Arc<dyn Worktree>> {
        let mut within = self.policy.confinement(maker);
        within.workspace = folder.to_owned();
        let mut restricted = Vec::new();
        if let Some(fs) = maker.ctx().get::<dyn Fs>() {
            restricted = fs.restricted(&within).await?;
        }
        let hidden = restricted.into_iter().filter(|it| it.is_hidden).map(|it| it.path).collect();
        let copy_ignored = self.config.get().copy_ignored.clone();
        let store = self.recorder(maker).store_of(folder);
        let (name, place) = store
            .ask(Operation::CreateWorktree(NewWorktree { state, refs, copy_ignored, hidden }))
            .await?;
        Ok(Arc::new(StoredWorktree::new(name, place, store)))
    }

    async fn reopen(&self, agent: &Arc<Agent>, name: &str) -> anyhow::Result<Arc<dyn Worktree>> {
        let store = self.recorder(agent).store();
        let place = store.ask(Operation::FindWorktree(name.to_owned())).await?;
        Ok(Arc::new(StoredWorktree::new(name.to_owned(), place, store)))
    }

    async fn tasks(&self, folder: &Path) -> anyhow::Result<Vec<TaskWorktree>> {
        self.client.ask(Task::ListTasks(folder.to_owned())).await
    }

    async fn create_task(
        &self,
        folder: &Path,
        naming: Naming,
        hidden: Vec<PathBuf>,
    ) -> anyhow::Result<TaskWorktree> {
        let config = self.config.get();
        let workspace = Workspace {
            folder: folder.to_owned(),
            added: Vec::new(),
            // What is stored for a worktree stays under its own id, and not for any session.
            session: SessionId(String::new()),
            limits: config.limits(),
            custom_folder: config.folder.clone(),
            not_rebuildable: Vec::new(),
        };
        let store = WorkspaceClient { client: self.client.clone(), workspace };
        store.ask(Operation::CreateTask(naming, self.files_for_task(hidden))).await
    }

    async fn furnish_task(&self, id: &str, hidden: Vec<PathBuf>) -> anyhow::Result<()> {
        self.client.on_task(id, TaskOperation::Furnish(self.files_for_task(hidden))).await
    }

    async fn mark_set_up(&self, id: &str) -> anyhow::Result<()> {
        self.client.on_task(id, TaskOperation::MarkSetUp).await
    }

    async fn task_holds_work(&self, id: &str) -> anyhow::Result<bool> {
        self.client.on_task(id, TaskOperation::HoldsWork).await
    }

    async fn count_as_untouched(&self, id: &str) -> anyhow::Result<()> {
        self.client.on_task(id, TaskOperation::CountAsUntouched).await
    }

    async fn set_aside_untracked(&self, id: &str) -> anyhow::Result<Option<String>> {
        self.client.on_task(id, TaskOperation::SetAside).await
    }

    async fn end_task(&self, id: &str, ending: TaskEnding) -> anyhow::Result<bool> {
        self.client.on_task(id, TaskOperation::End(ending)).await
    }
}
