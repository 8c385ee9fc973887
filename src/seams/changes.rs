//! What has been done to the files, whichever tool or command did it, and the ways to act on that.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::checkpoints::Move;
use crate::core::agent::Agent;
use crate::kernel::{Emit, Event, Service};

const ONLY_LOGGED: &str = "no checkpoint has this file, so only its edits are known";

/// Every method is cancel safe, and none runs a program that a repository's configuration names.
#[async_trait]
pub trait Changes: Send + Sync {
    /// What it cannot find out is among the report's caveats. `Err` means that the scope does not
    /// exist here, as when there is no repository.
    async fn report(&self, agent: &Arc<Agent>, scope: ChangeScope) -> anyhow::Result<ChangeReport>;

    /// The files of a report that have a changed line with `needle` in it, in any case.
    async fn search(
        &self,
        agent: &Arc<Agent>,
        compared: Move,
        needle: String,
    ) -> anyhow::Result<BTreeSet<String>>;

    /// Merges the change into the files as they are, logs it and tells the model. Returns what was
    /// done. On `Err`, as when a later edit is in the way or a turn runs, no file has changed.
    async fn apply(&self, agent: &Arc<Agent>, change: Move) -> anyhow::Result<Move>;

    /// Each file of which something is staged, named as a report names it. `Err` if git, left to
    /// itself, would work on another repository or other files than the report's.
    async fn staging(&self, agent: &Arc<Agent>) -> anyhow::Result<BTreeMap<String, Staged>>;

    /// Those of the files that a commit could take in, staged or not. It fails as `staging` does.
    async fn staging_of(
        &self,
        agent: &Arc<Agent>,
        paths: Vec<String>,
    ) -> anyhow::Result<BTreeMap<String, Staged>>;

    /// The branch that is checked out, or else the start of the commit's id.
    async fn branch(&self, agent: &Arc<Agent>) -> anyhow::Result<Option<String>>;
}

impl Service for dyn Changes {
    const NAME: &str = "changes";
}

/// What the files are compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeScope {
    Turn,
    Session,
    Uncommitted,
    /// Where HEAD left that branch or commit. With none, the repository's main branch.
    Branch(Option<String>),
}

/// How much of a file's difference from HEAD is in git's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Staged {
    No,
    Partly,
    Wholly,
    /// The file is there, and the next commit takes it out of the repository.
    Removal,
    /// A merge left it unresolved, so git commits nothing.
    Conflict,
}

#[derive(Default)]
pub struct ChangeReport {
    /// In order of path, each once.
    pub files: Vec<FileChange>,
    /// Sentences for the user on what is and is not covered.
    pub caveats: Vec<String>,
    /// The two states, as far as the store has them.
    pub compared: Option<Move>,
    /// The name of the branch that was compared with, if one was.
    pub base: Option<String>,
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
    pub fn renamed_from(&self) -> Option<&str> {
        match &self.kind {
            ChangeKind::Renamed { from } => Some(from),
            _ => None,
        }
    }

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
    async fn unified(&self) -> anyhow::Result<String> {
        self.excerpt(Excerpt::default()).await
    }

    /// The same, with more unchanged lines where those are known.
    async fn excerpt(&self, wanted: Excerpt) -> anyhow::Result<String>;

    /// It is another number once the diff is another.
    fn version(&self) -> u64;

    /// What [`Changes::apply`] needs to take back the hunk, or else the file's whole change.
    async fn reversal(&self, _: Option<Hunk>) -> anyhow::Result<Move> {
        anyhow::bail!(ONLY_LOGGED)
    }

    /// Puts the hunk in git's index, or takes it out if it is there. Returns whether it is there now.
    async fn toggle_staged(&self, _: Hunk) -> anyhow::Result<bool> {
        anyhow::bail!(ONLY_LOGGED)
    }
}

/// Which unchanged lines a diff shows.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// How many on each side of a change.
    pub context: usize,
    /// Lines of the new file, counted from 1, that are shown as if they had changed.
    pub around: Vec<usize>,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self { context: crate::support::diff::CONTEXT_LINES, around: Vec::new() }
    }
}

/// One or more whole runs of changed lines, and all between them. Lines count from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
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
