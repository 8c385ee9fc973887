//! What the fold is made of: rows, and the turns and steps that they fall in.

use std::sync::Arc;

use super::cache::Verdict;
use super::tally::Tally;
use crate::log::{Millis, Seq, StepId, Usage};

/// A short name for who or what a row came from.
pub type RowOrigin = Arc<str>;

#[derive(Default)]
pub struct TrajectoryRow {
    pub seq: Seq,
    pub kind: RowKind,
    pub origin: RowOrigin,
    /// One clean line.
    pub gist: String,
    /// How it ended, in a few clean words.
    pub outcome: String,
    /// A call's arguments.
    pub input: String,
    pub text: String,
    /// Only what the model sees has any.
    pub tokens: Option<u64>,
    pub took: Option<Millis>,
    pub health: Health,
    /// The event that answered a call.
    pub answer: Option<Seq>,
    /// The event that took its place in the context.
    pub replaced_by: Option<Seq>,
    /// How many calls it is inside of.
    pub depth: usize,
    /// Places in the fold's lists.
    pub turn: Option<usize>,
    pub step: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowKind {
    Turn,
    Step,
    #[default]
    Event,
    /// What another row already tells, or nobody needs to be told.
    Bookkeeping,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Fine,
    Running,
    /// It worked, and is worth a look.
    Odd,
    Failed,
}

impl TrajectoryRow {
    /// Whether it is among the rows of its origin. All that the model sees is.
    pub fn is_listed(&self) -> bool {
        self.kind == RowKind::Event || self.tokens.is_some()
    }

    pub fn is_trouble(&self) -> bool {
        matches!(self.health, Health::Odd | Health::Failed)
    }
}

pub struct TrajectoryTurn {
    pub number: u32,
    pub row: usize,
    pub tally: Tally,
    pub steps: usize,
}

#[derive(Default)]
pub struct TrajectoryStep {
    pub at: StepId,
    pub row: usize,
    pub tally: Tally,
    pub usage: Option<Usage>,
    pub model: String,
    /// The reply, or else the last failure. The events before it fold to the request.
    pub answered_at: Option<Seq>,
    pub ended_at: Option<Seq>,
    pub cache: Verdict,
}
