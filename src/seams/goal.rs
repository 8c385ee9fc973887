//! A goal keeps an agent working, round after round, until it is reached or its budget is spent.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::cost::Dollars;
use crate::log::Record;

/// The source of the message that sends the agent back to its goal.
pub const GOAL_ROUND: &str = "goal-round";

/// Each change logs the whole of it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    pub id: String,
    pub revision: u64,
    pub objective: String,
    /// The goal is not complete until this command passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    pub phase: Phase,
    /// Why it is blocked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The user set it, so the model cannot change it.
    pub by_user: bool,
    /// Counting the one under way.
    pub round: u64,
    pub max_rounds: u64,
    /// What the session may have cost in all before the goal is given up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until_usd: Option<Dollars>,
}

impl Record for Goal {
    const TYPE: &str = "goal/change";
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Active,
    Paused,
    Blocked,
    Complete,
    Cleared,
}

impl Goal {
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Active | Phase::Paused | Phase::Blocked)
    }
}

/// `active, round 2 of 32`
impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.phase.serialize(&mut *f)?;
        match (&self.reason, self.phase) {
            (Some(reason), Phase::Blocked) => write!(f, ": {reason}"),
            _ => write!(f, ", round {} of {}", self.round, self.max_rounds),
        }
    }
}
