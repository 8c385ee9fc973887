//! Signed reasoning as gateways pass it through chat completions.

use std::ops::Not;

use serde::Serialize;
use serde_json::{Map, Value};

use super::wire::ReasoningField;
use crate::plugins::llm::protocol::lenient_json::{items, text};

/// What is kept with a reply, to be sent back with it.
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplySignatures {
    #[serde(flatten)]
    pub field: Option<ReasoningField>,
    /// OpenRouter's `reasoning_details`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<Map<String, Value>>,
    /// LiteLLM's `thinking_blocks`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blocks: Vec<Map<String, Value>>,
    /// The reasoning came as a part of the content, as Mistral's does.
    #[serde(skip_serializing_if = "Not::not")]
    in_content: bool,
    /// Google's `extra_content`, by the index of its call.
    #[serde(skip_serializing_if = "Map::is_empty")]
    calls: Map<String, Value>,
}

impl ReplySignatures {
    /// Keeps what one delta has of them.
    pub fn add_delta(&mut self, delta: &Value) {
        self.add_details(&delta["reasoning_details"]);
        self.add_blocks(&delta["thinking_blocks"]);
        let has_thinking_part = items(&delta["content"]).iter().any(|it| it["thinking"].is_array());
        self.in_content = self.field.is_none() && (self.in_content || has_thinking_part);
    }

    /// A block's text is streamed in pieces, and its signature ends it.
    fn add_blocks(&mut self, pieces: &Value) {
        for piece in items(pieces).iter().filter_map(Value::as_object) {
            let continues = |last: &&mut Map<String, Value>| {
                !is_sealed(last) && last.get("type") == piece.get("type")
            };
            let Some(block) = self.blocks.last_mut().filter(continues) else {
                self.blocks.push(piece.clone());
                continue;
            };
            let more = piece.get("thinking").map_or("", text);
            // Some versions repeat the whole text beside the signature.
            if let Value::String(so_far) = block.entry("thinking").or_insert_with(|| "".into())
                && !(is_sealed(piece) && so_far == more)
            {
                *so_far += more;
            }
            if let Some(signature) = piece.get("signature") {
                block.insert("signature".to_owned(), signature.clone());
            }
        }
    }

    /// A detail's text is streamed in pieces, and its signature comes with the last.
    fn add_details(&mut self, details: &Value) {
        for detail in items(details).iter().filter_map(Value::as_object) {
            let continues = |last: &&mut Map<String, Value>| {
                ["type", "index"].iter().all(|&name| last.get(name) == detail.get(name))
                    && !is_sealed(last)
            };
            let Some(last) = self.details.last_mut().filter(continues) else {
                self.details.push(detail.clone());
                continue;
            };
            for (name, value) in detail.iter().filter(|(_, value)| !value.is_null()) {
                match (name.as_str(), last.entry(name).or_insert(Value::Null)) {
                    ("text" | "summary", Value::String(so_far)) => *so_far += text(value),
                    (_, slot) => *slot = value.clone(),
                }
            }
        }
    }

    pub fn add_to_call(&mut self, index: usize, extra: &Value) {
        if extra.is_object() {
            self.calls.insert(index.to_string(), extra.clone());
        }
    }
}

fn is_sealed(block: &Map<String, Value>) -> bool {
    ["data", "signature"].iter().any(|&name| block.get(name).is_some_and(|it| !text(it).is_empty()))
}

/// Claude refuses a block that has no signature.
pub fn blocks(state: &Value) -> Vec<&Map<String, Value>> {
    items(&state["blocks"]).iter().filter_map(Value::as_object).filter(|it| is_sealed(it)).collect()
}

pub fn came_in_content(state: &Value) -> bool {
    state["inContent"] == true
}

pub fn details(state: &Value) -> Option<&Value> {
    state.get("details")
}

pub fn of_call(state: &Value, index: usize) -> Option<&Value> {
    state.get("calls")?.get(index.to_string())
}
