//! This process's hold on a worktree, and what becomes of the worktree when that ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Context as _;
use parking_lot::Mutex;

use super::WorktreesPlugin;
use crate::core::agent::Agent;
use crate::seams::task_worktrees::WorktreeLock;
use crate::seams::worktrees::{Stage, TaskEnding, TaskWorktree};
use crate::support::task;

pub struct Lease {
    pub worktree: TaskWorktree,
    lock: WorktreeLock,
    /// How many open agents work in it.
    agents: AtomicUsize,
    /// Set once the task has been finished.
    ending: Mutex<Option<TaskEnding>>,
    pub needs_setup: AtomicBool,
    /// The project's settings were not yet trusted when it was made, and may name files for it.
    pub has_new_trust: AtomicBool,
    /// Whether the user is to be told where work was left.
    is_announced: AtomicBool,
}

impl Lease {
    pub fn new(worktree: TaskWorktree, lock: WorktreeLock) -> Self {
        Self {
            needs_setup: (worktree.stage != Stage::SetUp).into(),
            has_new_trust: AtomicBool::new(false),
            worktree,
            lock,
            agents: AtomicUsize::new(0),
            ending: Mutex::default(),
            is_announced: AtomicBool::new(false),
        }
    }

    pub fn ending(&self) -> Option<TaskEnding> {
        *self.ending.lock()
    }

    pub fn end_with(&self, ending: TaskEnding) {
        *self.ending.lock() = Some(ending);
    }

    pub fn announce(&self) {
        self.is_announced.store(true, Ordering::Relaxed);
    }

    /// Keeps other processes out until [`Self::share`], unless one is in the worktree already.
    pub async fn try_alone(self: &Arc<Self>) -> anyhow::Result<bool> {
        let this = self.clone();
        Ok(task::spawn_blocking(move || this.lock.try_alone()).await??)
    }

    pub fn share(&self) -> anyhow::Result<()> {
        Ok(self.lock.share()?)
    }
}

impl WorktreesPlugin {
    /// Makes the worktree the agent's workspace until the agent closes.
    pub(super) fn lend(&self, lease: &Arc<Lease>, agent: &Agent) {
        lease.agents.fetch_add(1, Ordering::Relaxed);
        agent.set_worktree(lease.worktree.paths.cwd.clone());
        let this = self.clone();
        let lease = lease.clone();
        agent.ctx().defer(async move {
            let mut leases = this.leases.lock().await;
            if lease.agents.fetch_sub(1, Ordering::Relaxed) > 1 {
                return;
            }
            leases.retain(|other| !Arc::ptr_eq(other, &lease));
            if let Err(error) = this.leave(&lease).await {
                let top = &lease.worktree.paths.top;
                this.notices.post(format!("cannot clear away the worktree {top}: {error:#}"));
            }
        });
    }

    pub(super) async fn lease_of(&self, agent: &Agent) -> anyhow::Result<Arc<Lease>> {
        let leases = self.leases.lock().await;
        let is_its = |lease: &&Arc<Lease>| agent.worktree() == Some(&*lease.worktree.paths.cwd);
        let lease = leases.iter().find(is_its).cloned();
        lease.context("this session has no worktree; `dsh --worktree` starts one that has")
    }

    async fn leave(&self, lease: &Arc<Lease>) -> anyhow::Result<()> {
        let TaskWorktree { id, name, paths, branch, .. } = &lease.worktree;
        let is_announced = lease.is_announced.load(Ordering::Relaxed);
        let ending = lease.ending().unwrap_or(TaskEnding::IfUntouched);
        let may_go = is_announced || lease.ending().is_some();
        if may_go && lease.try_alone().await? && self.worktrees()?.end_task(id, ending).await? {
            lease.lock.remove();
            return Ok(());
        }
        lease.share()?;
        if is_announced {
            let on_branch = branch.as_ref().map(|it| format!(", on the branch {}", it.name));
            self.notices.post_again(format!(
                "the work is in {}{}; `dsh worktree merge {name}` merges it",
                self.launch.abbreviate(&paths.cwd),
                on_branch.unwrap_or_default()
            ));
        }
        Ok(())
    }
}
