//! Scratch copies of a workspace, checked out from its snapshots.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::Config;
use super::git::Git;
use crate::seams::checkpoints::{Checkpoint, Move, RestoreOutcome, TreeId};
use crate::seams::worktrees::{Worktree, WorktreePaths};

/// A whole checkout takes longer than a snapshot of what has changed.
const PATIENCE: u64 = 15;

struct Checkout {
    name: String,
    place: WorktreePaths,
    /// Runs in the copy.
    git: Mutex<Git>,
    /// Runs in a folder that is still there once the copy has gone.
    outside: Git,
    start: TreeId,
}

/// `git` is in the original, with an index that nothing else uses.
pub async fn create(mut git: Git, state: Option<Checkpoint>) -> anyhow::Result<Arc<dyn Worktree>> {
    let timeout_ms = git.config.timeout_ms.saturating_mul(PATIENCE);
    git.config = Arc::new(Config { timeout_ms, ..Config::clone(&git.config) });
    let name = Uuid::new_v4().simple().to_string()[..12].to_owned();
    let made = check_out(&git, &name, state).await;
    git.leave().await;
    if made.is_err() {
        git.clean_up(&["discard", &name]).await;
    }
    Ok(Arc::new(made?))
}

async fn check_out(git: &Git, name: &str, state: Option<Checkpoint>) -> anyhow::Result<Checkout> {
    let Checkpoint { tree, commit, branch } = match state {
        Some(state) => state,
        None => git.checkpoint().await?,
    };
    let (commit, branch) = (commit.as_deref().unwrap_or_default(), branch.unwrap_or_default());
    let mut words = vec!["check_out", name, &tree, commit, &branch];
    words.extend(git.config.copy_ignored.iter().map(|path| path.trim().trim_end_matches('/')));
    let lines = git.lines(&words).await?;
    let [original, top, prefix] = lines.try_into().ok().context("git's answer cannot be read")?;
    let cwd: PathBuf = PathBuf::from(&top).join(prefix).components().collect();
    let inside = git.at(cwd.clone());
    Ok(Checkout {
        name: name.to_owned(),
        place: WorktreePaths { original, top, cwd },
        start: inside.checkpoint().await?.tree,
        git: inside.into(),
        outside: git.clone(),
    })
}

#[async_trait]
impl Worktree for Checkout {
    fn place(&self) -> &WorktreePaths {
        &self.place
    }

    async fn changes(&self) -> anyhow::Result<RestoreOutcome> {
        let git = self.git.lock().await;
        let change = Move { from: self.start.clone(), to: git.checkpoint().await?.tree };
        git.run(&["hand_over"]).await?;
        Ok(RestoreOutcome { files: git.list(&change.from, &change.to).await?, change })
    }

    async fn remove(&self) {
        let git = self.git.lock().await;
        git.clean_up(&["hand_over"]).await;
        Git { id: git.id, ..self.outside.clone() }.leave().await;
        self.outside.clean_up(&["discard", &self.name]).await;
    }
}
