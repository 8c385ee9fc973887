//! The diffs that file tools log, which are all that is known where there was no checkpoint.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use crate::core::agent::Agent;
use crate::core::session::{Flow, SessionStore};
use crate::log::{Body, Card, InnerFinished, Seq, ToolFinished};
use crate::seams::changes::{ChangeKind, Excerpt, FileChange, LineCounts, Patch};
use crate::seams::checkpoints::Timeline;
use crate::support::path::tidy;
use crate::support::task;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrackedBy {
    Checkpoints,
    Log,
}

/// What one call of a file tool did.
#[derive(Clone)]
pub struct LoggedEdit {
    /// The event of its result, or the one that was next when it ended.
    pub seq: Seq,
    pub tracker: TrackedBy,
    pub change: FileChange,
}

struct Unified(String);

#[async_trait]
impl Patch for Unified {
    async fn excerpt(&self, _: Excerpt) -> anyhow::Result<String> {
        Ok(self.0.clone())
    }

    fn version(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.0)
    }
}

/// The change that a card shows, if it shows one.
pub fn change(card: &Card, cwd: &Path) -> Option<FileChange> {
    let Some(Body::Diff { path, unified }) = &card.body else { return None };
    let from_nothing = unified.is_empty() || unified.starts_with("@@ -0,0 ");
    Some(FileChange {
        path: relative(path, cwd),
        kind: if from_nothing { ChangeKind::Added } else { ChangeKind::Modified },
        lines: LineCounts::of_card(card),
        patches: vec![Arc::new(Unified(unified.clone()))],
    })
}

/// What the log held when this process took it up.
#[derive(Default)]
pub struct Earlier {
    pub timeline: Timeline,
    pub edits: Vec<LoggedEdit>,
}

/// Reads the stored log up to the event `end`.
pub async fn before(end: Seq, agent: Arc<Agent>) -> anyhow::Result<Earlier> {
    let store = agent.ctx().get::<dyn SessionStore>().filter(|_| end > 0);
    let Some(store) = store else { return Ok(Earlier::default()) };
    let read = move || {
        let (mut timeline, mut edits) = (Timeline::default(), Vec::new());
        store.read(agent.session().id(), &mut |event| {
            if event.seq >= end {
                return Flow::Break(());
            }
            timeline.apply(&event);
            let card = event.read::<ToolFinished>().map(|it| it.meta);
            let card = card.or_else(|| Some(event.read::<InnerFinished>()?.meta));
            let change = card.and_then(|card| change(&card, agent.cwd()));
            edits.extend(change.map(|change| (event.seq, change)));
            Flow::Continue(())
        })?;
        let covered = |(seq, change)| {
            let tracker =
                if timeline.covers(seq) { TrackedBy::Checkpoints } else { TrackedBy::Log };
            LoggedEdit { seq, tracker, change }
        };
        Ok(Earlier { edits: edits.into_iter().map(covered).collect(), timeline })
    };
    task::spawn_blocking(read).await?
}

/// One name for a file, however the model spelled it.
fn relative(path: &str, cwd: &Path) -> String {
    let whole = tidy(&cwd.join(path));
    whole.strip_prefix(cwd).unwrap_or(&whole).display().to_string()
}
