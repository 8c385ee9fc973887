//! Where plugins attach to a run that has one task and no screen.

use std::sync::Arc;

use serde::Serialize;

use crate::core::agent::{Agent, Step};
use crate::kernel::{Bail, Event, Parallel, Waterfall};

/// The source of the messages that hold a run's standard input.
pub const PIPED_INPUT: &str = "piped-input";
/// The source of the message that tells the model what it is leaving unfinished.
pub const RUN_REMINDER: &str = "run-reminder";
/// The source of the message that tells the model to go on with a reply that was cut off.
pub const CONTINUE_CUT_REPLY: &str = "continue-cut-reply";

/// The agent is open, and is about to be given the task. With no task, a listener may give it work.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunStarting {
    pub agent: Arc<Agent>,
    pub has_task: bool,
}

impl Event for RunStarting {
    const NAME: &str = "run/starting";
}

impl Parallel for RunStarting {}

/// Asks whether a limit on the run would refuse a step after this one. A listener that answers says
/// that it would. Nothing is counted.
#[derive(Serialize)]
pub struct LimitReached(pub Step);

impl Event for LimitReached {
    const NAME: &str = "run/limit-reached";
}

impl Bail for LimitReached {
    type Answer = ();
}

/// The agent has settled. Listeners have the last word on what the run came to.
#[derive(Serialize)]
pub struct RunEnded {
    pub agent: Arc<Agent>,
    /// For standard output.
    pub answer: Option<String>,
    /// Why the run fails even if its last turn completed.
    pub shortfalls: Vec<String>,
}

impl Event for RunEnded {
    const NAME: &str = "run/ended";
}

impl Waterfall for RunEnded {
    type Output = Self;
}
