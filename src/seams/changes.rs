//! What a session has done to the files, whichever tool or command did it.

use std::iter::Sum;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::core::agent::Agent;
use crate::kernel::{Emit, Event, Service};

#[async_trait]
pub trait Changes: Send + Sync {
    /// What it cannot find out is among the report's caveats, and is not an `Err`. Cancel safe.
    async fn report(&self, agent: &Arc<Agent>) -> anyhow::Result<ChangeReport>;
}

impl Service for dyn Changes {
    const NAME: &str = "changes";
}

pub struct ChangeReport {
    /// In order of path, each once.
    pub files: Vec<FileChange>,
    /// Sentences for the user on what is and is not covered.
    pub caveats: Vec<String>,
}

#[derive(Clone)]
pub struct FileChange {
    /// Relative to the agent's folder if it is in there. Bytes that are not UTF-8 are spelled out.
    pub path: String,
    pub kind: ChangeKind,
    /// `None` if it is binary, or too large to compare.
    pub lines: Option<LineCounts>,
    /// Oldest first.
    pub patches: Vec<Arc<dyn Patch>>,
}

impl FileChange {
    /// For a preview: what would be done, and to what.
    pub fn action(&self) -> (&'static str, String) {
        match &self.kind {
            ChangeKind::Added => ("create", self.path.clone()),
            ChangeKind::Modified => ("change", self.path.clone()),
            ChangeKind::Deleted => ("delete", self.path.clone()),
            ChangeKind::Renamed { from } => ("rename", format!("{from} -> {}", self.path)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed { from: String },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

impl Sum for LineCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            added: sum.added.saturating_add(next.added),
            removed: sum.removed.saturating_add(next.removed),
        })
    }
}

/// A diff that is fetched only if somebody looks at it.
#[async_trait]
pub trait Patch: Send + Sync {
    /// The hunks of a unified diff, of bounded size. A line that starts with `\` is a remark.
    async fn unified(&self) -> anyhow::Result<String>;
}

/// The agent's report may now be different.
#[derive(Serialize)]
pub struct ChangeReportUpdated {
    pub agent: Arc<Agent>,
}

impl Event for ChangeReportUpdated {
    const NAME: &str = "changes/changed";
}

impl Emit for ChangeReportUpdated {}
