//! Asks the rules and hooks about a call that another call amounts to.

use std::sync::Arc;

use serde_json::Value;

use crate::log::ToolCall;
use crate::seams::tools::{Execution, ToolError, Tools};

/// `Ok` if `tool` could be called with `arguments` in the place of `call`. Nothing runs.
pub async fn admit_as(call: &Execution, tool: &str, arguments: Value) -> Result<(), ToolError> {
    let Some(tools) = call.agent().ctx().get::<dyn Tools>() else { return Ok(()) };
    let id = call.call_id.clone();
    let equivalent = ToolCall { id, name: tool.to_owned(), arguments: arguments.to_string() };
    tools.admit(Arc::new(tools.resolve(&call.step, &equivalent))).await
}
