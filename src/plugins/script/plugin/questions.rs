//! `ctx.approval` and `ctx.userQuestions`. The user is always told which plugin asks.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::agents;
use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, CallbackRole};
use super::tool_hooks::verdict_word;
use crate::core::agent::Step;
use crate::seams::approval::{self, ApprovalRequest, Approvals};
use crate::seams::questions::{AskUser, Question, Reply};
use crate::seams::scripts::Thrown;
use crate::seams::tools::Execution;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Asked {
    Approval { tool: String, reason: String },
    Questions(Vec<Question>),
}

pub async fn put(
    bridge: &PluginBridge,
    call_context: &CallContext,
    (agent, asked): (Option<String>, Asked),
) -> CallResult {
    let agent = match agent {
        Some(id) => agents::named(bridge, call_context, &id)?,
        None => agents::current(bridge, call_context)?,
    };
    let step = Step { agent, at: call_context.at, cancel: call_context.cancel.clone() };
    match asked {
        Asked::Approval { tool, reason } => {
            let mut call =
                Execution { arguments: json!({}), ..Execution::of_command(step, &tool, "") };
            if let CallbackRole::Tool { call_id, .. } = &call_context.role {
                call.call_id = call_id.clone();
            }
            approve(bridge, call, &reason).await
        }
        Asked::Questions(questions) => ask(bridge, step, questions).await,
    }
}

/// A yes is only an answer to the plugin. It widens neither its grants nor the sandbox.
async fn approve(bridge: &PluginBridge, call: Execution, reason: &str) -> CallResult {
    let question = approval::Question {
        reason: format!("plugin `{}` asks: {reason}", bridge.id),
        grant_label: "this question".to_owned(),
        grant_key: json!(["plugin", bridge.id, call.name, reason]).to_string(),
    };
    let request =
        ApprovalRequest { call: Arc::new(call), question, preview: None, offers: Vec::new() };
    Ok(verdict_word(&bridge.need::<dyn Approvals>()?.request(request).await).into())
}

async fn ask(bridge: &PluginBridge, step: Step, mut questions: Vec<Question>) -> CallResult {
    if questions.is_empty() {
        return Err(Thrown::new("TypeError", "`questions` is empty; give at least one"));
    }
    for question in &mut questions {
        question.question.insert_str(0, &format!("Plugin {}: ", bridge.id));
    }
    let asking = step.agent.ctx().serial(AskUser { step: step.clone(), questions });
    let failed = |code: &str, message: &str| Thrown::new("Error", message).with("code", code);
    match step.cancel.run_until_cancelled(asking).await.ok_or_else(agents::interrupted)? {
        Some(Reply::Answered(answers)) => Ok(json!({ "answers": answers })),
        Some(Reply::Dismissed) => Err(failed("ASK_CANCELLED", "the user gave no answer")),
        None => Err(failed("NO_PROVIDER", "nobody is there to ask")),
    }
}
