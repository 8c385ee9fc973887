//! The parts that a loop is made of. `Err` from any of them ends the turn for that reason.

mod ask;
mod calls;
mod recording;
mod reply;

pub use self::ask::{Asker, AskerServices};
pub use self::calls::run_calls;
use crate::core::agent::{GuardStep, PreStep, Prepare, Step};
use crate::log::{Aborter, EndReason, Failure, FailureCode, Message, StepStart};

const ABORTED: EndReason = EndReason::Aborted { reason: Aborter::User };

/// Opens a step, and returns the messages that it adds to the history.
pub async fn enter(step: &Step, input: Vec<Message>) -> Result<Vec<Message>, EndReason> {
    let ctx = step.agent.ctx();
    ctx.parallel(Prepare(step.clone())).await.map_err(plugin_failure)?;
    if let Some(failure) = ctx.bail(&GuardStep(step.clone())) {
        return Err(failure.into());
    }
    let event = PreStep { step: step.clone(), messages: input };
    let messages = ctx.waterfall(event, async |event| Some(event.messages)).await;
    let messages = messages.ok_or(EndReason::Blocked)?;
    step.agent.session().append(&StepStart(step.at));
    Ok(messages)
}

fn plugin_failure(error: anyhow::Error) -> Failure {
    Failure::new(FailureCode::Plugin, format!("{error:#}"))
}
