//! A request to a model, and what can be said of its outcome.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::Message;

/// All that decides the bytes sent. Equality is by pointer first, so it costs little.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Request {
    pub header: Arc<RequestHeader>,
    pub messages: Vec<Arc<Message>>,
}

impl Request {
    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| message.images().next().is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestHeader {
    pub config: CallConfig,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Arc<ToolSchema>>,
    /// The adapter's resolved options, so that the request can be rebuilt after settings change.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub wire: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallConfig {
    pub provider: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<Effort>,
}

impl CallConfig {
    /// A `provider` that starts so is another agent's program, and no route leads to it.
    pub const IMPORTED: &str = "imported:";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// What the user asked for, before a route fills in its defaults.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelChoice {
    pub provider: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<Effort>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Effort {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Without the cached ones.
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    /// The server reported none, so these are reckoned from the length of the text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

/// The usual rule of thumb: four bytes to a token.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

impl Usage {
    pub fn estimate(request: &Request, reply_bytes: usize) -> Self {
        let contents: Vec<_> = request.messages.iter().map(|message| &message.content).collect();
        let sent = serde_json::to_vec(&(&request.header.tools, contents)).unwrap_or_default();
        Self {
            input_tokens: estimate_tokens(sent.len()),
            output_tokens: estimate_tokens(reply_bytes),
            estimated: true,
            ..Self::default()
        }
    }

    /// The whole request, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        let cached = [self.cache_read_tokens, self.cache_write_tokens].into_iter().flatten();
        cached.fold(self.input_tokens, u64::saturating_add)
    }

    /// How much of the context window the request and its reply fill.
    pub fn context_tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output_tokens)
    }
}

/// Why a request or a turn failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{code}: {message}")]
pub struct Failure {
    pub message: String,
    pub code: FailureCode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The server's `Retry-After`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_retry_after_ms: Option<u64>,
}

impl Failure {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self { message: message.into(), code, status: None, provider_retry_after_ms: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FailureCode {
    // Found before any I/O.
    MissingCredential,
    InvalidCredential,
    NoAdapter,
    UnknownModel,
    InvalidConfig,
    UnsupportedReasoningEffort,
    UnsupportedContent,
    // From the endpoint.
    Auth,
    Quota,
    RateLimit,
    ContextWindowExceeded,
    InvalidRequest,
    Server,
    Transport,
    Timeout,
    StreamClosed,
    MalformedResponse,
    EmptyResponse,
    // From dsh itself.
    LogWrite,
    RequestNotLogged,
    Plugin,
    /// Such as `HTTP_404`.
    #[serde(untagged)]
    Other(String),
}

impl FailureCode {
    /// The provider's filter stopped the reply.
    pub fn content_filter() -> Self {
        Self::Other("CONTENT_FILTER".to_owned())
    }

    /// The server ended the reply for a reason that is not known to mean success.
    pub fn incomplete() -> Self {
        Self::Other("INCOMPLETE_RESPONSE".to_owned())
    }
}

impl fmt::Display for FailureCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
