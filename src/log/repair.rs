//! Closing what a cancel, a failure or a crash left open, so that the history can be sent again.

use super::history::History;
use super::records::{EndReason, StepEnd, ToolFinished, TurnEnd};

const OUTCOME_UNKNOWN: &str = "TOOL_OUTCOME_UNKNOWN";

impl ToolFinished {
    pub const NOT_STARTED: &str = "TOOL_NOT_STARTED";
    pub const NOT_DISPATCHED: &str = "ABORTED_BEFORE_DISPATCH";

    /// Whether its call got as far as being logged.
    pub fn has_begun(&self) -> bool {
        let Some(error) = &self.error else { return true };
        ![Self::NOT_STARTED, Self::NOT_DISPATCHED].contains(&error.code.as_str())
    }

    /// Whether it was made up for a call that never ended, perhaps days later.
    pub fn is_repair(&self) -> bool {
        let Some(error) = &self.error else { return false };
        [OUTCOME_UNKNOWN, Self::NOT_STARTED].contains(&error.code.as_str())
    }
}

#[derive(Debug)]
pub enum Repair {
    Answer(Box<ToolFinished>),
    EndStep(StepEnd),
    EndTurn(TurnEnd),
}

/// The records that end the open turn for `reason`. Nothing is run again.
pub fn repairs(history: &History, reason: EndReason) -> Vec<Repair> {
    let open = &history.open;
    let answers = open.calls.iter().map(|call| {
        let (code, text) = if call.started {
            (
                OUTCOME_UNKNOWN,
                "the call was interrupted and its outcome is unknown; check before repeating it",
            )
        } else {
            (ToolFinished::NOT_STARTED, "the call was interrupted before it started")
        };
        Repair::Answer(Box::new(ToolFinished::error(call.at, call.id.clone(), code, text)))
    });
    let step = open.step.map(|step| Repair::EndStep(StepEnd(step)));
    let turn = open.turn.map(|turn| Repair::EndTurn(TurnEnd { turn, reason }));
    answers.chain(step).chain(turn).collect()
}
