//! This side of the store's worker.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::protocol::{Listed, ListedFile, Operation, Request, Task, TaskOperation, Workspace};
use crate::seams::changes::{Excerpt, FileChange, Hunk, Patch};
use crate::seams::checkpoints::{Move, RestoreOutcome, StoreWorker, StoreWorkerLost};

#[derive(Clone)]
pub struct Client {
    pub worker: Arc<dyn StoreWorker>,
    /// `$DSH_HOME` on the worker's machine.
    pub home: PathBuf,
}

impl Client {
    pub async fn ask<T: DeserializeOwned>(&self, task: Task) -> anyhow::Result<T> {
        let request = serde_json::to_vec(&Request { home: self.home.clone(), task })?;
        let answer = self.worker.ask(request).await?;
        serde_json::from_slice(&answer).context("the checkpoints' worker is of another version")
    }

    pub async fn on_task<T: DeserializeOwned>(
        &self,
        id: &str,
        operation: TaskOperation,
    ) -> anyhow::Result<T> {
        self.ask(Task::OnWorktree(id.to_owned(), operation)).await
    }
}

#[derive(Clone)]
pub struct WorkspaceClient {
    pub client: Client,
    pub workspace: Workspace,
}

impl WorkspaceClient {
    pub async fn ask<T: DeserializeOwned>(&self, operation: Operation) -> anyhow::Result<T> {
        self.client.ask(Task::In(Box::new(self.workspace.clone()), operation)).await
    }

    /// A worker that dies midway leaves the files half changed, so another takes over at once.
    pub async fn restore(&self, change: Move) -> anyhow::Result<Move> {
        match self.ask(Operation::Restore(change.clone())).await {
            Err(error) if error.is::<StoreWorkerLost>() => {
                self.ask(Operation::RestoreAgain(change)).await
            }
            outcome => outcome,
        }
    }

    /// Gives each file the way to its diff.
    pub fn outcome(&self, Listed { change, files, .. }: Listed) -> RestoreOutcome {
        let source = Arc::new((self.clone(), change.clone()));
        let with_patch = |file: ListedFile| {
            let ListedFile { path, kind, lines, .. } = file.clone();
            let patch = StoredPatch { source: source.clone(), file };
            FileChange { path, kind, lines, patches: vec![Arc::new(patch)] }
        };
        RestoreOutcome { change, files: files.into_iter().map(with_patch).collect() }
    }
}

struct StoredPatch {
    source: Arc<(WorkspaceClient, Move)>,
    file: ListedFile,
}

#[async_trait]
impl Patch for StoredPatch {
    async fn excerpt(&self, excerpt: Excerpt) -> anyhow::Result<String> {
        let (client, change) = &*self.source;
        let file = self.file.clone();
        client.ask(Operation::Patch { change: change.clone(), file, excerpt }).await
    }

    fn version(&self) -> u64 {
        self.file.version
    }

    async fn reversal(&self, hunk: Option<Hunk>) -> anyhow::Result<Move> {
        let (client, change) = &*self.source;
        let file = self.file.clone();
        client.ask(Operation::Reversal { change: change.clone(), file, hunk }).await
    }

    async fn toggle_staged(&self, hunk: Hunk) -> anyhow::Result<bool> {
        let (client, change) = &*self.source;
        let file = self.file.clone();
        client.ask(Operation::ToggleStaged { change: change.clone(), file, hunk }).await
    }
}
