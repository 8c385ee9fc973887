//! The calls that a tool makes from inside its own. Each goes through the pipeline and into the log,
//! as the model's do.

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Caller, Execution, Outcome, ToolError, Tools};
use crate::core::agent::Step;
use crate::log::{Block, CallId, Card, InnerCalled, InnerFinished, ToolCall};

/// How much of each result is logged. The model never sees it, so the log needs only enough for a
/// person.
const LOGGED_BYTES: usize = 16_000;

pub struct InnerCalls<'a> {
    pub tools: &'a dyn Tools,
    pub outer: &'a Execution,
    /// Who reads the results.
    pub caller: Caller,
}

impl InnerCalls<'_> {
    /// `number` tells it from the outer call's other inner calls.
    pub fn resolve(
        &self,
        number: usize,
        name: &str,
        arguments: &Value,
        cancel: &CancellationToken,
    ) -> Arc<Execution> {
        let id = CallId(format!("{}:code:{number}", self.outer.call_id));
        let step = Step { cancel: cancel.clone(), ..self.outer.step.clone() };
        let asked = ToolCall { id, name: name.to_owned(), arguments: arguments.to_string() };
        Arc::new(Execution { caller: self.caller, ..self.tools.resolve(&step, &asked) })
    }

    pub async fn run(&self, call: &Arc<Execution>) -> Outcome {
        let session = self.outer.agent().session();
        let started = InnerCalled {
            root_call_id: self.outer.call_id.clone(),
            parent_call_id: self.outer.call_id.clone(),
            sub_call_id: call.call_id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            title: call.title.clone(),
        };
        session.append(&started);
        let outcome = match session.checkpoint() {
            Ok(()) => self.tools.execute(call.clone()).await,
            Err(failure) => Err(ToolError::new("LOG_WRITE", failure.message)),
        };
        // The model sees only the outer result, so what is meant for it goes there.
        if outcome.is_ok() {
            for image in call.scope.take_images() {
                self.outer.scope.attach_image(image);
            }
        }
        self.outer.scope.add_argument_hints(call.scope.argument_hints());
        let (text, card) = match &outcome {
            Ok(output) => (&output.text, output.card.clone()),
            Err(error) => (&error.message, Card::default()),
        };
        session.append(&InnerFinished {
            call: started,
            is_error: outcome.is_err(),
            content: vec![Block::text(for_the_log(text))],
            meta: Card { note: call.scope.remarks(), ..card },
        });
        outcome
    }
}

fn for_the_log(text: &str) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(LOGGED_BYTES));
    if rest.is_empty() {
        return kept.to_owned();
    }
    let more = rest.len();
    format!("{kept}\n[the program was given {more} more bytes]")
}
