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
    pub voice: PassageRole,
    pub text: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum PassageRole {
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

impl fmt::Display for PassageRole {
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

/// Blank passages are left out. A result that was shortened later is given once, as it first was.
pub fn passages(event: &Event) -> Vec<Passage> {
    let said = if let Some(UserMessage(message)) = event.read() {
        let voice = match &message.source {
            Source::User => PassageRole::User,
            Source::Plugin { plugin } => PassageRole::Context(plugin.clone()),
            _ => PassageRole::Context("a plugin".to_owned()),
        };
        vec![(voice, message.text())]
    } else if let Some(AssistantMessage { message, .. }) = event.read() {
        vec![
            (PassageRole::Reasoning, message.reasoning()),
            (PassageRole::Assistant, message.text()),
        ]
    } else if let Some(ToolCalled { name, title, arguments, .. }) = event.read() {
        let arguments = if arguments.trim().is_empty() { "{}".to_owned() } else { arguments };
        vec![(PassageRole::Call { name, title }, arguments)]
    } else if let Some(ToolFinished { message, meta, .. }) = event.read() {
        match message.result() {
            Some(result) if !event.replaces() => {
                let failed = result.is_error || meta.failed;
                vec![(PassageRole::Result { failed }, result.text())]
            }
            _ => Vec::new(),
        }
    } else if let Some(InnerCalled { name, title, arguments, .. }) = event.read() {
        vec![(PassageRole::Call { name, title }, arguments.to_string())]
    } else if let Some(result) = event.read::<InnerFinished>() {
        vec![(PassageRole::Result { failed: result.is_error || result.meta.failed }, result.text())]
    } else if let Some(SystemMessage { message, .. }) = event.read() {
        vec![(PassageRole::System, message.text())]
    } else if let Some(TurnEnd { reason, .. }) = event.read() {
        vec![(PassageRole::Trouble, reason.trouble().unwrap_or_default())]
    } else if let Some(Titled { title }) = event.read() {
        vec![(PassageRole::Title, title)]
    } else {
        Vec::new()
    };
    let spoken = said.into_iter().filter(|(_, text)| !text.trim().is_empty());
    spoken.map(|(voice, text)| Passage { voice, text }).collect()
}
