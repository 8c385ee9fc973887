//! What an event says in words, for whoever prints, exports or searches a log.

use std::fmt;

use super::event::Event;
use super::inner::{InnerCalled, InnerFinished};
use super::message::Source;
use super::records::{
    AssistantMessage, SystemMessage, ToolCalled, ToolFinished, TurnEnd, UserMessage,
};
use super::title::Titled;

pub struct Passage {
    pub voice: Voice,
    pub text: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Voice {
    Title,
    System,
    /// Added by the plugin of that name.
    Context(String),
    User,
    Reasoning,
    Assistant,
    /// The text is its arguments.
    Call {
        name: String,
        title: String,
    },
    Result {
        failed: bool,
    },
    /// Why a turn did not complete.
    Trouble,
}

impl fmt::Display for Voice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Context(plugin) => return write!(f, "context from {plugin}"),
            Self::Call { name, .. } => return write!(f, "call to {name}"),
            Self::Title => "title",
            Self::System => "system prompt",
            Self::User => "user",
            Self::Reasoning => "reasoning",
            Self::Assistant => "assistant",
            Self::Result { failed: false } => "result",
            Self::Result { failed: true } => "failed result",
            Self::Trouble => "turn ended",
        })
    }
}

/// None is blank. A result that was shortened later is given once, as it first was.
pub fn passages(event: &Event) -> Vec<Passage> {
    let said = if let Some(UserMessage(message)) = event.read() {
        let voice = match &message.source {
            Source::User => Voice::User,
            Source::Plugin { plugin } => Voice::Context(plugin.clone()),
            _ => Voice::Context("a plugin".to_owned()),
        };
        vec![(voice, message.text())]
    } else if let Some(AssistantMessage { message, .. }) = event.read() {
        vec![(Voice::Reasoning, message.reasoning()), (Voice::Assistant, message.text())]
    } else if let Some(ToolCalled { name, title, arguments, .. }) = event.read() {
        let arguments = if arguments.trim().is_empty() { "{}".to_owned() } else { arguments };
        vec![(Voice::Call { name, title }, arguments)]
    } else if let Some(ToolFinished { message, meta, .. }) = event.read() {
        let result = message.result().filter(|_| !event.replaces()).into_iter();
        result.map(|it| (Voice::Result { failed: it.is_error || meta.failed }, it.text())).collect()
    } else if let Some(InnerCalled { name, title, arguments, .. }) = event.read() {
        vec![(Voice::Call { name, title }, arguments.to_string())]
    } else if let Some(result) = event.read::<InnerFinished>() {
        vec![(Voice::Result { failed: result.is_error || result.meta.failed }, result.text())]
    } else if let Some(SystemMessage { message, .. }) = event.read() {
        vec![(Voice::System, message.text())]
    } else if let Some(TurnEnd { reason, .. }) = event.read() {
        vec![(Voice::Trouble, reason.trouble().unwrap_or_default())]
    } else {
        Vec::from_iter(event.read().map(|Titled { title }| (Voice::Title, title)))
    };
    let spoken = said.into_iter().filter(|(_, text)| !text.trim().is_empty());
    spoken.map(|(voice, text)| Passage { voice, text }).collect()
}
