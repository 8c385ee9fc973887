//! Reads a refusal for the changes that might make the server accept the request.

use serde_json::json;

use super::RequestFix;
use crate::log::{Effort, Failure, FailureCode, Request};
use crate::plugins::llm::protocol::{is_effort_assumed, state_for};

type Phrases = &'static [&'static str];

const ANYTHING: Phrases = &[""];
const UNKNOWN: Phrases = &[
    "unsupported",
    "not support",
    "n't support",
    "not permitted",
    "not allow",
    "unknown",
    "unrecognized",
    "unexpected",
];
const WANTED: Phrases = &["passed back", "missing", "required"];
const CAP: Phrases = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "maximum tokens",
];
const REASONING: Phrases = &["reasoning_content", "reasoning_text", "'reasoning'", "\"reasoning\""];
const BETA: Phrases = &["anthropic-beta", "anthropic_beta", "beta flag"];
/// A refusal of earlier reasoning, and not of the effort.
const OF_HISTORY: Phrases =
    &["signature", "passed back", "reasoning_content", "encrypted", "block"];
const NO_SIGHT: Phrases = &[
    "image input is not",
    "image inputs are not",
    "support image",
    "support the image content",
    "image_url is only supported",
    "unknown variant `image",
    "not a multimodal",
    "not support multimodal",
    "not support vision",
];

/// A switch and its value, if the error has a phrase from each of the two lists.
#[rustfmt::skip]
const SWITCHES: [(&str, &str, Phrases, Phrases); 35] = [
    (OFF, "false", &["thinking", "reasoning", "effort", "budget"], ANYTHING),
    ("supportsThinkingBlockBinding", "false", &["block_binding"], UNKNOWN),
    ("supportsThinkingBlockBinding", "false", BETA, ANYTHING),
    ("supportsInterleavedThinking", "false", BETA, ANYTHING),
    ("supportsReasoningSummary", "false", &[".display", "'display'", "\"display\""], UNKNOWN),
    ("supportsTemperature", "false", &["temperature"], UNKNOWN),
    ("supportsTemperature", "false", &["temperature"], &["deprecated", "only"]),
    ("zaiToolStream", "false", &["tool_stream"], ANYTHING),
    ("supportsPromptCacheKey", "false", &["prompt_cache_key"], ANYTHING),
    ("supportsReasoningReplay", "false", &["thinking_blocks"], UNKNOWN),
    ("supportsUsageInStreaming", "false", &["stream_options", "include_usage"], ANYTHING),
    ("supportsDeveloperRole", "false", &["developer"], ANYTHING),
    ("supportsDeveloperRole", "true", &["'system'", "\"system\"", "`system`"], UNKNOWN),
    ("maxTokensField", "max_completion_tokens", &["max_completion_tokens"], &["instead"]),
    ("maxTokensField", "max_tokens", &["max_completion_tokens"], UNKNOWN),
    ("supportsMaxOutputTokens", "false", &["max_output_tokens"], UNKNOWN),
    ("supportsStore", "false", &["store"], UNKNOWN),
    ("supportsStore", "true", &["store"], &["must be"]),
    ("supportsStrictMode", "false", &["strict"], UNKNOWN),
    ("supportsLongCacheRetention", "false", &["prompt_cache_retention", ".ttl"], ANYTHING),
    ("supportsPromptCaching", "false", &["cache_control", "cachepoint", "prompt caching", "prompt_cache_key"], ANYTHING),
    ("supportsEagerToolInputStreaming", "false", &["eager_input_streaming"], ANYTHING),
    ("requiresReasoningContentOnAssistantMessages", "true", REASONING, WANTED),
    ("allowEmptySignature", "true", &["thinking"], &["passed back"]),
    ("supportsReasoningSummary", "false", &["reasoning.summary", "reasoning summaries"], ANYTHING),
    ("forceAdaptiveThinking", "true", &["thinking.type.enabled", "thinking_budget"], UNKNOWN),
    ("forceAdaptiveThinking", "false", &["adaptive", "output_config", "thinking level", "thinking_level"], UNKNOWN),
    ("supportsReasoningReplay", "false", REASONING, UNKNOWN),
    ("supportsReasoningReplay", "false", &["encrypted content", "reasoningcontent", "reasoning_details"], UNKNOWN),
    (EFFORT, "false", &["reasoning_effort", "reasoningeffort", "reasoning.effort"], UNKNOWN),
    ("requiresToolResultName", "true", &["tool.name", "function_response.name", "'name'"], &["missing", "required", "empty"]),
    ("requiresAssistantAfterToolResult", "true", &["role 'user' after role 'tool'", "in the same turn"], ANYTHING),
    ("requiresShortCallIds", "true", &["tool call id", "tool_call_id", "].id'", "tool_use.id"], &["length", "too long", "pattern"]),
    (IMAGES, "false", NO_SIGHT, ANYTHING),
    (IMAGES, "false", &["image_url", "input_image"], &["unknown", "not permitted", "unrecognized"]),
];
const EFFORT: &str = "supportsReasoningEffort";
const OFF: &str = "supportsThinkingOff";
const IMAGES: &str = "supportsImages";

