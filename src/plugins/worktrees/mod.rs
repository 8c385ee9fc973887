//! Tasks in worktrees: going into one, setting it up, and merging, keeping or discarding its work.

mod branch;
mod copy;
mod enter;
mod git;
mod lease;
mod merge;
mod name;
mod setup;
mod submodules;

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use self::lease::Lease;
use crate::core::agent::{Agent, AgentOptions};
use crate::core::session::{Sessions, Start};
use crate::kernel::{Context, Definition, Live, Plugin, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::task_worktrees::{
    Finish, FinishChoice, Finished, ListedWorktree, TaskWorktrees, WantedWorktree, Work,
    WorktreeEntered, WorktreeLock,
};
use crate::seams::worktrees::{Naming, TaskEnding, TaskWorktree, Worktrees};

pub static PLUGINS: &[Definition] = &[Definition::of::<WorktreesPlugin>()];

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// A command that makes a task's new worktree ready, such as `npm ci`. It runs in the sandbox.
    setup: Option<String>,
    /// How long that command may take.
    setup_timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { setup: None, setup_timeout_ms: 600_000 }
    }
}

#[derive(Clone)]
struct WorktreesPlugin {
    ctx: Context,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    policy: Arc<dyn SandboxPolicy>,
    config: Live<Config>,
    /// What the command line asked for, until the first session opens.
    wanted: Arc<Mutex<Option<WantedWorktree>>>,
    /// The worktrees that this process works in. It is locked while one is entered or left.
    leases: Arc<tokio::sync::Mutex<Vec<Arc<Lease>>>>,
}

impl Plugin for WorktreesPlugin {
    const NAME: &str = "worktrees";
    const ABOUT: &str = "Starts a task in a worktree of its own, and merges its work";
    const PROVIDES: &[&str] = &[<dyn TaskWorktrees>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<dyn SandboxPolicy>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, policy) = services;
        let this = Self {
            ctx: ctx.clone(),
            wanted: Arc::new(Mutex::new(launch.flags.worktree.clone())),
            launch,
            notices,
            policy,
            config: ctx.live(config),
            leases: Arc::default(),
        };
        Ok(ctx.provide::<dyn TaskWorktrees>(Arc::new(this))?)
    }
}

impl WorktreesPlugin {
    /// Not injected, so that turning checkpoints off troubles only those who ask for a worktree.
    fn worktrees(&self) -> anyhow::Result<Arc<dyn Worktrees>> {
        self.ctx.need()
    }

    /// Which worktree a session is to work in, if any.
    async fn naming_for(&self, agent: &Agent, start: &Start) -> anyhow::Result<Option<Naming>> {
        let from_command_line = self.wanted.lock().take();
        if let Some(WorktreeEntered { id, name, .. }) = WorktreeEntered::of(agent.session()) {
            return Ok(Some(Naming::Again { id, name }));
        }
        let wanted = match start {
            Start::New => from_command_line,
            Start::NewIn(_) => self.launch.flags.worktree.clone(),
            _ => {
                ensure!(
                    from_command_line.is_none(),
                    "that session works in the original folder; leave out `--worktree`, or start \
                    a new one"
                );
                None
            }
        };
        Ok(match wanted {
            Some(WantedWorktree::Named(name)) => Some(Naming::Given(name)),
            Some(WantedWorktree::New) => {
                Some(Naming::Suggested(name::suggest(self.launch.flags.task.as_deref())))
            }
            // A fresh start in a task stays in that task's worktree.
            None if matches!(start, Start::New) => {
                let leases = self.leases.lock().await;
                leases.iter().rfind(|lease| lease.ending().is_none()).map(|lease| {
                    let TaskWorktree { id, name, .. } = lease.worktree.clone();
                    Naming::Again { id, name }
                })
            }
            None => None,
        })
    }

    async fn in_repository(&self) -> anyhow::Result<Vec<TaskWorktree>> {
        let machine = self.ctx.get::<RemoteMachine>();
        self.worktrees()?.tasks(machine.as_ref().map_or(&self.launch.cwd, |it| &it.there)).await
    }

    /// An agent in the original that only lends its name to commands and checkpoints.
    async fn bystander(&self) -> anyhow::Result<Arc<Agent>> {
        let ctx = self.ctx.child();
        let session = ctx.need::<dyn Sessions>()?.open(&ctx, Start::New).await?;
        Ok(Arc::new(Agent::new(ctx, session)))
    }
}

