//! When a failed request is sent again, and what the log says of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::log::{Failure, FailureCode, Record, StepId};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RetryPolicy {
    /// `normal` retries the listed codes; `always` retries all but a policy stop, without limit.
    pub mode: RetryMode,
    /// How many times a failed request is sent again (5, and 12 after a rate limit).
    pub max_retries: Option<u32>,
    /// The failures that `normal` retries.
    pub retryable_codes: Vec<FailureCode>,
    /// How long to wait when the server does not say.
    pub backoff: Backoff,
}

impl RetryPolicy {
    pub fn most_retries(&self, code: &FailureCode) -> u32 {
        // With the usual waits, twelve retries outlast a limit that is counted by the minute.
        self.max_retries.unwrap_or(if *code == FailureCode::RateLimit { 12 } else { 5 })
    }
}

impl Default for RetryPolicy {
    fn default() -> Self {
        use FailureCode::*;
        Self {
            mode: RetryMode::Normal,
            max_retries: None,
            retryable_codes: vec![
                EmptyResponse,
                MalformedResponse,
                RateLimit,
                Server,
                StreamClosed,
                Timeout,
                Transport,
            ],
            backoff: Backoff::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RetryMode {
    Normal,
    Always,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Backoff {
    /// The first wait, in milliseconds. Each later one doubles.
    pub initial_delay_ms: u64,
    /// The longest wait, in milliseconds.
    pub max_delay_ms: u64,
    /// The share of a wait that is left to chance, from 0 to 1.
    pub jitter_ratio: f64,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { initial_delay_ms: 500, max_delay_ms: 10_000, jitter_ratio: 0.1 }
    }
}

/// A wait before the request is sent again has begun.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetryScheduled {
    pub retry_id: String,
    #[serde(flatten)]
    pub at: StepId,
    pub provider: String,
    pub mode: RetryMode,
    pub retry: u32,
    /// Absent when there is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<u32>,
    pub delay_ms: u64,
    pub failure: Failure,
}

impl Record for RetryScheduled {
    const TYPE: &str = "llm/retry";
}

/// That wait is over.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetryStarted {
    pub retry_id: String,
    #[serde(flatten)]
    pub at: StepId,
    pub retry: u32,
}

impl Record for RetryStarted {
    const TYPE: &str = "llm/retry-started";
}
