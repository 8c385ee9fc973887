//! Checkpoints: the workspace's files before and after a session's writes, and the way between.

mod files_changed;
mod records;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::files_changed::{ChangedFile, FilesChanged};
pub use self::records::{Cause, Checkpoint, CheckpointMissed, Move, Moved, TreeId};
pub use self::timeline::{OutsideChange, Timeline};
use super::changes::FileChange;
use crate::core::agent::Agent;
use crate::kernel::Service;
use crate::log::Message;
use crate::support::words::counted;

/// In `$DSH_HOME`. The sandbox hides it.
pub const STORE_FOLDER: &str = "checkpoints";

const MOST_NAMED: usize = 20;

/// Every method is cancel safe.
#[async_trait]
pub trait Checkpoints: Send + Sync {
    /// What the agent's log says, once a checkpoint that is being taken is in it.
    async fn timeline(&self, agent: &Arc<Agent>) -> anyhow::Result<Timeline>;

    /// Changes no file.
    async fn plan(&self, agent: &Arc<Agent>, goal: Goal) -> anyhow::Result<RestorePlan>;

    /// Makes a planned change with all of the user's rights, and returns the move for a log. On
    /// `Err`, as when a file has changed since the plan, every file is as it was.
    async fn restore(&self, agent: &Arc<Agent>, change: Move) -> anyhow::Result<Move>;
}

impl Service for dyn Checkpoints {
    const NAME: &str = "checkpoints";
}

/// Reaches the worker that keeps the checkpoints, on the machine that the tools run on. That worker
/// runs no command, and is not confined.
#[async_trait]
pub trait StoreWorker: Send + Sync {
    /// The request is served to its end, even if this is dropped.
    async fn ask(&self, request: Vec<u8>) -> anyhow::Result<Bytes>;
}

/// The worker died with the request in hand. The next request starts another.
#[derive(Debug, thiserror::Error)]
#[error("the process that keeps checkpoints was lost")]
pub struct StoreWorkerLost;

impl Service for dyn StoreWorker {
    const NAME: &str = "checkpointWorker";
}

/// What that worker runs. Both functions block.
#[derive(Clone, Copy)]
pub struct StoreServer {
    pub answer: fn(&[u8]) -> anyhow::Result<Vec<u8>>,
    /// Returns once the process can exit without leaving files half changed.
    pub stop: fn(),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Goal {
    /// Merged into the files as they are, in this order.
    pub moves: Vec<Move>,
    /// What a thorough change ends in. Without it, that only overwrites the files that clash.
    pub exactly: Option<Checkpoint>,
    /// Files and folders to leave as they are, named as a plan names them.
    pub skip: BTreeSet<String>,
    /// Files to change although another session may have made them what they are.
    pub take: BTreeSet<String>,
    /// Whether repositories change too. By default one does, unless that would only drop commits.
    pub history: Option<bool>,
}

impl Goal {
    pub fn of(moves: Vec<Move>) -> Self {
        Self { moves, ..Self::default() }
    }
}

pub struct RestorePlan {
    /// Loses no edit that is not in the goal's moves.
    pub careful: RestoreOutcome,
    /// Overwrites what the careful one keeps, if there is any such file and it can be.
    pub thorough: Option<RestoreOutcome>,
    /// The files that the careful one leaves short of the goal.
    pub kept: BTreeMap<String, Kept>,
    /// What the careful one does to them, and what the thorough one does.
    pub repositories: Vec<RepositoryChange>,
    pub thorough_repositories: Vec<RepositoryChange>,
    /// Sentences for the user on what is not covered, or not known.
    pub caveats: Vec<String>,
}

#[derive(Clone)]
pub struct RestoreOutcome {
    pub change: Move,
    /// What git keeps is not among them.
    pub files: Vec<FileChange>,
}

impl RestoreOutcome {
    /// Such as "3 files".
    pub fn summary(&self) -> String {
        if self.files.is_empty() {
            "git's history".to_owned()
        } else {
            counted(self.files.len(), ["file", "files"])
        }
    }

    /// For a model whose chat goes on as if this had not happened.
    pub fn news_for_model(&self, source: &str) -> Message {
        let mut names: Vec<_> = self.files.iter().take(MOST_NAMED).map(|it| &*it.path).collect();
        if self.files.len() > MOST_NAMED {
            names.push("and more");
        } else if names.is_empty() {
            names.push("git's history");
        }
        let names = names.join(", ");
        Message::context(source, format!("The user put files back to an earlier state: {names}."))
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryChange {
    /// That of its git folder.
    pub path: String,
    /// What would happen to its refs, HEAD, index and stash, in a few words each.
    pub effects: Vec<String>,
    /// Whether the outcomes make this change.
    pub is_included: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kept {
    /// Somebody else's edits stay in it.
    Others,
    /// Those are in the way, so the file stays as it is.
    Clash,
    /// A link has taken the place of a folder above it, and no restore follows a link.
    BehindLink,
    /// Another session was writing at the same time.
    OtherSession,
    /// No checkpoint has its content.
    Unsaved,
    /// It was moved from where no checkpoint reaches, or made as such a file went.
    LastCopy,
    Skipped,
}

impl Kept {
    /// Whether the thorough outcome keeps the file too.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Unsaved | Self::Skipped)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Others => "your edits stay",
            Self::Clash => "left whole: your edits clash",
            Self::BehindLink => "a folder on its way has become a link",
            Self::OtherSession => "may be another session's",
            Self::Unsaved => "no checkpoint has a copy",
            Self::LastCopy => "may be all that is left of an unsaved file",
            Self::Skipped => "you left it out",
        }
    }
}
