//! Finishes a task in a folder that has no repository. Its worktree is a plain copy, whose changes
//! are made in the original as a race's are.

use std::sync::Arc;

use anyhow::Context as _;

use super::WorktreesPlugin;
use super::lease::Lease;
use crate::core::agent::Agent;
use crate::seams::checkpoints::{Checkpoints, Goal, Kept};
use crate::seams::task_worktrees::{FinishChoice, Finished, Work};
use crate::seams::worktrees::{TaskEnding, TaskWorktree};

impl WorktreesPlugin {
    pub(super) async fn work_in_copy(&self, worktree: &TaskWorktree) -> anyhow::Result<Work> {
        let original = self.bystander().await?;
        let changes =
            async { self.worktrees()?.reopen(&original, &worktree.id).await?.changes().await };
        let changes = changes.await;
        original.close().await;
        Ok(Work {
            target: self.launch.abbreviate(worktree.paths.original.as_ref()),
            files: changes?.files.into_iter().map(|file| file.path).collect(),
            ..Work::default()
        })
    }

    pub(super) async fn finish_copy(
        &self,
        choice: FinishChoice,
        lease: &Lease,
    ) -> anyhow::Result<Finished> {
        let TaskWorktree { name, paths, .. } = &lease.worktree;
        let finished = match choice {
            FinishChoice::KeepBranch => {
                anyhow::bail!("{name} is a plain copy with no branch; it stays in {}", paths.top)
            }
            FinishChoice::Discard => Finished::Done(format!("Discarded {name}.")),
            FinishChoice::Merge | FinishChoice::Overwrite => {
                let original = self.bystander().await?;
                let applied = self.apply_copy(&original, &lease.worktree, choice).await;
                original.close().await;
                applied?
            }
        };
        if matches!(finished, Finished::Done(_)) {
            lease.end_with(TaskEnding::WithBranch);
        }
        Ok(finished)
    }

    async fn apply_copy(
        &self,
        original: &Arc<Agent>,
        worktree: &TaskWorktree,
        choice: FinishChoice,
    ) -> anyhow::Result<Finished> {
        let TaskWorktree { id, name, paths, .. } = worktree;
        let source = paths.outward(&paths.cwd.to_string_lossy());
        anyhow::ensure!(
            original.cwd().to_string_lossy() == source,
            "{name} can be merged only by a dsh that was started in {source}"
        );
        let checkpoints = self.ctx.need::<dyn Checkpoints>()?;
        let work = self.worktrees()?.reopen(original, id).await?.changes().await?.change;
        let plan = checkpoints.plan(original, Goal::of(vec![work])).await?;
        let left_short = plan.kept.iter().filter(|(_, why)| **why != Kept::Others);
        let conflicts: Vec<_> = left_short.map(|(path, _)| path.clone()).collect();
        let outcome = if conflicts.is_empty() {
            plan.careful
        } else if choice == FinishChoice::Overwrite {
            let can_all_go = !plan.kept.values().any(|why| why.is_final());
            plan.thorough.filter(|_| can_all_go).with_context(|| {
                let files = conflicts.join(", ");
                format!("cannot overwrite all of {files}; copy them from {} yourself", paths.top)
            })?
        } else {
            return Ok(Finished::Conflict(conflicts));
        };
        checkpoints.restore(original, outcome.change).await?;
        let folder = self.launch.abbreviate(paths.original.as_ref());
        Ok(Finished::Done(format!("Merged {name} into {folder}.")))
    }
}

pub fn prompt_to_resolve(worktree: &TaskWorktree, files: &[String]) -> String {
    format!(
        "These files have also been changed in {} since your copy was made: {}. Read each there \
        with the read tool, and bring its changes into your own version, which will replace it.",
        worktree.paths.outward(&worktree.paths.cwd.to_string_lossy()),
        files.join(", ")
    )
}
