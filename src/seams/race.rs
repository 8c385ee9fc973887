//! Races: several variants go on from one point of a session at once, and the user adopts one.
//!
//! Each variant runs in a lane: a fork of the session, in a worktree of its own. Lanes are named by
//! their index, which is that of their variant. The user knows lane 0 as "way 1".

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::changes::{FileChange, LineCounts};
use super::checkpoints::{Goal, Move};
use super::cost::Tally;
use super::worktrees::Removal;
use crate::core::agent::Agent;
use crate::kernel::Service;
use crate::log::{EndReason, Millis, ModelChoice, Record, Seq};

pub const LEAST_VARIANTS: usize = 2;
pub const MOST_VARIANTS: usize = 6;

#[async_trait]
pub trait Races: Send + Sync {
    /// The variant that has the agent's present model and mode.
    fn variant_like(&self, agent: &Agent, prompt: Option<String>) -> anyhow::Result<Variant>;

    /// `variant` with the model that `PROVIDER/MODEL` or a bare id names. It is an `Err` if there
    /// is no such route, or no key for it.
    async fn with_model(&self, variant: Variant, name: &str) -> anyhow::Result<Variant>;

    /// Starts a lane for each variant, with the chat and the files that `parent` had just before
    /// the event `from`. On `Err` no lane runs and no worktree is left. Not cancel safe.
    async fn start(
        &self,
        parent: &Arc<Agent>,
        from: Seq,
        variants: Vec<Variant>,
    ) -> anyhow::Result<Arc<dyn Race>>;
}

impl Service for dyn Races {
    const NAME: &str = "races";
}

/// A race lasts until [`Self::close`], or until its provider unloads. A method that takes a lane
/// returns an `Err` if there is no such lane, or if the race is over.
#[async_trait]
pub trait Race: Send + Sync {
    /// The lanes wait while the value is borrowed, so clone it before any slow work.
    fn status(&self) -> watch::Receiver<RaceStatus>;

    /// Returns once the lane's turn has ended. The lane can still be adopted.
    async fn stop(&self, lane: usize) -> anyhow::Result<()>;

    /// What would give `onto` the lane's files, for [`super::checkpoints::Checkpoints::plan`]. It
    /// undoes what `onto` did after the race's starting point. No file is changed.
    async fn goal(&self, lane: usize, onto: &Arc<Agent>) -> anyhow::Result<Goal>;

    /// Opens an agent that goes on with the lane's chat in the folder of `onto`, and makes the
    /// planned change to the files there, if one is given. Neither the lane nor `onto` may be
    /// running. The race stays open, so call [`Self::close`] once the new agent has taken over.
    /// Not cancel safe.
    async fn adopt(
        &self,
        lane: usize,
        onto: &Arc<Agent>,
        files: Option<Move>,
    ) -> anyhow::Result<Arc<Agent>>;

    /// Closes the lanes' agents and removes their worktrees. Their sessions stay in the store.
    async fn close(&self, removal: Removal);
}

/// What one lane tries.
#[derive(Clone)]
pub struct Variant {
    pub model: ModelChoice,
    pub mode: String,
    /// Without a prompt, the lane goes on with the turn that the starting point cuts short.
    pub prompt: Option<String>,
    /// Whether the prompt is this variant's own, and so belongs in its name.
    pub is_reworded: bool,
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.model.model, self.mode)?;
        if self.is_reworded
            && let Some(prompt) = &self.prompt
        {
            write!(f, ", \"{prompt:.80}\"")?;
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct RaceStatus {
    pub lanes: Vec<LaneStatus>,
    /// Whether the race has been discarded.
    pub is_over: bool,
}

impl RaceStatus {
    /// How many lanes are not running.
    pub fn finished(&self) -> usize {
        self.lanes.iter().filter(|lane| !lane.is_running()).count()
    }
}

/// It is cheap to clone. Each `Arc` is replaced when its value changes, so a view can compare them
/// by pointer.
#[derive(Clone)]
pub struct LaneStatus {
    pub variant: Arc<Variant>,
    pub began: Millis,
    pub ended: Option<(Millis, EndReason)>,
    pub tally: Tally,
    /// The name and the title of its newest tool call.
    pub newest_call: String,
    /// Its newest reply that has any text.
    pub answer: Arc<str>,
    /// This follows the lane's writes a moment later, and so may still change after `ended` is set.
    pub changes: Arc<LaneChanges>,
}

impl LaneStatus {
    pub fn is_running(&self) -> bool {
        self.ended.is_none()
    }
}

/// What a lane has done to the files in its worktree.
#[derive(Default)]
pub struct LaneChanges {
    pub files: Vec<FileChange>,
    /// The sum over `files`.
    pub lines: LineCounts,
    /// Why the files could not be compared, if they could not.
    pub error: Option<String>,
}

/// Marks a session as one lane of a race.
#[derive(Serialize, Deserialize)]
pub struct RaceEntered {
    /// The variant's name.
    #[serde(rename = "way")]
    pub variant: String,
}

impl Record for RaceEntered {
    const TYPE: &str = "race/entered";
}
