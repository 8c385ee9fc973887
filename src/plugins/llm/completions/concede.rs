//! Reads a refused request's error for a switch that would make the server accept it.

use crate::plugins::llm::protocol::{Compat, MaxTokensField};

const UNKNOWN: [&str; 6] =
    ["unsupported", "not supported", "not permitted", "not allowed", "unknown", "unrecognized"];

/// Sets that switch, and returns it as it is written in settings. None of these changes what the
/// user asked of the model, which is why a refused effort is not among them.
pub fn concede(compat: &mut Compat, error: &str) -> Option<&'static str> {
    let error = error.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    let names_reasoning =
        says(&["reasoning_content", "reasoning_text", "'reasoning'", "\"reasoning\""]);
    if says(&["stream_options", "include_usage"]) && compat.supports_usage_in_streaming.fill(false)
    {
        Some("supportsUsageInStreaming: false")
    } else if says(&["developer"]) && compat.supports_developer_role.fill(false) {
        Some("supportsDeveloperRole: false")
    } else if says(&["max_completion_tokens"])
        && says(&["instead"])
        && compat.max_tokens_field.fill(MaxTokensField::MaxCompletionTokens)
    {
        Some("maxTokensField: max_completion_tokens")
    } else if names_reasoning
        && says(&["passed back", "missing"])
        && compat.requires_reasoning_content_on_assistant_messages.fill(true)
    {
        Some("requiresReasoningContentOnAssistantMessages: true")
    } else if names_reasoning && says(&UNKNOWN) && compat.supports_reasoning_replay.fill(false) {
        Some("supportsReasoningReplay: false")
    } else {
        None
    }
}
