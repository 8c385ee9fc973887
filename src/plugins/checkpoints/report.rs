//! What has changed within a scope. For a session or a turn that is its checkpoints' changes joined,
//! and the edits that they missed.

use std::collections::BTreeMap;

use super::logged::TrackedBy;
use super::protocol::{GitBase, Listed, Operation};
use super::recorder::Recorder;
use crate::log::{History, Seq, TurnStart};
use crate::seams::changes::{ChangeKind, ChangeReport, ChangeScope, FileChange};

impl Recorder {
    pub async fn report(&self, scope: ChangeScope) -> anyhow::Result<ChangeReport> {
        let base = match scope {
            ChangeScope::Session => return Ok(self.report_from(0).await),
            ChangeScope::Turn => {
                let start = self.agent.session().history(History::latest_seq::<TurnStart>);
                return Ok(self.report_from(start.unwrap_or(0)).await);
            }
            ChangeScope::Uncommitted => GitBase::Head,
            ChangeScope::Branch(name) => GitBase::Branch(name),
        };
        let (listed, base) = self.store().ask(Operation::CompareWithGit(base)).await?;
        let report = self.report_of(listed);
        Ok(ChangeReport { files: by_file(report.files), base, ..report })
    }

    async fn report_from(&self, seq: Seq) -> ChangeReport {
        let mut edits = Vec::new();
        let mut caveats = Vec::new();
        match self.earlier().await {
            Ok(earlier) => edits.extend(earlier.edits.iter().filter(|it| it.seq >= seq).cloned()),
            Err(error) => caveats.push(format!("Nothing from before the resume: {error:#}.")),
        }
        if edits.iter().any(|edit| edit.tracker == TrackedBy::Log) {
            caveats.push("From before the resume: edits by file tools only, one by one.".into());
        }
        edits.extend(self.edits.lock().iter().filter(|edit| edit.seq >= seq).cloned());
        let mut checkpointed = ChangeReport::default();
        match self.according_to_checkpoints(seq).await {
            Ok(report) => {
                edits.retain(|edit| edit.tracker == TrackedBy::Log);
                checkpointed = report;
                caveats.append(&mut checkpointed.caveats);
            }
            Err(error) => caveats.push(format!(
                "Edits by file tools only, one by one. Commands are not covered: {error:#}."
            )),
        }
        let changes = edits.into_iter().map(|edit| edit.change).chain(checkpointed.files);
        ChangeReport { files: by_file(changes.collect()), caveats, ..checkpointed }
    }

    async fn according_to_checkpoints(&self, seq: Seq) -> anyhow::Result<ChangeReport> {
        let (timeline, under_way) = self.so_far().await?;
        if let Some(reason) = timeline.unavailable {
            anyhow::bail!("{reason}");
        }
        let mut moves = timeline.moves_from(seq);
        moves.extend(under_way);
        let mut report = ChangeReport::default();
        if !moves.is_empty() {
            report = self.report_of(self.store().ask(Operation::Summarise(moves)).await?);
        }
        if timeline.has_missed() {
            let missed = "A step had no checkpoint, so its commands are not covered.";
            report.caveats.insert(0, missed.to_owned());
        }
        Ok(report)
    }

    fn report_of(&self, mut listed: Listed) -> ChangeReport {
        let caveats = std::mem::take(&mut listed.caveats);
        let outcome = self.store().outcome(listed);
        ChangeReport { files: outcome.files, caveats, compared: Some(outcome.change), base: None }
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
