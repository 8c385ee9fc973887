//! How much of a model's window things take.

use super::history::History;
use super::message::{Block, Message, Role};
use super::records::AssistantMessage;
use super::request::{ToolSchema, estimate_tokens};

/// An image or a file is logged as a reference, whose length says nothing.
const ATTACHMENT_TOKENS: u64 = 1000;

impl Block {
    /// An estimate, as are the others here.
    pub fn tokens(&self) -> u64 {
        match self {
            Self::Text { text } | Self::Reasoning { text } => estimate_tokens(text.len()),
            Self::ToolCall(call) => estimate_tokens(call.name.len() + call.arguments.len()),
            Self::ToolResult(result) => result.content.iter().map(Self::tokens).sum(),
            Self::Image { .. } | Self::Other(_) => ATTACHMENT_TOKENS,
        }
    }
}

impl Message {
    pub fn tokens(&self) -> u64 {
        self.content.iter().map(Block::tokens).sum()
    }
}

impl ToolSchema {
    pub fn tokens(&self) -> u64 {
        estimate_tokens(serde_json::to_vec(self).map_or(0, |json| json.len()))
    }
}

impl History {
    /// The size of the next request, from the length of its text alone.
    pub fn estimated_tokens(&self) -> u64 {
        let tools = self.header().into_iter().flat_map(|header| &header.tools);
        let tool_tokens: u64 = tools.map(|tool| tool.tokens()).sum();
        let message_tokens: u64 = self.messages().map(|message| message.tokens()).sum();
        tool_tokens + message_tokens
    }

    /// The size of the next request: what the provider counted for the last reply, while that still
    /// holds, and an estimate of what has come since.
    pub fn tokens(&self) -> u64 {
        self.counted_tokens().unwrap_or_else(|| self.estimated_tokens())
    }

    fn counted_tokens(&self) -> Option<u64> {
        let (reply, _) = self.placed().rfind(|(_, message)| message.role == Role::Assistant)?;
        let mut messages = self.placed();
        // A message that comes before the reply but was logged after it has replaced something that
        // the provider counted, so the count no longer holds.
        let (first_since_reply, _) = messages.find(|(seq, _)| *seq >= reply)?;
        if first_since_reply != reply {
            return None;
        }
        let counted = self.latest::<AssistantMessage>()?.usage?.context_tokens();
        if counted == 0 {
            return None;
        }
        Some(messages.map(|(_, message)| message.tokens()).fold(counted, u64::saturating_add))
    }
}
