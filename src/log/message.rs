//! Messages, in the one shape that every model protocol is translated from and to.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub role: Role,
    pub content: Vec<Block>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    /// Also the role of tool results and of context that plugins add.
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Block {
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    /// In a user's message or a tool's result.
    Image {
        attachment: Image,
    },
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    #[serde(untagged)]
    Other(Value),
}

/// An image in the store of attachments. The log holds only this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// `sha256:` and the digest of its bytes.
    pub attachment_id: String,
    pub media_type: String,
    pub bytes: u64,
    pub width: u32,
    pub height: u32,
    /// The name of the file that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}x{}", self.name.as_deref().unwrap_or("image"), self.width, self.height)
    }
}

/// Unique within a session, whatever ids the model gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId(pub String);

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: CallId,
    /// As the model wrote it: it may be empty, or no tool's name.
    pub name: String,
    /// As the model wrote it: it need not be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub tool_call_id: CallId,
    pub content: Vec<Block>,
    #[serde(default)]
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Source {
    /// A human.
    User,
    Model {
        provider: String,
        model: String,
        /// What the adapter needs to send the message back to its maker.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay_state: Option<Value>,
    },
    Tool {
        call_id: CallId,
    },
    Plugin {
        plugin: String,
    },
    #[serde(untagged)]
    Other(Value),
}

impl ToolCall {
    /// Adds the next piece of a call that is streaming.
    pub fn absorb(&mut self, delta: &Self) {
        if !delta.id.0.is_empty() {
            self.id = delta.id.clone();
        }
        if !delta.name.is_empty() {
            self.name.clone_from(&delta.name);
        }
        self.arguments += &delta.arguments;
    }
}

impl Message {
    pub fn new(role: Role, content: Vec<Block>, source: Source) -> Self {
        Self { id: Uuid::new_v4().to_string(), role, content, source }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Block::text(text)], Source::User)
    }

    /// Something that `plugin` tells the model.
    pub fn context(plugin: &str, text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Block::text(text)], Source::Plugin { plugin: plugin.to_owned() })
    }

    pub fn tool_result(call_id: CallId, text: impl Into<String>, is_error: bool) -> Self {
        let content = vec![Block::text(text)];
        let result = ToolResult { tool_call_id: call_id.clone(), content, is_error };
        Self::new(Role::User, vec![Block::ToolResult(result)], Source::Tool { call_id })
    }

    pub fn is_from(&self, name: &str) -> bool {
        matches!(&self.source, Source::Plugin { plugin } if plugin == name)
    }

    pub fn text(&self) -> String {
        text_of(&self.content)
    }

    pub fn reasoning(&self) -> String {
        let parts = self.content.iter().filter_map(|block| match block {
            Block::Reasoning { text } => Some(text.as_str()),
            _ => None,
        });
        parts.collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// Its own, or those of its result.
    pub fn images(&self) -> impl DoubleEndedIterator<Item = &Image> {
        let blocks = self.result().map_or(&self.content, |result| &result.content);
        blocks.iter().filter_map(|block| match block {
            Block::Image { attachment } => Some(attachment),
            _ => None,
        })
    }

    /// Adds to it, or to its result.
    pub fn attach(&mut self, images: impl IntoIterator<Item = Image>) {
        let blocks = images.into_iter().map(|attachment| Block::Image { attachment });
        match &mut self.content[..] {
            [Block::ToolResult(result)] => result.content.extend(blocks),
            _ => self.content.extend(blocks),
        }
    }

    pub fn result(&self) -> Option<&ToolResult> {
        self.content.iter().find_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        })
    }
}

impl ToolResult {
    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

pub fn text_of(blocks: &[Block]) -> String {
    let parts = blocks.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.as_str()),
        _ => None,
    });
    parts.collect()
}
