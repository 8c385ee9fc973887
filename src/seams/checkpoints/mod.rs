//! Checkpoints: the workspace's files before and after a session's writes, and the way between.

mod timeline;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::timeline::{CheckpointSpan, Timeline};
use super::changes::FileChange;
use crate::core::agent::Agent;
use crate::kernel::Service;
use crate::log::{Record, Seq};

/// Nothing here touches the user's git index or refs. Every method is cancel safe.
#[async_trait]
pub trait Checkpoints: Send + Sync {
    /// What the agent's log says, once a checkpoint that is being taken is in it.
    async fn timeline(&self, agent: &Arc<Agent>) -> anyhow::Result<Timeline>;

    /// Changes no file.
    async fn plan(&self, agent: &Arc<Agent>, goal: Goal) -> anyhow::Result<RestorePlan>;

    /// Makes a planned change, and logs it if it has a cause. If a file that it concerns has
    /// changed since the plan, that is an `Err` and no file is touched.
    async fn restore(
        &self,
        agent: &Arc<Agent>,
        change: Move,
        cause: Option<Cause>,
    ) -> anyhow::Result<()>;
}

impl Service for dyn Checkpoints {
    const NAME: &str = "checkpoints";
}

/// A git object's name. It comes from logs and goes on command lines, so it is checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TreeId(String);

impl TryFrom<String> for TreeId {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let has_digest_length = matches!(text.len(), 40 | 64);
        let is_object_name = has_digest_length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(is_object_name, "`{text:.80}` is not the name of a git object");
        Ok(Self(text))
    }
}

impl Deref for TreeId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The files at one moment. Logged just before a write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub tree: TreeId,
    /// The commit that was checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<TreeId>,
    /// The branch that was checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl Record for Checkpoint {
    const TYPE: &str = "checkpoint/taken";
}

/// The difference between two states of the files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub from: TreeId,
    pub to: TreeId,
}

impl Move {
    /// The moves that take these back.
    pub fn undoing(moves: &[Self]) -> Vec<Self> {
        moves
            .iter()
            .rev()
            .map(|done| Self { from: done.to.clone(), to: done.from.clone() })
            .collect()
    }

    /// The way from the end of one session's moves to the end of another's.
    pub fn between(here: &[Self], there: &[Self]) -> Vec<Self> {
        let shared = here.iter().zip(there).take_while(|(ours, theirs)| ours == theirs).count();
        [&Self::undoing(&here[shared..]), &there[shared..]].concat()
    }

    /// Joins each move to the one that it continues, and leaves out those that change nothing.
    pub fn joined(moves: Vec<Self>) -> Vec<Self> {
        let mut joined = Vec::<Self>::new();
        for Self { from, to } in moves {
            let from = joined.pop_if(|last| last.to == from).map_or(from, |last| last.from);
            if from != to {
                joined.push(Self { from, to });
            }
        }
        joined
    }
}

/// dsh changed the files. What happened between one of these and the next was not its doing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moved {
    #[serde(flatten)]
    pub change: Move,
    #[serde(flatten)]
    pub cause: Cause,
}

impl Record for Moved {
    const TYPE: &str = "checkpoint/moved";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "kebab-case")]
pub enum Cause {
    /// The calls since the last [`Checkpoint`], the last of which began by that event.
    Tools {
        through: Seq,
    },
    /// The parent's doing after the fork, which the files still show.
    Parent,
    Rewind,
}

#[derive(Clone)]
pub struct Goal {
    /// Merged into the files as they are, in this order.
    pub moves: Vec<Move>,
    /// What a thorough change ends in. Without it, that only overwrites the files that clash.
    pub exactly: Option<TreeId>,
}

pub struct RestorePlan {
    /// Loses no edit that is not in the goal's moves.
    pub careful: RestoreOutcome,
    /// Overwrites what the careful one keeps, if there is any such file and it can be.
    pub thorough: Option<RestoreOutcome>,
    /// The files that the careful one leaves short of the goal.
    pub kept: BTreeMap<String, Kept>,
}

#[derive(Clone)]
pub struct RestoreOutcome {
    pub change: Move,
    pub files: Vec<FileChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    /// Somebody else's edits stay in it.
    Others,
    /// Those are in the way, so the file stays as it is.
    Clash,
    /// No checkpoint has its content: it is too large, or was ignored.
    Unsaved,
}
