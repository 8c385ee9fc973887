//! What a hook says.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::moment::HookEvent;
use crate::support::text::{join_lines, shortened};

/// Of each text that the model is given.
const TOLD_BYTES: usize = 16_000;

/// It is logged as it is.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HookOutput {
    /// Each with the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<String>,
    /// The turn is to end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub additional_context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_input: Option<Map<String, Value>>,
    /// For the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_message: Option<String>,
    /// What the model gets in place of the call's result. It is logged as that result.
    #[serde(skip)]
    pub updated_output: Option<String>,
    /// Why a guard had no say: it could not start, or ran out of time.
    #[serde(skip)]
    pub unheard: Option<String>,
}

/// The hook ran, and ended with an error of its own. That blocks nothing, as in Claude Code.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OrdinaryFailure(pub String);

impl HookOutput {
    /// From what a hook printed, be it JSON or not.
    pub fn read(hook_event: HookEvent, printed: &str) -> Self {
        Self::from_json(printed).unwrap_or_else(|| Self {
            additional_context: told(hook_event.takes_plain_text().then_some(printed)),
            ..Self::default()
        })
    }

    /// `None` unless the text is a JSON object.
    pub fn from_json(printed: &str) -> Option<Self> {
        let said = serde_json::from_str(printed).ok().filter(Value::is_object)?;
        // Older hooks have at the top what newer ones have inside.
        let field = |name: &str| said["hookSpecificOutput"].get(name).unwrap_or(&said[name]);
        // This is an object in the answer to a PermissionRequest, and otherwise a word.
        let answer = field("decision");
        let decisions = [field("permissionDecision"), answer, &answer["behavior"]];
        let decides = |word: &str| decisions.iter().any(|decision| **decision == word);
        let reasons = [field("permissionDecisionReason"), field("reason"), &answer["message"]];
        let reason = || or_unexplained(reasons.iter().find_map(|reason| reason.as_str()));
        let stop = (said["continue"] == false).then(|| or_unexplained(said["stopReason"].as_str()));
        let outputs = [field("updatedToolOutput"), field("updatedMCPToolOutput")];
        let is_allowed_here = answer["behavior"] == "allow";
        Some(Self {
            block: (decides("deny") || decides("block")).then(reason),
            ask: decides("ask").then(reason),
            halt: stop.or((answer["interrupt"] == true).then(reason)),
            additional_context: told(field("additionalContext").as_str()),
            updated_input: field("updatedInput").as_object().cloned(),
            system_message: told(said["systemMessage"].as_str().or(
                is_allowed_here.then_some(
                    "a hook's `allow` does not answer for you here; `approval-rules` can",
                ),
            )),
            updated_output: outputs.into_iter().find(|it| !it.is_null()).map(result_text),
            unheard: None,
        })
    }
}

pub fn or_unexplained(reason: Option<&str>) -> String {
    let reason = reason.map(str::trim).filter(|it| !it.is_empty());
    shortened(reason.unwrap_or("it gave no reason"), TOLD_BYTES)
}

fn told(text: Option<&str>) -> Option<String> {
    text.filter(|it| !it.trim().is_empty()).map(|it| shortened(it, TOLD_BYTES))
}

/// The text of a result, in the shapes that Claude Code's tools give theirs.
fn result_text(result: &Value) -> String {
    if let Some(printed) = result["stdout"].as_str() {
        return join_lines([printed, result["stderr"].as_str().unwrap_or_default()]);
    }
    let inner = ["file", "content", "text"].into_iter().find_map(|key| result.get(key));
    match (result, inner) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(blocks), _) => Vec::from_iter(blocks.iter().map(result_text)).join("\n"),
        (_, Some(inner)) => result_text(inner),
        _ => result.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::fuzz::{each_seed, spoil_json};

    #[test]
    fn fuzz_a_refusal_holds_whatever_else_the_hook_says() {
        let more = json!({
            "permissionDecisionReason": "你", "additionalContext": "a", "updatedInput": {"a": 1},
            "updatedToolOutput": [{"content": {"stdout": "a"}}], "decision": {"message": "b"},
        });
        each_seed(500, |rng| {
            let mut inner = more.clone();
            spoil_json(rng, &mut inner);
            let said = json!({"permissionDecision": "deny", "hookSpecificOutput": inner});
            let output = HookOutput::read(HookEvent::PreToolUse, &said.to_string());
            assert!(output.block.is_some_and(|why| !why.is_empty()), "{said}");
        });
    }
}
