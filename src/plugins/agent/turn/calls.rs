//! Runs a reply's calls. Neighbours that only read overlap; any other call runs alone.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::ABORTED;
use crate::core::agent::Step;
use crate::log::{EndReason, Failure, Message, ToolCall, ToolCalled, ToolFinished};
use crate::seams::tools::{Execution, Tools};

/// Results are logged in the order of the calls, however they finish.
pub async fn run_calls(
    tools: &dyn Tools,
    step: &Step,
    calls: &[ToolCall],
    at_once: NonZeroUsize,
) -> Result<(), EndReason> {
    let calls: Vec<_> = calls.iter().map(|call| Arc::new(tools.resolve(step, call))).collect();
    for batch in calls.chunk_by(|a, b| a.access.overlaps() && b.access.overlaps()) {
        let runs: Vec<_> = batch.iter().map(|call| run(tools, call.clone())).collect();
        let mut results = stream::iter(runs).buffered(at_once.get());
        while let Some(result) = results.next().await {
            step.agent.session().append(&result?);
        }
    }
    if step.cancel.is_cancelled() { Err(ABORTED) } else { Ok(()) }
}

async fn run(tools: &dyn Tools, call: Arc<Execution>) -> Result<ToolFinished, Failure> {
    let at = call.step.at;
    let id = call.call_id.clone();
    if call.step.cancel.is_cancelled() {
        let text = "not run: the user interrupted the turn";
        return Ok(ToolFinished::error(at, id, ToolFinished::NOT_DISPATCHED, text));
    }
    let session = call.agent().session();
    session.append(&ToolCalled {
        at,
        call_id: id.clone(),
        name: call.name.clone(),
        arguments: call.arguments.to_string(),
        title: call.title.clone(),
    });
    session.checkpoint()?;
    let mut finished = match tools.execute(call.clone()).await {
        Ok(output) => {
            let mut message = Message::tool_result(id, output.text, false);
            message.attach(call.scope.take_images());
            ToolFinished { at, message, error: None, meta: output.card }
        }
        Err(error) => ToolFinished::error(at, id, error.code, &error.message),
    };
    finished.meta.note = call.scope.remarks();
    Ok(finished)
}
