//! The events that make up a turn. Other events are defined beside the seam that writes them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::card::Card;
use super::event::Record;
use super::message::{CallId, Message};
use super::request::{Failure, FailureCode, RequestHeader, Usage};
use super::window::WindowSource;

/// Both count from 1; steps start again in each turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepId {
    pub turn: u32,
    pub step: u32,
}

impl StepId {
    /// The one after it in its turn.
    pub fn next(self) -> Self {
        Self { step: self.step.wrapping_add(1), ..self }
    }
}

#[derive(Serialize, Deserialize)]
pub struct TurnStart {
    pub turn: u32,
}

impl Record for TurnStart {
    const TYPE: &str = "turn/start";
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TurnEnd {
    pub turn: u32,
    pub reason: EndReason,
}

impl Record for TurnEnd {
    const TYPE: &str = "turn/end";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EndReason {
    Completed,
    Aborted {
        reason: Aborter,
    },
    /// A plugin refused the step.
    Blocked,
    Error {
        error: Failure,
    },
    MaxTokens,
    /// The process died; written on resume.
    Interrupted,
}

impl EndReason {
    /// What to tell the user, unless the turn completed.
    pub fn trouble(&self) -> Option<String> {
        Some(match self {
            Self::Completed => return None,
            Self::Aborted { .. } => "interrupted".to_owned(),
            Self::Blocked => "a plugin blocked the turn".to_owned(),
            Self::Error { error } if error.code == FailureCode::ContextWindowExceeded => {
                format!("{error}; start a new session, or switch to a model with a larger window")
            }
            Self::Error { error } => error.to_string(),
            Self::MaxTokens => {
                "the reply hit the output limit; ask it to go on, or raise `maxTokens`".to_owned()
            }
            Self::Interrupted => "dsh stopped in the middle of this turn".to_owned(),
        })
    }
}

impl From<Failure> for EndReason {
    fn from(error: Failure) -> Self {
        Self::Error { error }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Aborter {
    User,
    /// Also stands for the causes that only imported logs have.
    #[serde(other)]
    Disposed,
}

#[derive(Serialize, Deserialize)]
pub struct StepStart(pub StepId);

impl Record for StepStart {
    const TYPE: &str = "step/start";
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StepEnd(pub StepId);

impl Record for StepEnd {
    const TYPE: &str = "step/end";
}

#[derive(Serialize, Deserialize)]
pub struct SystemMessage {
    #[serde(flatten)]
    pub at: StepId,
    pub message: Message,
}

impl Record for SystemMessage {
    const TYPE: &str = "system/message";
    const VISIBLE: bool = true;
}

#[derive(Serialize, Deserialize)]
pub struct UserMessage(pub Message);

impl Record for UserMessage {
    const TYPE: &str = "user/message";
    const VISIBLE: bool = true;
}

#[derive(Serialize, Deserialize)]
pub struct AssistantMessage {
    #[serde(flatten)]
    pub at: StepId,
    pub message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The deltas and their times. No fold reads them.
    #[serde(default, skip_deserializing)]
    pub stream: Vec<Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// It ended at the output limit.
    #[serde(default, rename = "cutOff", skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
}

impl Record for AssistantMessage {
    const TYPE: &str = "assistant/message";
    const VISIBLE: bool = true;
}

/// A request that failed. What it streamed is kept here and never shown to the model.
#[derive(Serialize, Deserialize)]
pub struct AssistantAttempt {
    #[serde(flatten)]
    pub at: StepId,
    #[serde(default, skip_deserializing)]
    pub stream: Vec<Value>,
}

impl Record for AssistantAttempt {
    const TYPE: &str = "assistant/attempt";
}

/// Written before the tool's body runs. A call through the gateway has the inner tool's name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCalled {
    #[serde(flatten)]
    pub at: StepId,
    pub call_id: CallId,
    pub name: String,
    pub arguments: String,
    /// What the call acts on, for people: the command, the path, the pattern.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
}

impl Record for ToolCalled {
    const TYPE: &str = "tool/call";
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolFinished {
    #[serde(flatten)]
    pub at: StepId,
    pub message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorTag>,
    #[serde(default)]
    pub meta: Card,
}

impl Record for ToolFinished {
    const TYPE: &str = "tool/result";
    const VISIBLE: bool = true;
}

impl ToolFinished {
    pub fn error(at: StepId, call_id: CallId, code: &str, message: &str) -> Self {
        Self {
            at,
            message: Message::tool_result(call_id, format!("Error: {message}"), true),
            error: Some(ErrorTag { name: "ToolError".to_owned(), code: code.to_owned() }),
            meta: Card::default(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorTag {
    pub name: String,
    pub code: String,
}

/// Written whenever the next request's header differs from the last.
#[derive(Serialize, Deserialize)]
pub struct HeaderChanged {
    pub header: RequestHeader,
    pub reason: HeaderReason,
}

impl Record for HeaderChanged {
    const TYPE: &str = "request/header";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HeaderReason {
    Initial,
    #[serde(other)]
    Change,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestContext {
    pub provider: String,
    pub model: String,
    pub context_window: u64,
    #[serde(default, skip_serializing_if = "WindowSource::is_stated")]
    pub window_source: WindowSource,
}

impl Record for RequestContext {
    const TYPE: &str = "request/context";
}

/// Marks where a resumed session picks up, or a fork.
#[derive(Default, Serialize, Deserialize)]
pub struct Resumed {
    /// What came before was copied from the parent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

impl Record for Resumed {
    const TYPE: &str = "session/end-seed";
}
