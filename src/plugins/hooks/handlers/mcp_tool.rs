//! A hook that calls a tool of an MCP server. The call is the user's, so no rule or hook judges it.

use std::sync::LazyLock;

use anyhow::Context as _;
use regex::{Captures, Regex};
use serde_json::{Deserializer, Value, json};

use super::super::dialect::usual_name;
use super::super::hook::{BoundHook, McpAction};
use super::super::output::{HookOutput, OrdinaryFailure};
use crate::core::agent::Step;
use crate::log::{CallId, StepId, ToolCall};
use crate::seams::tools::{Execution, Target, Tools, UnknownTool};

pub async fn run(
    bound: &BoundHook,
    action: &McpAction,
    payload: &Value,
) -> anyhow::Result<HookOutput> {
    // A subagent may have been denied the tool.
    let agent = bound.agent.root();
    let tools = agent.ctx().get::<dyn Tools>().context("there are no tools")?;
    let step = Step { agent: agent.clone(), at: StepId::default(), cancel: Default::default() };
    let wanted = format!("mcp__{}__{}", action.server, action.tool);
    let wanted = wanted.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    // This waits for a server that is still starting.
    agent.ctx().serial(UnknownTool(Execution::of_command(step.clone(), &wanted, "").into())).await;
    let offered = tools.all(agent.ctx());
    let schema = offered.iter().find(|schema| usual_name(&schema.name) == wanted);
    let name = schema.context("its server is not connected, or has no such tool")?.name.clone();

    let input = if action.input.is_null() { json!({}) } else { filled(&action.input, payload) };
    let asked = ToolCall { id: CallId::default(), name, arguments: input.to_string() };
    let call = tools.resolve(&step, &asked);
    let outcome = match &call.target {
        Target::Run(tool) => tool.run(&call).await,
        Target::Answer(outcome) => outcome.clone(),
    };
    match outcome {
        Ok(output) => {
            // The result's structured data may follow its text, and must not hide a decision there.
            let mut values = Deserializer::from_str(&output.text).into_iter::<Value>();
            let first = values.next().and_then(Result::ok).filter(Value::is_object);
            let text = first.map_or(output.text.clone(), |object| object.to_string());
            Ok(HookOutput::read(bound.hook.hook_event, &text))
        }
        Err(error) if error.code == "MCP_ERROR" => Err(OrdinaryFailure(error.message).into()),
        Err(error) => Err(error.into()),
    }
}

/// Puts a field of the hook's input in the place of each `${tool_input.file_path}` or the like.
fn filled(input: &Value, payload: &Value) -> Value {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Za-z0-9_.]+)\}").expect("it is valid"));
    let field = |place: &Captures| match place[1].split('.').fold(payload, |it, name| &it[name]) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match input {
        Value::String(text) => PLACE.replace_all(text, field).into(),
        Value::Array(items) => items.iter().map(|item| filled(item, payload)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), filled(value, payload))).collect()
        }
        other => other.clone(),
    }
}
