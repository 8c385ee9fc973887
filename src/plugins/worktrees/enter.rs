//! Finds or makes an agent's worktree, and checks its files out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::WorktreesPlugin;
use super::git::Git;
use super::lease::Lease;
use super::submodules;
use crate::core::agent::{Agent, AgentOptions};
use crate::seams::fs::Fs;
use crate::seams::sandbox::{Confinement, SandboxMode};
use crate::seams::task_worktrees::WorktreeLock;
use crate::seams::worktrees::{Naming, Stage, TaskEnding, TaskWorktree};
use crate::support::task;
use crate::support::words::counted;

impl WorktreesPlugin {
    pub(super) async fn enter(
        &self,
        agent: &Arc<Agent>,
        naming: Naming,
        options: &AgentOptions,
    ) -> anyhow::Result<Arc<Lease>> {
        let mut leases = self.leases.lock().await;
        let is_meant = |it: &&Arc<Lease>| naming.means(&it.worktree.id, &it.worktree.name);
        let lease = match leases.iter().find(is_meant).cloned() {
            Some(lease) => lease,
            None => {
                let within = self.confinement(agent, options);
                let lease = Arc::new(self.take(agent, naming, &within).await?);
                leases.push(lease.clone());
                lease
            }
        };
        self.lend(&lease, agent);
        Ok(lease)
    }

    /// What our own git commands are held to. They are the user's doing, so they may always write.
    pub(super) fn confinement(&self, agent: &Agent, options: &AgentOptions) -> Confinement {
        let own = self.policy.confinement(agent);
        let mode = self.policy.starting_mode(agent, options.sandbox);
        let network = options.network.as_ref().map_or(own.network, |set| set.network);
        Confinement { mode: mode.max(SandboxMode::WorkspaceWrite), network, ..own }
    }

    /// Other processes may be making or removing the same worktree, so it is looked at again once
    /// the lock is ours.
    async fn take(
        &self,
        agent: &Arc<Agent>,
        mut naming: Naming,
        within: &Confinement,
    ) -> anyhow::Result<Lease> {
        let folder = agent.cwd();
        loop {
            let TaskWorktree { id, name, .. } = match self.find(folder, &naming).await? {
                Some(found) => found,
                None => {
                    let hidden = self.hidden(within).await?;
                    self.worktrees()?.create_task(folder, naming, hidden).await?
                }
            };
            naming = Naming::Again { id: id.clone(), name };
            let home = self.launch.home.clone();
            let (lock, is_alone) =
                task::spawn_blocking(move || WorktreeLock::take(&home, &id)).await??;
            let Some(worktree) = self.find(folder, &naming).await? else { continue };
            if worktree.stage == Stage::Registered {
                if !is_alone {
                    continue;
                }
                if let Err(error) = self.fill(agent, &worktree, within).await {
                    self.worktrees()?.end_task(&worktree.id, TaskEnding::IfUntouched).await?;
                    lock.remove();
                    return Err(error);
                }
            }
            lock.share()?;
            return Ok(Lease::new(worktree, lock));
        }
    }

    async fn find(&self, folder: &Path, naming: &Naming) -> anyhow::Result<Option<TaskWorktree>> {
        let all = self.worktrees()?.tasks(folder).await?;
        Ok(all.into_iter().find(|it| naming.means(&it.id, &it.name)))
    }

    /// What the sandbox hides in the original must not turn up in the worktree.
    pub(super) async fn hidden(&self, within: &Confinement) -> anyhow::Result<Vec<PathBuf>> {
        let Some(fs) = self.ctx.get::<dyn Fs>() else { return Ok(Vec::new()) };
        let restricted = fs.restricted(within).await?;
        Ok(restricted.into_iter().filter(|it| it.is_hidden).map(|it| it.path).collect())
    }

    async fn fill(
        &self,
        agent: &Arc<Agent>,
        worktree: &TaskWorktree,
        within: &Confinement,
    ) -> anyhow::Result<()> {
        let paths = &worktree.paths;
        let git = Git::at(agent, within, &paths.top)?;
        git.run(&["reset", "-q", "--hard", "--no-recurse-submodules"]).await?;
        for problem in submodules::check_out(&git, paths).await? {
            self.notices.post(problem);
        }
        self.worktrees()?.furnish_task(&worktree.id, self.hidden(within).await?).await?;
        git.accept_changes().await?;

        let original = Git::at(agent, within, &paths.original)?;
        if let count @ 1.. = original.status(&[]).await.map_or(0, |files| files.len()) {
            self.notices.post(format!(
                "the worktree starts from the last commit, without the changes to {} in {}",
                counted(count, ["file", "files"]),
                self.launch.abbreviate(paths.original.as_ref())
            ));
        }
        Ok(())
    }
}
