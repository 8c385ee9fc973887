//! Plans a change to the workspace's files, and makes it.

use std::collections::BTreeMap;

use futures::future::try_join5;

use super::recorder::CheckpointRecorder;
use crate::seams::changes::{ChangeKind, FileChange};
use crate::seams::checkpoints::{Cause, Goal, Kept, Move, RestoreOutcome, RestorePlan};

impl CheckpointRecorder {
    pub async fn plan(&self, Goal { moves, exactly }: Goal) -> anyhow::Result<RestorePlan> {
        let (git, _index) = self.borrow().await;
        let moves = Move::joined(moves);
        let mut words = vec!["plan", exactly.as_deref().unwrap_or_default()];
        words.extend(moves.iter().flat_map(|it| [&*it.from, &*it.to]));
        let [now, careful, overwritten, thorough, ideal] = git.trees(&words).await?;
        let (files, all, others, clashes, unsaved) = try_join5(
            git.list(&now, &careful),
            git.list(&now, &thorough),
            git.list(&careful, &thorough),
            git.list(&careful, &overwritten),
            git.list(&thorough, &ideal),
        )
        .await?;
        let mut kept = BTreeMap::new();
        for (files, why) in
            [(others, Kept::Others), (clashes, Kept::Clash), (unsaved, Kept::Unsaved)]
        {
            kept.extend(files.into_iter().flat_map(paths).map(|path| (path, why)));
        }
        let outcome = |to, files| RestoreOutcome { change: Move { from: now.clone(), to }, files };
        let thorough = (thorough != careful).then(|| outcome(thorough, all));
        Ok(RestorePlan { careful: outcome(careful, files), thorough, kept })
    }

    pub async fn restore(&self, change: Move, cause: Option<Cause>) -> anyhow::Result<()> {
        if change.from == change.to {
            return Ok(());
        }
        let (mut git, _index) = self.borrow().await;
        // Files that are half put back would be worse than a slow exit.
        git.closing = Default::default();
        let [from, to] = git.trees(&["restore", &change.from, &change.to]).await?;
        if let Some(cause) = cause {
            self.log(Move { from, to }, cause);
        }
        Ok(())
    }
}

fn paths(FileChange { path, kind, .. }: FileChange) -> Vec<String> {
    match kind {
        ChangeKind::Renamed { from } => vec![from, path],
        _ => vec![path],
    }
}
