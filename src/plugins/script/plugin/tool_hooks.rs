//! A script's listeners on the way of a call. They can refuse more, and never allow more.

use serde::Deserialize;
use serde_json::json;

use super::agents::{Content, Said};
use super::call_frame::{CallContext, Callback};
use super::hooks::Rest;
use super::tool_results::{result_of, whole_result_of};
use super::tools::output;
use crate::core::agent::Queue;
use crate::kernel::Next;
use crate::seams::approval::{ApprovalRequest, Question, Verdict};
use crate::seams::scripts::ScriptError;
use crate::seams::tools::{
    Decision, Execute, Execution, Outcome, Output, PostExecute, PreExecute, ToolError,
};

const DENIED: &str = "TOOL_DENIED";

impl Callback {
    fn denial(&self, what: &str, call: &Execution, error: &ScriptError) -> ToolError {
        if call.step.cancel.is_cancelled() {
            ToolError::aborted()
        } else {
            ToolError::new(DENIED, format!("denied, since {}", self.blame(what, error)))
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Ruling {
    Allow,
    Ask { reason: Option<String> },
    Deny { reason: String },
}

pub async fn pre_execute(hook: Callback, event: PreExecute, next: Next<PreExecute>) -> Decision {
    let call = event.0.clone();
    let shown = |decision: &Decision| match decision {
        Decision::Allow => json!({ "kind": "allow" }),
        Decision::Ask(question) => json!({ "kind": "ask", "reason": question.reason }),
        Decision::Deny(error) => json!({ "kind": "deny", "reason": error.message }),
    };
    let heard = (CallContext::during(&call.step), json!([call]));
    let (answer, rest) = hook.around(heard, (event, next), shown).await;
    let reason = match answer {
        Ok(None | Some(Ruling::Allow)) => return rest.output().await,
        Ok(Some(Ruling::Ask { reason })) => reason,
        Ok(Some(Ruling::Deny { reason })) => return Decision::Deny(ToolError::new(DENIED, reason)),
        Err(error) => return Decision::Deny(hook.denial("a hook", &call, &error)),
    };
    let reason = reason.as_deref().unwrap_or("may this run?");
    rest.output().await.and(Decision::Ask(Question {
        reason: format!("plugin `{}` asks: {reason}", hook.bridge.id),
        grant_label: "this call".to_owned(),
        grant_key: format!("{} {} {}", hook.bridge.id, call.name, call.arguments),
    }))
}

/// Upstream has fewer outcomes than we do.
pub fn verdict_word(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::AllowedOnce | Verdict::AllowedForSession => "allowed-once",
        Verdict::Cancelled => "cancelled",
        Verdict::Unavailable => "unavailable",
        Verdict::Rejected(_) | Verdict::Forbidden => "rejected",
    }
}

pub async fn approval(
    hook: Callback,
    event: ApprovalRequest,
    next: Next<ApprovalRequest>,
) -> Verdict {
    let (call, reason) = (&event.call, &event.question.reason);
    let asked = json!([{ "agent": call.agent(), "toolName": call.name, "callId": call.call_id,
        "arguments": call.arguments, "reason": reason }]);
    let shown = |verdict: &Verdict| json!(verdict_word(verdict));
    let heard = (CallContext::during(&call.step), asked);
    match hook.around::<_, String>(heard, (event, next), shown).await {
        (Ok(None), rest) => rest.output().await,
        (Ok(Some(answer)), rest) if answer.starts_with("allowed") => {
            hook.bridge.warn("it tried to approve a call, which only the user can do");
            rest.output().await
        }
        (Ok(Some(_)), _) => Verdict::Rejected(None),
        (Err(error), _) => {
            hook.bridge.report("its `approval/request` listener", &error);
            Verdict::Rejected(None)
        }
    }
}

pub async fn guard(hook: Callback, event: Execute, next: Next<Execute>) -> Outcome {
    let call = &event.0;
    match hook.call(CallContext::during(&call.step), "hear", json!([call])).await {
        Ok(None) => next.run(event).await,
        Ok(Some::<String>(reason)) => Err(ToolError::new(DENIED, reason)),
        Err(error) => Err(hook.denial("the guard", call, &error)),
    }
}

/// The user's card stays. Whatever else carried the old text goes.
fn reworded(outcome: Outcome, Content(text): Content) -> Outcome {
    match outcome {
        Ok(Output { card, .. }) => Ok(Output { card, ..Output::new(text, "") }),
        Err(error) => Err(ToolError::new(error.code, text.trim_start_matches("Error: "))),
    }
}

pub async fn execute(hook: Callback, event: Execute, next: Next<Execute>) -> Outcome {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Replacement {
        #[serde(default)]
        is_error: bool,
        content: Content,
    }
    let call = event.0.clone();
    let heard = (CallContext::during(&call.step), json!([call]));
    match hook.around(heard, (event, next), result_of).await {
        (Ok(None), rest) => rest.output().await,
        (Ok(Some(Replacement { is_error, content })), rest) => match rest {
            Rest::Ran(outcome) if outcome.is_err() == is_error => reworded(outcome, content),
            _ if is_error => reworded(Err(ToolError::new("TOOL_FAILED", "")), content),
            _ => Ok(output(content.0)),
        },
        (Err(error), Rest::Skipped(..)) => Err(hook.denial("a hook", &call, &error)),
        (Err(error), Rest::Ran(_)) => Err(withheld(&hook, &call, &error)),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    #[serde(flatten)]
    finding: Finding,
    #[serde(default)]
    additional_contexts: Vec<Said>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Finding {
    Accept { content: Option<Content> },
    Block { feedback: Content },
}

pub async fn post_execute(hook: Callback, event: PostExecute, next: Next<PostExecute>) -> Outcome {
    let call = event.call.clone();
    let before = whole_result_of(&call, &event.outcome).await;
    let heard = (CallContext::during(&call.step), json!([call, before]));
    let shown = |outcome: &Outcome| match result_of(outcome) {
        after if after["content"] == before["content"] => json!({ "kind": "accept" }),
        after => json!({ "kind": "accept", "content": after["content"] }),
    };
    let (answer, rest) = hook.around(heard, (event, next), shown).await;
    let Some(Review { finding, additional_contexts }) =
        answer.map_err(|error| withheld(&hook, &call, &error))?
    else {
        return rest.output().await;
    };
    for said in additional_contexts {
        call.agent().send(Queue::NextStep, said.context(&hook.bridge.id));
    }
    match (finding, rest) {
        (Finding::Block { feedback }, _) => Err(ToolError::new("TOOL_BLOCKED", feedback.0)),
        (Finding::Accept { content: None }, rest) => rest.output().await,
        (Finding::Accept { content: Some(content) }, Rest::Ran(outcome)) => {
            reworded(outcome, content)
        }
        (Finding::Accept { content: Some(content) }, Rest::Skipped(event, next)) => {
            next.run(PostExecute { outcome: reworded(event.outcome, content), ..event }).await
        }
    }
}

/// The hook may be there to keep something in the result from the model.
fn withheld(hook: &Callback, call: &Execution, error: &ScriptError) -> ToolError {
    if call.step.cancel.is_cancelled() {
        return ToolError::aborted();
    }
    let why = hook.blame("a hook", error);
    ToolError::new(
        "TOOL_BLOCKED",
        format!("the call ended, but its result is withheld, since {why}"),
    )
}

pub async fn result(hook: Callback, event: PostExecute, next: Next<PostExecute>) -> Outcome {
    let call = event.call.clone();
    let outcome = next.run(event).await;
    let result = whole_result_of(&call, &outcome).await;
    hook.tell("tools/result", CallContext::of(Some(call.agent())), json!([call, result]));
    outcome
}
