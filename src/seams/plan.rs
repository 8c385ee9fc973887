//! Plan mode: the agent looks and changes nothing until the user has agreed to its plan.

use serde::{Deserialize, Serialize};

use crate::core::agent::Agent;
use crate::kernel::{Event, Serial};
use crate::log::Record;

/// Appending this turns plan mode on or off, from the next call on.
#[derive(Serialize, Deserialize)]
pub struct PlanMode {
    pub active: bool,
}

impl Record for PlanMode {
    const TYPE: &str = "plan/mode";
}

impl PlanMode {
    /// What the user is told of the switch.
    pub fn announcement(&self) -> &'static str {
        if self.active {
            "Plan mode: nothing is changed until you approve a plan"
        } else {
            "Plan mode is off"
        }
    }

    /// A subagent follows the agent above it.
    pub fn holds_for(agent: &Agent) -> bool {
        match agent.parent() {
            Some(parent) => Self::holds_for(parent),
            None => agent.session().latest::<Self>().is_some_and(|mode| mode.active),
        }
    }
}

/// The plan that the user agreed to, as they left it.
#[derive(Serialize, Deserialize)]
pub struct PlanApproved {
    pub plan: String,
    pub remark: String,
}

impl Record for PlanApproved {
    const TYPE: &str = "plan/approved";
}

/// An app with a screen listens for this. With no answer, the plan is put as an approval.
#[derive(Serialize)]
pub struct ReviewPlan {
    pub plan: String,
}

impl Event for ReviewPlan {
    const NAME: &str = "plan/review";
}

impl Serial for ReviewPlan {
    type Answer = Review;
}

pub struct Review {
    pub is_approved: bool,
    /// As the user left it.
    pub plan: String,
    pub remark: String,
}
