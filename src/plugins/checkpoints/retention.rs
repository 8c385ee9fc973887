//! Removes the checkpoints and worktrees of sessions that were deleted, or are beyond the bounds.

use std::sync::Arc;

use super::CheckpointsPlugin;
use super::protocol::Task;
use crate::seams::checkpoints::TreeId;
use crate::seams::retention::{Belonging, Deleted, Sweeping};
use crate::seams::worktrees::Removal;

impl CheckpointsPlugin {
    pub(super) async fn forget(self: Arc<Self>, deleted: Arc<Deleted>) -> anyhow::Result<()> {
        for belonging in &deleted.orphans {
            let Belonging::Worktree(name) = belonging else { continue };
            let is_own = deleted.own_worktrees.contains(belonging);
            let removal = if is_own { deleted.removal } else { Removal::IfSpent };
            let removing = Task::RemoveWorktree { name: name.clone(), removal };
            if let Some(folder) = self.client.ask::<Option<String>>(removing).await? {
                self.notices
                    .post(format!("{folder} holds work that was never applied, so it stays"));
            }
        }
        let heirs = deleted.inherited.iter().filter_map(|(heir, belonging)| match belonging {
            Belonging::Checkpoint(id) => Some((heir.clone(), TreeId::try_from(id.clone()).ok()?)),
            _ => None,
        });
        self.client
            .ask(Task::Forget { sessions: deleted.sessions.clone(), heirs: heirs.collect() })
            .await
    }

    pub(super) async fn sweep(self: Arc<Self>, sweeping: Arc<Sweeping>) -> anyhow::Result<()> {
        let config = self.config.get();
        let open = sweeping.needed.clone();
        self.client
            .ask(Task::Collect { open, days: config.keep_days, bytes: config.keep_bytes })
            .await
    }
}
