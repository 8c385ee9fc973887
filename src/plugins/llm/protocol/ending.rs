//! What a finish reason means, in any protocol's words.

use serde_json::Value;

use super::lenient_json::{items, text};
use crate::core::llm::FinishReason;
use crate::log::{Failure, FailureCode};

/// `None` if `reason` is a word for no reason. Only a word that is known to mean success is taken
/// for it. `carrier` is the object that held the reason, and may say more about a failure.
pub fn ending(reason: &str, carrier: &Value) -> Result<Option<FinishReason>, Failure> {
    let failed = |code, what: &str| {
        let message = format!("{what} (finish reason `{reason}`){}", explanation(carrier));
        Err(Failure::new(code, message))
    };
    match reason.trim().to_ascii_lowercase().as_str() {
        "" | "null" | "none" | "finish_reason_unspecified" => Ok(None),
        "stop" | "stop_sequence" | "end" | "end_turn" | "eos" | "eos_token" | "complete"
        | "completed" | "finished" | "normal" | "tool_call" | "tool_calls" | "tool_use"
        | "function_call" => Ok(Some(FinishReason::Stop)),
        "length" | "max_tokens" | "max_output_tokens" | "model_length" | "continuation"
        | "pause_turn" => Ok(Some(FinishReason::MaxTokens)),
        "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "sensitive"
        | "safety"
        | "refusal"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "language"
        | "escalation"
        | "pup_limited_disabled"
        | "image_safety"
        | "image_recitation"
        | "image_prohibited_content"
        | "model_armor" => {
            failed(FailureCode::content_filter(), "the provider's content filter stopped the reply")
        }
        "model_context_window_exceeded" => {
            failed(FailureCode::ContextWindowExceeded, "the context window is full")
        }
        "malformed_function_call"
        | "malformed_model_output"
        | "malformed_response"
        | "malformed_tool_use"
        | "unexpected_tool_call"
        | "too_many_tool_calls"
        | "schema_enforcement_failed" => {
            failed(FailureCode::MalformedResponse, "the server could not read what the model wrote")
        }
        "error" | "network_error" | "insufficient_system_resource" | "abort" | "aborted" => {
            failed(FailureCode::Server, "the server gave up on the reply")
        }
        _ => {
            failed(FailureCode::incomplete(), "the server ended the reply, and not as a whole one")
        }
    }
}

/// The provider's own words on why it stopped, to follow ours. Empty if it gave none.
pub fn explanation(carrier: &Value) -> String {
    // Anthropic's details come in the same form through Bedrock.
    let details =
        [carrier, &carrier["additionalModelResponseFields"]].map(|it| &it["stop_details"]);
    let sentences = details.iter().map(|it| &it["explanation"]);
    let sentences = sentences.chain([&carrier["finishMessage"], &carrier["blockReasonMessage"]]);
    let sentence = sentences.map(text).find(|it| !it.is_empty());

    let google = items(&carrier["safetyRatings"]).iter().filter(|it| it["blocked"] == true);
    let named = details.into_iter().chain(google).map(|it| text(&it["category"]));
    let azure = carrier["content_filter_results"].as_object().into_iter().flatten();
    let azure = azure.filter(|(_, it)| it["filtered"] == true).map(|(name, _)| name.as_str());
    let categories: Vec<_> = named.chain(azure).filter(|it| !it.is_empty()).collect();

    let mut said = String::new();
    if !categories.is_empty() {
        said += &format!(", under the category {}", categories.join(" and "));
    }
    if let Some(sentence) = sentence {
        said += &format!(": {sentence}");
    }
    said
}
