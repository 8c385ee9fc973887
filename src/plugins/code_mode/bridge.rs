//! Takes a program's calls through the pipeline and into the log, as the loop does the model's.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::RunCode;
use super::journal::Journal;
use crate::seams::scripts::{ScriptHost, Thrown};
use crate::seams::tools::{Caller, Execution, InnerCalls, Outcome, Tool, ToolError, Tools};

pub const FUNCTION: &str = "callTool";
/// Every name is a method, so that a wrong one is answered with the right ones.
pub const PRELUDE: &str = "
    globalThis.ToolCallError = class ToolCallError extends Error {};
    globalThis.tools = new Proxy({}, { get: (_, name) => (args = {}) =>
        Object.values(args ?? {}).some((value) => typeof value === 'string' && !value.isWellFormed())
            ? Promise.reject(new TypeError('an argument has half of a character; it cannot be stored'))
            : callTool(name, args) });";

const READS_AT_ONCE: u32 = 10;
/// Stops a loop that never ends but is never busy.
const MOST_CALLS: usize = 5000;

pub struct Bridge<'a> {
    inner_calls: InnerCalls<'a>,
    pub journal: Journal,
    calls: AtomicUsize,
    /// A read takes one permit and anything else takes all. It is fair, so order is kept.
    lanes: Semaphore,
}

#[async_trait]
impl ScriptHost for Bridge<'_> {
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
        self.inner_calls.outer.progress(line.to_owned());
    }
}

impl<'a> Bridge<'a> {
    pub fn new(tools: &'a dyn Tools, outer: &'a Execution) -> Self {
        Self {
            inner_calls: InnerCalls { tools, outer, caller: Caller::Program },
            journal: Journal::default(),
            calls: AtomicUsize::new(0),
            lanes: Semaphore::new(READS_AT_ONCE as _),
        }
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
        let call = self.inner_calls.resolve(number, name, arguments, stop);
        if call.name == <RunCode as Tool>::NAME {
            return Err(ToolError::invalid_args("a program cannot run another; write a function"));
        }
        let lanes = if call.access.overlaps() { 1 } else { READS_AT_ONCE };
        let _turn = self.lanes.acquire_many(lanes).await;
        if stop.is_cancelled() {
            return Err(ToolError::aborted());
        }
        let outcome = self.inner_calls.run(&call).await;
        self.journal.note(&call, &outcome);
        outcome
    }
}
