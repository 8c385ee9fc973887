//! The fewest tokens that any tokenizer makes of a request. The usual estimate from bytes can be
//! several times too high, as for indented or ruled text, so it cannot prove that text was lost.

use std::sync::Arc;

use serde_json::Value;

use crate::log::{Block, Message, Request};

/// Scripts with no spaces reach about two characters to a token, and others about five.
const MOST_LETTERS_IN_A_TOKEN: usize = 6;

pub fn of_request(request: &Request) -> u64 {
    let tools = request.header.tools.iter();
    let tools = tools.map(|tool| of_text(&tool.description) + of_schema(&tool.parameters));
    tools.sum::<u64>() + of_messages(&request.messages)
}

pub fn of_messages(messages: &[Arc<Message>]) -> u64 {
    messages.iter().flat_map(|message| &message.content).map(of_block).sum()
}

/// Servers may rightly leave out earlier reasoning and images.
fn of_block(block: &Block) -> u64 {
    match block {
        Block::Text { text } => of_text(text),
        Block::ToolCall(call) => {
            of_json(&serde_json::from_str(&call.arguments).unwrap_or_default())
        }
        Block::ToolResult(result) => result.content.iter().map(of_block).sum(),
        Block::Reasoning { .. } | Block::Image { .. } | Block::Other(_) => 0,
    }
}

/// Chat templates spell a schema in their own ways, and keep only the descriptions as they are.
fn of_schema(schema: &Value) -> u64 {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(_, property)| 1 + of_json(&property["description"])).sum()
}

fn of_json(value: &Value) -> u64 {
    match value {
        Value::String(text) => of_text(text),
        Value::Array(items) => items.iter().map(of_json).sum(),
        Value::Object(fields) => fields.values().map(of_json).sum(),
        _ => 0,
    }
}

/// Tokenizers split text into words before they merge anything, so each word is at least a token.
fn of_text(text: &str) -> u64 {
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let tokens = words.map(|word| {
        let letters = word.chars().filter(|letter| !letter.is_ascii()).count();
        (letters / MOST_LETTERS_IN_A_TOKEN).max(1)
    });
    tokens.sum::<usize>() as u64
}
