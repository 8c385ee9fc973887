//! Takes a program's calls through the pipeline and into the log, as the loop does the model's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::RunCode;
use crate::seams::agent::Step;
use crate::seams::scripts::{Host, Thrown};
use crate::seams::tools::{Execution, Notes, Outcome, Tool, ToolError, Tools};
use crate::session::{Block, CallId, Card, InnerCalled, InnerFinished, ToolCall};

pub const FUNCTION: &str = "callTool";
/// Every name is a method, so that a wrong one is answered with the right ones.
pub const PRELUDE: &str = "
    globalThis.ToolCallError = class ToolCallError extends Error {};
    globalThis.tools = new Proxy({}, { get: (_, name) => (args = {}) => callTool(name, args) });";

const READS_AT_ONCE: u32 = 10;
/// Stops a loop that never ends but is never busy.
const MOST_CALLS: usize = 5000;
/// Of each result. The model never sees it, so the log needs only enough for a person.
const LOGGED_BYTES: usize = 16_000;

pub struct Bridge<'a> {
    tools: &'a dyn Tools,
    outer: &'a Execution,
    calls: AtomicUsize,
    /// A read takes one permit and anything else takes all. It is fair, so order is kept.
    lanes: Semaphore,
}

#[async_trait]
impl Host for Bridge<'_> {
    async fn call(
        &self,
        _: &str,
        arguments: Vec<Value>,
        stop: &CancellationToken,
    ) -> Result<Value, Thrown> {
        let name = arguments.first().and_then(Value::as_str).unwrap_or_default();
        match self.dispatch(name, arguments.get(1).unwrap_or_default(), stop).await {
            Ok(output) => Ok(output.value.unwrap_or(output.text.into())),
            Err(ToolError { code, message }) => {
                Err(Thrown::new("ToolCallError", message).with("toolName", name).with("code", code))
            }
        }
    }

    fn print(&self, line: &str) {
        self.outer.progress(line.to_owned());
    }
}

impl<'a> Bridge<'a> {
    pub fn new(tools: &'a dyn Tools, outer: &'a Execution) -> Self {
        Self { tools, outer, calls: AtomicUsize::new(0), lanes: Semaphore::new(READS_AT_ONCE as _) }
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    async fn dispatch(&self, name: &str, arguments: &Value, stop: &CancellationToken) -> Outcome {
        let number = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        if number > MOST_CALLS {
            let message = format!("one program may make {MOST_CALLS} calls; split the work");
            return Err(ToolError::new("TOO_MANY_CALLS", message));
        }
        let id = CallId(format!("{}:code:{number}", self.outer.call_id.0));
        let step = Step { cancel: stop.clone(), ..self.outer.step.clone() };
        let asked = ToolCall { id, name: name.to_owned(), arguments: arguments.to_string() };
        let call = Arc::new(self.tools.resolve(&step, &asked));
        if call.name == <RunCode as Tool>::NAME {
            return Err(ToolError::invalid_args("a program cannot run another; write a function"));
        }
        call.notes.lock().from_program = true;
        let lanes = if call.access.overlaps() { 1 } else { READS_AT_ONCE };
        let _turn = self.lanes.acquire_many(lanes).await;
        if stop.is_cancelled() {
            return Err(ToolError::aborted());
        }
        self.logged(call).await
    }

    async fn logged(&self, call: Arc<Execution>) -> Outcome {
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
        let Notes { remark, images, .. } = std::mem::take(&mut *call.notes.lock());
        let (text, card) = match &outcome {
            Ok(output) => (&output.text, output.card.clone()),
            Err(error) => (&error.message, Card::default()),
        };
        let meta = Card { note: remark, ..card };
        if outcome.is_ok() {
            // A program cannot look at them, so they go to the model with its result.
            self.outer.notes.lock().images.extend(images);
        }
        let (kept, rest) = text.split_at(text.floor_char_boundary(LOGGED_BYTES));
        let text = match rest.len() {
            0 => kept.to_owned(),
            more => format!("{kept}\n[the program was given {more} more bytes]"),
        };
        let (is_error, content) = (outcome.is_err(), vec![Block::Text { text }]);
        session.append(&InnerFinished { call: started, is_error, content, meta });
        outcome
    }
}
