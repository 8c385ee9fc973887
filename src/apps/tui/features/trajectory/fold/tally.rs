//! What a step, a turn or a session took in time and money.

use crate::log::Millis;
use crate::seams::cost::{Dollars, Total};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum StepPhase {
    /// For the reply's first token. Retries and compaction count here.
    #[default]
    Waiting,
    Decoding,
    Tools,
    /// For the user's approval.
    Approval,
}

impl StepPhase {
    pub const ALL: [Self; 4] = [Self::Waiting, Self::Decoding, Self::Tools, Self::Approval];

    pub fn word(self) -> &'static str {
        ["waiting", "decoding", "tools", "approval"][self as usize]
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// By [`StepPhase`].
    pub millis: [Millis; 4],
    pub usd: Option<Dollars>,
    pub replies: u64,
    pub priced: u64,
}

impl Tally {
    pub fn time(&self) -> Millis {
        self.millis.into_iter().fold(0, Millis::saturating_add)
    }

    /// `None` is "not reported".
    pub fn cost(&self) -> Option<Total> {
        Some(Total { usd: self.usd?, unpriced_steps: self.replies.saturating_sub(self.priced) })
    }
}
