//! What a log says of the files.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::log::{Record, Seq};

/// The name of a stored state of the files, or of a git object: a commit, or a checkpoint of 0.1.0.
/// It comes from logs and goes on command lines, so it is checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TreeId(String);

impl TreeId {
    /// What stands before the digest in a name of ours.
    pub const PREFIX: &str = "b3:";
}

impl TryFrom<String> for TreeId {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let digest = text.strip_prefix(Self::PREFIX).unwrap_or(&text);
        let has_digest_length = matches!(digest.len(), 40 | 64);
        let is_object_name =
            has_digest_length && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(is_object_name, "`{text:.80}` is not the name of a checkpoint");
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
    /// The store's number for the time during which calls made the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<i64>,
}

impl Move {
    pub fn new(from: TreeId, to: TreeId) -> Self {
        Self { from, to, span: None }
    }

    pub fn is_empty(&self) -> bool {
        self.from == self.to
    }

    /// The moves that take these back.
    pub fn undoing(moves: &[Self]) -> Vec<Self> {
        moves
            .iter()
            .rev()
            .map(|done| Self { from: done.to.clone(), to: done.from.clone(), span: done.span })
            .collect()
    }

    /// The way from the end of one session's moves to the end of another's.
    pub fn between(here: &[Self], there: &[Self]) -> Vec<Self> {
        let shared = here.iter().zip(there).take_while(|(ours, theirs)| ours == theirs).count();
        [&Self::undoing(&here[shared..]), &there[shared..]].concat()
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
    /// The user took back a hunk or a file while reviewing.
    Revert,
    /// The rewind that was logged just before this failed.
    RolledBack,
}

/// A call was about to write, and no checkpoint could be taken.
#[derive(Serialize, Deserialize)]
pub struct CheckpointMissed {
    pub reason: String,
}

impl Record for CheckpointMissed {
    const TYPE: &str = "checkpoint/missed";
}
