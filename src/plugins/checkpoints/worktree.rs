//! A worktree, as the rest of `dsh` holds it.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::client::WorkspaceClient;
use super::protocol::{Operation, Task};
use crate::seams::checkpoints::{Move, RestoreOutcome};
use crate::seams::worktrees::{Removal, Worktree, WorktreePaths};

pub struct StoredWorktree {
    name: String,
    place: WorktreePaths,
    /// That of the original.
    store: WorkspaceClient,
    has_gone: AtomicBool,
}

impl StoredWorktree {
    pub fn new(name: String, place: WorktreePaths, store: WorkspaceClient) -> Self {
        Self { name, place, store, has_gone: AtomicBool::new(false) }
    }
}

#[async_trait]
impl Worktree for StoredWorktree {
    fn name(&self) -> &str {
        &self.name
    }

    fn place(&self) -> &WorktreePaths {
        &self.place
    }

    async fn changes(&self) -> anyhow::Result<RestoreOutcome> {
        let listed = self.store.ask(Operation::WorktreeChanges(self.name.clone())).await?;
        Ok(self.store.outcome(listed))
    }

    async fn mark_applied(&self, change: &Move) -> anyhow::Result<()> {
        self.store.ask(Operation::WorktreeApplied(self.name.clone(), change.to.clone())).await
    }

    async fn remove(&self, removal: Removal) -> bool {
        if self.has_gone.load(Ordering::Relaxed) {
            return true;
        }
        let removing = Task::RemoveWorktree { name: self.name.clone(), removal };
        match self.store.client.ask::<Option<String>>(removing).await {
            Ok(Some(_)) => false,
            Ok(None) => {
                self.has_gone.store(true, Ordering::Relaxed);
                true
            }
            Err(error) => {
                tracing::error!("the worktree {} is not removed: {error:#}", self.place.top);
                false
            }
        }
    }
}