#[async_trait]
impl TaskWorktrees for WorktreesPlugin {
    async fn place(
        &self,
        agent: &Arc<Agent>,
        start: &Start,
        options: &AgentOptions,
    ) -> anyhow::Result<()> {
        let Some(naming) = self.naming_for(agent, start).await? else { return Ok(()) };
        let lease = self.enter(agent, naming, options).await.context("cannot make the worktree")?;
        let TaskWorktree { id, name, paths, branch, .. } = lease.worktree.clone();
        agent.session().append(&WorktreeEntered {
            id,
            name,
            branch: branch.map(|branch| branch.name),
            folder: paths.cwd.clone(),
            project: agent.project().to_owned(),
        });
        paths.hold(agent, agent.project());
        lease.announce();
        agent.ctx().on_parallel(lease.clone(), setup::note_trust);
        agent.ctx().intercept((self.clone(), lease), setup::before_step);
        Ok(())
    }

    async fn list(&self) -> anyhow::Result<Vec<ListedWorktree>> {
        let mut listed = Vec::new();
        for worktree in self.in_repository().await? {
            listed.push(ListedWorktree {
                holds_work: self.worktrees()?.task_holds_work(&worktree.id).await.unwrap_or(true),
                is_in_use: WorktreeLock::is_held(&self.launch.home, &worktree.id),
                worktree,
            });
        }
        Ok(listed)
    }

    async fn visit(&self, name: &str) -> anyhow::Result<Arc<Agent>> {
        let name = name.strip_prefix("dsh/").unwrap_or(name);
        let found = self.in_repository().await?.into_iter().find(|it| it.name == name);
        let TaskWorktree { id, name, .. } = found.with_context(|| {
            format!("this folder has no worktree called `{name}`; `dsh worktree list` names them")
        })?;
        let agent = self.bystander().await?;
        self.enter(&agent, Naming::Again { id, name }, &self.launch.flags.agent).await?;
        Ok(agent)
    }

    async fn work(&self, agent: &Arc<Agent>) -> anyhow::Result<Work> {
        let lease = self.lease_of(agent).await?;
        let worktree = &lease.worktree;
        let found = match &worktree.branch {
            Some(branch) => self.branch_of(agent, worktree, branch)?.work().await?,
            None => self.work_in_copy(worktree).await?,
        };
        let is_shared = !lease.try_alone().await?;
        lease.share()?;
        Ok(Work {
            name: worktree.name.clone(),
            is_untouched: !self.worktrees()?.task_holds_work(&worktree.id).await?,
            is_shared,
            ..found
        })
    }

    async fn finish(&self, agent: &Arc<Agent>, finish: &Finish) -> anyhow::Result<Finished> {
        let lease = self.lease_of(agent).await?;
        let worktree = &lease.worktree;
        ensure!(
            lease.try_alone().await?,
            "another dsh works in the worktree {}; finish it there with /finish, or end that one \
            first (`dsh ps` lists them)",
            worktree.name
        );
        let finishing = async {
            match &worktree.branch {
                Some(branch) => {
                    self.branch_of(agent, worktree, branch)?.finish(finish, &lease).await
                }
                None => self.finish_copy(finish.choice, &lease).await,
            }
        };
        let mut finished = finishing.await;
        if let Ok(Finished::Done(news)) = &mut finished
            && worktree.branch.is_some()
            && finish.choice != FinishChoice::Discard
        {
            match self.worktrees()?.set_aside_untracked(&worktree.id).await {
                Ok(told) => news.extend(told.map(|sentence| format!(" {sentence}"))),
                Err(error) => {
                    lease.end_with(TaskEnding::IfUntouched);
                    *news += &format!(
                        " The worktree stays, as its ignored files cannot be saved: {error:#}"
                    );
                }
            }
        }
        if lease.ending().is_none() {
            lease.share()?;
        }
        finished
    }

    async fn hand_over(&self, agent: &Arc<Agent>, files: &[String]) -> anyhow::Result<String> {
        let lease = self.lease_of(agent).await?;
        let worktree = &lease.worktree;
        match &worktree.branch {
            Some(branch) => self.branch_of(agent, worktree, branch)?.hand_over(files).await,
            None => Ok(copy::prompt_to_resolve(worktree, files)),
        }
    }
}
