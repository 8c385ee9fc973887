//! What belongs to a session beside its log, and when that goes.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::Serialize;

use super::worktrees::Removal;
use crate::kernel::{Event, Parallel, Service};
use crate::log::SessionId;

#[async_trait]
pub trait Retention: Send + Sync {
    /// Deletes the sessions that these ids or prefixes name, their subagents, and all that only
    /// they have. It stops at one that is open, and then says which it had deleted.
    async fn delete(
        &self,
        ids: Vec<String>,
        removal: Removal,
    ) -> (Vec<SessionId>, anyhow::Result<()>);

    /// Removes the checkpoints and the saved output that are beyond their bounds.
    async fn sweep(&self) -> anyhow::Result<()>;
}

impl Service for dyn Retention {
    const NAME: &str = "retention";
}

/// Something that a log names, and that is kept elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Belonging {
    /// By its SHA-256 digest.
    Image(String),
    /// By its name in the temp folder.
    SavedOutput(String),
    Worktree(String),
    Checkpoint(String),
}

/// These logs have gone. Whoever keeps something about them should drop it.
#[derive(Serialize)]
pub struct Deleted {
    pub sessions: Vec<SessionId>,
    /// What no other log names.
    pub orphans: BTreeSet<Belonging>,
    /// What another log names too, as a fork's does.
    pub inherited: Vec<(SessionId, Belonging)>,
    /// The worktrees that were made for these sessions. Any other stays if it holds work.
    pub own_worktrees: BTreeSet<Belonging>,
    pub removal: Removal,
}

impl Event for Deleted {
    const NAME: &str = "session/deleted";
}

impl Parallel for Deleted {}

/// It is time to drop what is too old, or takes too much room.
#[derive(Serialize)]
pub struct Sweeping {
    /// The sessions that are open, and those that they were forked from. Nothing of theirs goes.
    pub needed: Vec<SessionId>,
}

impl Event for Sweeping {
    const NAME: &str = "session/sweeping";
}

impl Parallel for Sweeping {}
