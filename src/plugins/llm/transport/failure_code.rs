//! Which failure a server's status and words stand for.

use crate::log::FailureCode;

type Phrases = &'static [&'static str];

const OVERFLOW: Phrases = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "contextwindowexceeded",
    "maximum model length",
    "maximum prompt length",
    "maximum allowed input length",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "prompt token count",
    "input is too long",
    "too long and exceeds limit",
    "input token count",
    "input tokens exceed",
    "range of input length",
    "exceeded model token limit",
    "token limit exceeded",
    "too many tokens",
    "too many input tokens",
    "reduce the length of the",
    "`inputs` tokens + `max new tokens` must be",
    "`inputs` must have less than",
    // These limits are on bytes, and a shorter conversation is the cure for them too.
    "request too large",
    "request entity too large",
    "request exceeds the maximum size",
    "request payload size exceeds",
    "decoded body exceeds",
    "total message size",
];

/// Waiting does not help with these. The bare word "quota" also turns up in per-minute limits.
const QUOTA: Phrases = &[
    "insufficient quota",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "not enough balance",
    "exceeded your current quota",
    "credit balance",
    "out of credits",
    "out of budget",
    "billing hard limit",
    "budget has been exceeded",
    "usage limit reached",
    "usage limit exceeded",
    "usagelimiterror",
];

/// The provider objects to the text itself, and will do so again.
const POLICY: Phrases = &[
    "content filter",
    "content policy",
    "contentpolicyviolation",
    "content management policy",
    "content exists risk",
    "policy violation",
    "usage policy",
    "usage policies",
    "usage guidelines",
    "bio policy",
    "cyber policy",
    "data inspection failed",
    "datainspectionfailed",
    "inappropriate content",
    "sensitive content",
    "new sensitive",
    "considered high risk",
    "input was flagged",
    "safety check failed",
    "敏感内容",
];

const CLOSED_ACCOUNT: Phrases = &["been disabled", "suspended", "deactivated", "terminated"];
const RATE_LIMIT: Phrases =
    &["rate limit", "too many requests", "per min", "throttling", "rate increased too quickly"];
const AUTH: Phrases = &["authentication", "invalid api key", "unauthorized"];
const INVALID: Phrases =
    &["invalid request", "invalid image", "invalid prompt", "data residency mismatch"];

/// `clues` is the server's message with its type and code. `status` is absent inside a stream.
pub fn classify(status: Option<u16>, clues: &str) -> FailureCode {
    let clues = clues.to_lowercase().replace('_', " ");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| clues.contains(phrase));
    // A filter that is out of order has judged nothing.
    let may_be_judged = status.is_none_or(|status| status < 500) || says(&["new sensitive"]);
    match status {
        Some(402) => FailureCode::Quota,
        _ if says(QUOTA) && !says(&["per minute", "retry in"]) => FailureCode::Quota,
        Some(401) => FailureCode::Auth,
        // OpenAI and Groq say this of one request that is over a whole minute's allowance.
        _ if says(&["request too large for"]) => FailureCode::ContextWindowExceeded,
        Some(429) => FailureCode::RateLimit,
        Some(400 | 403) if says(CLOSED_ACCOUNT) && says(POLICY) => FailureCode::Auth,
        _ if may_be_judged && says(POLICY) => FailureCode::content_filter(),
        Some(403) => FailureCode::Auth,
        // Google answers a bad key with 400.
        Some(400) if says(&["api key not valid", "api key expired"]) => FailureCode::Auth,
        // Bedrock's "too many tokens, please wait" is about the minute, and not the window.
        None | Some(500..) if says(RATE_LIMIT) || says(&["tokens, please wait"]) => {
            FailureCode::RateLimit
        }
        Some(413) => FailureCode::ContextWindowExceeded,
        _ if says(OVERFLOW) => FailureCode::ContextWindowExceeded,
        Some(408) => FailureCode::Timeout,
        Some(400 | 422) => FailureCode::InvalidRequest,
        Some(500..) => FailureCode::Server,
        Some(other) => FailureCode::Other(format!("HTTP_{other}")),
        None if says(AUTH) => FailureCode::Auth,
        None if says(INVALID) => FailureCode::InvalidRequest,
        None => FailureCode::Server,
    }
}