/// The likeliest comes first.
pub fn changes(request: &Request, failure: &Failure) -> Vec<RequestFix> {
    let error = server_words(&failure.message).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    let is_invalid = failure.code == FailureCode::InvalidRequest;
    // llama.cpp answers an image with 500, and OpenRouter with 404.
    let may_be_blind = is_invalid || matches!(failure.status, Some(404 | 500));
    let asked_for_off = request.header.config.reasoning_effort == Some(Effort::Off);
    let switches = SWITCHES.iter().filter(|(name, _, subject, complaint)| {
        let applies = match *name {
            IMAGES => may_be_blind,
            OFF => is_invalid && asked_for_off && !says(OF_HISTORY),
            // Any other refused level is the user's to choose again: only a refused field is dropped.
            EFFORT => is_invalid && !says(&["value"]),
            _ => is_invalid,
        };
        applies && says(subject) && says(complaint)
    });
    let switches = switches.map(|(name, value, ..)| RequestFix::Switch {
        name: (*name).to_owned(),
        value: value.parse().unwrap_or_else(|_| json!(value)),
    });
    let sent = request.header.config.max_tokens;
    let cap = sent.filter(|_| is_invalid && says(CAP)).and_then(|sent| ceiling(&error, sent));
    let newest_first = || request.messages.iter().rev();
    let blames_image = is_invalid && says(&["image"])
        || failure.status == Some(413)
        || may_be_blind && says(NO_SIGHT);
    let blames_signature =
        is_invalid && says(&["signature", "thinking` block", "encrypted", "'reasoning' item"]);
    let pictured = newest_first().find(|it| blames_image && it.images().next().is_some());
    let signed = newest_first().find(|it| blames_signature && state_for(request, it).is_some());
    // The last resort, so that a default of ours never ends a session.
    let blames_default = is_invalid
        && is_effort_assumed(request)
        && says(&["thinking", "reasoning", "effort"])
        && !says(&["signature"]);
    let others = [
        cap.map(|tokens| RequestFix::Cap { tokens }),
        pictured.map(|message| RequestFix::NoImages { through: message.id.clone() }),
        signed.map(|message| RequestFix::NoSeals { through: message.id.clone() }),
        blames_default.then(|| RequestFix::Switch {
            name: "reasonsByDefault".to_owned(),
            value: json!(false),
        }),
    ];
    switches.chain(others.into_iter().flatten()).collect()
}

/// Without the address and status that come first, which are full of words and numbers.
fn server_words(message: &str) -> &str {
    let after_status = message.split_once(" answered ").and_then(|(_, rest)| rest.split_once(": "));
    after_status.map_or(message, |(_, words)| words)
}

/// Counts of tokens: a shorter number is a version, and one inside a word is part of a name.
fn counts(error: &str) -> impl Iterator<Item = u64> {
    let words = error.split(|it: char| !it.is_alphanumeric() && !matches!(it, '-' | '_'));
    words.filter_map(|word| word.parse().ok()).filter(|&count| count >= 100)
}

/// The limit that an error sets against the cap that was sent.
fn ceiling(error: &str, sent: u64) -> Option<u64> {
    let limit = counts(error).filter(|count| (1024..sent).contains(count)).max()?;
    Some(limit - u64::from(error.contains("(exclusive)")))
}
