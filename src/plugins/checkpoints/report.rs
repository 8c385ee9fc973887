//! All that a session changed: its checkpoints' changes joined, and the edits that they missed.

use std::collections::{BTreeMap, BTreeSet};

use super::git::Git;
use super::recorder::{CheckpointRecorder, TrackedBy};
use crate::seams::changes::{ChangeKind, ChangeReport, FileChange};
use crate::seams::checkpoints::Move;

/// The first `count` of a session's moves as one, which leaves out what happened between them.
#[derive(Clone, Default)]
pub struct NetChanges {
    count: usize,
    whole: Option<Move>,
}

impl NetChanges {
    async fn add(&mut self, Move { from, to }: Move, git: &Git) -> anyhow::Result<()> {
        let from = match &self.whole {
            None => from,
            Some(whole) if whole.to == from => whole.from.clone(),
            Some(whole) => {
                let [base] = git.trees(&["overlay", &from, &whole.to, &whole.from]).await?;
                base
            }
        };
        *self = Self { count: self.count + 1, whole: Some(Move { from, to }) };
        Ok(())
    }
}

impl CheckpointRecorder {
    pub async fn report(&self) -> ChangeReport {
        let (mut edits, mut caveats) = (Vec::new(), Vec::new());
        match self.earlier().await {
            Ok(earlier) => edits.clone_from(&earlier.edits),
            Err(error) => caveats.push(format!("Nothing from before the resume: {error:#}.")),
        }
        if edits.iter().any(|(cover, _)| *cover == TrackedBy::Log) {
            caveats.push("From before the resume: edits by file tools only, one by one.".into());
        }
        let noted = self.noted.lock().clone();
        edits.extend(noted.edits);
        let changes = match self.according_to_git(&edits).await {
            Ok(seen) => {
                if self.ledger.lock().await.count > 0 || self.is_writing() {
                    caveats.push("Covers commands too, except in files that git ignores.".into());
                }
                caveats.extend(noted.uncovered.then(|| {
                    "Commands that you approved in read-only mode are not covered.".to_owned()
                }));
                seen
            }
            Err(error) => {
                caveats.push(format!(
                    "Edits by file tools only, one by one. Commands are not covered: {error:#}."
                ));
                edits.into_iter().map(|(_, change)| change).collect()
            }
        };
        ChangeReport { files: by_file(changes), caveats }
    }

    /// The edits that git did not see, and then all that it did.
    async fn according_to_git(
        &self,
        edits: &[(TrackedBy, FileChange)],
    ) -> anyhow::Result<Vec<FileChange>> {
        let mut ledger = self.ledger.lock().await;
        let (moves, under_way) = self.moves_so_far().await?;
        for step in moves.into_iter().skip(ledger.count) {
            ledger.add(step, &self.git).await?;
        }
        let mut ledger = ledger.clone();
        if let Some(step) = under_way {
            ledger.add(step, &self.git).await?;
        }
        let seen = match &ledger.whole {
            Some(Move { from, to }) => self.git.list(from, to).await?,
            None => Vec::new(),
        };
        let mut unlisted: BTreeSet<_> = (edits.iter())
            .filter_map(|(cover, edit)| (*cover == TrackedBy::Git).then_some(edit.path.as_str()))
            .collect();
        for file in &seen {
            unlisted.remove(file.path.as_str());
        }
        let unseen = self.unseen(&Vec::from_iter(unlisted)).await?;
        let missed = edits
            .iter()
            .filter(|(cover, edit)| *cover == TrackedBy::Log || unseen.contains(&edit.path));
        Ok(missed.map(|(_, edit)| edit.clone()).chain(seen).collect())
    }
}

/// Joins the changes to each file, which must come oldest first.
fn by_file(changes: Vec<FileChange>) -> Vec<FileChange> {
    let mut files = BTreeMap::<String, FileChange>::new();
    for mut change in changes {
        let before = match &change.kind {
            ChangeKind::Renamed { from } => files.remove(from),
            _ => None,
        };
        if let Some(older) = before.or_else(|| files.remove(&change.path)) {
            change.kind = match (older.kind, change.kind) {
                (ChangeKind::Added, ChangeKind::Deleted) => continue,
                (ChangeKind::Added, _) => ChangeKind::Added,
                (_, ChangeKind::Added) => ChangeKind::Modified,
                (_, kind) => kind,
            };
            change.lines = [older.lines, change.lines].into_iter().sum();
            change.patches = {
                let mut patches = older.patches;
                patches.append(&mut change.patches);
                patches
            };
        }
        files.insert(change.path.clone(), change);
    }
    files.into_values().collect()
}
