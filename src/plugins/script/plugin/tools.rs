//! A script's tool.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bridge::PluginBridge;
use super::call_frame::{CallContext, Callback};
use crate::kernel::Context;
use crate::log::{Body, ToolSchema};
use crate::seams::scripts::{ScriptError, ScriptFault};
use crate::seams::tools::{
    Access, AnyTool, Execution, Exposure, Outcome, Output, ToolError, Tools, check,
};
use crate::support::schema::violations;

/// The card is logged beside the result.
const CARD_BYTES: usize = 16_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten)]
    schema: ToolSchema,
    returns: Option<Value>,
    timeout_ms: Option<u64>,
    concurrent: bool,
    listed: bool,
}

#[derive(Deserialize)]
struct Returned {
    text: String,
    value: Value,
}

struct ScriptTool {
    callback: Callback,
    spec: Spec,
}

pub fn register(ctx: &Context, callback: Callback, spec: Spec) -> anyhow::Result<()> {
    // A provider that meets a bad one refuses every request.
    let ToolSchema { name, parameters, .. } = &spec.schema;
    let fits = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    ensure!(
        (1..=64).contains(&name.len()) && name.chars().all(fits),
        "`{name}` cannot be a tool's name; use up to 64 letters, digits, `_` and `-`"
    );
    ensure!(
        parameters["type"] == "object",
        "the parameters of `{name}` must be a JSON Schema of type object; `defineTool` makes one"
    );
    callback.bridge.need::<dyn Tools>()?.add(ctx, Arc::new(ScriptTool { callback, spec }))
}

#[derive(Deserialize)]
pub struct Restriction {
    allow: Option<Vec<String>>,
    #[serde(default)]
    deny: Vec<String>,
}

pub fn restrict(ctx: &Context, callback: Callback, names: Restriction) -> anyhow::Result<()> {
    let passes = move |tool: &str| {
        let is_among = |names: &Vec<String>| names.iter().any(|name| name == tool);
        names.allow.as_ref().is_none_or(is_among) && !is_among(&names.deny)
    };
    callback.bridge.need::<dyn Tools>()?.restrict(ctx, Arc::new(passes))
}

pub fn schemas(bridge: &PluginBridge, call_context: &CallContext) -> anyhow::Result<Value> {
    let scope = call_context.agent.as_ref().map_or(&bridge.ctx, |agent| agent.ctx());
    Ok(json!(bridge.need::<dyn Tools>()?.schemas(scope)))
}

#[async_trait]
impl AnyTool for ScriptTool {
    fn schema(&self) -> ToolSchema {
        self.spec.schema.clone()
    }

    /// By what the plugin is able to do, and not by what it says.
    fn access(&self) -> Access {
        let permissions = self.callback.bridge.permissions();
        if !permissions.write.is_empty() || !permissions.commands.is_empty() {
            Access::Write
        } else if self.spec.concurrent {
            Access::Read
        } else {
            Access::Session
        }
    }

    fn exposure(&self) -> Exposure {
        if self.spec.listed { Exposure::Listed } else { Exposure::Everyday }
    }

    fn returns(&self) -> Option<Value> {
        self.spec.returns.clone()
    }

    fn title(&self, arguments: &Value) -> Result<String, ToolError> {
        let parameters = &self.spec.schema.parameters;
        check(parameters, arguments)?;
        let mut names = parameters["properties"].as_object().into_iter().flatten();
        let first = names.find_map(|(name, _)| arguments[name].as_str()).unwrap_or_default();
        Ok(first[..first.floor_char_boundary(200)].to_owned())
    }

    async fn preview(&self, call: &Execution) -> Option<Body> {
        let text = serde_json::to_string_pretty(&call.arguments).ok()?;
        Some(Body::Code { language: "json".to_owned(), text })
    }

    async fn run(&self, call: &Execution) -> Outcome {
        let running = self.callback.call(CallContext::running(call), "execute", json!([call]));
        let limit = std::time::Duration::from_millis(self.spec.timeout_ms.unwrap_or(u64::MAX));
        let overdue = |_| ToolError::new("TOOL_TIMEOUT", format!("it did not finish in {limit:?}"));
        let returned = tokio::time::timeout(limit, running).await.map_err(overdue)?;
        let Returned { text, value } = returned.map_err(|error| failed(call, &error))?;
        let wrong = self.spec.returns.iter().flat_map(|it| violations(it, &value, "value"));
        if let Some(wrong) = wrong.reduce(|all, one| all + "; " + &one) {
            let message = format!("the tool broke its own output schema: {wrong}");
            return Err(ToolError::new("INVALID_TOOL_OUTPUT", message));
        }
        Ok(Output { value: call.value(|| value), ..output(text) })
    }
}

pub fn output(text: String) -> Output {
    let shown = text[..text.floor_char_boundary(CARD_BYTES)].to_owned();
    let mut output = Output::new(text, "");
    output.card.body = (!shown.is_empty()).then_some(Body::Output { text: shown });
    output
}

pub fn failed(call: &Execution, error: &ScriptError) -> ToolError {
    match error.kind {
        _ if call.step.cancel.is_cancelled() => ToolError::aborted(),
        ScriptFault::Timeout => ToolError::new("TOOL_TIMEOUT", error.to_string()),
        _ => ToolError::new("TOOL_FAILED", error.to_string()),
    }
}
