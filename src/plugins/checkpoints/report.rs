//! All that a session changed: its checkpoints' changes joined, and the edits that they missed.

use std::collections::BTreeMap;

use super::logged::TrackedBy;
use super::protocol::{Listed, Operation};
use super::recorder::Recorder;
use crate::seams::changes::{ChangeKind, ChangeReport, FileChange};

impl Recorder {
    pub async fn report(&self) -> ChangeReport {
        let mut edits = Vec::new();
        let mut caveats = Vec::new();
        match self.earlier().await {
            Ok(earlier) => edits.clone_from(&earlier.edits),
            Err(error) => caveats.push(format!("Nothing from before the resume: {error:#}.")),
        }
        if edits.iter().any(|(tracker, _)| *tracker == TrackedBy::Log) {
            caveats.push("From before the resume: edits by file tools only, one by one.".into());
        }
        edits.extend(self.edits.lock().clone());
        let mut checkpointed = Vec::new();
        match self.according_to_checkpoints().await {
            Ok(report) => {
                edits.retain(|(tracker, _)| *tracker == TrackedBy::Log);
                checkpointed = report.files;
                caveats.extend(report.caveats);
            }
            Err(error) => caveats.push(format!(
                "Edits by file tools only, one by one. Commands are not covered: {error:#}."
            )),
        }
        let changes = edits.into_iter().map(|(_, change)| change).chain(checkpointed);
        ChangeReport { files: by_file(changes.collect()), caveats }
    }

    async fn according_to_checkpoints(&self) -> anyhow::Result<ChangeReport> {
        let (timeline, under_way) = self.so_far().await?;
        if let Some(reason) = timeline.unavailable {
            anyhow::bail!("{reason}");
        }
        let mut moves = timeline.moves_from(0);
        moves.extend(under_way);
        let mut caveats = Vec::new();
        if timeline.has_missed() {
            caveats.push("A step had no checkpoint, so its commands are not covered.".to_owned());
        }
        if moves.is_empty() {
            return Ok(ChangeReport { files: Vec::new(), caveats });
        }
        let store = self.store();
        let mut listed: Listed = store.ask(Operation::Summarise(moves)).await?;
        caveats.append(&mut listed.caveats);
        Ok(ChangeReport { files: store.outcome(listed).files, caveats })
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
