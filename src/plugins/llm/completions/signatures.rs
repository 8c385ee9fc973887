//! Signed reasoning as gateways pass it through chat completions.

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
    /// Google's `extra_content`, by the index of its call.
    #[serde(skip_serializing_if = "Map::is_empty")]
    calls: Map<String, Value>,
}

impl ReplySignatures {
    /// A detail's text is streamed in pieces, and its signature comes with the last.
    pub fn add_details(&mut self, details: &Value) {
        for detail in items(details).iter().filter_map(Value::as_object) {
            let continues = |last: &&mut Map<String, Value>| {
                ["type", "index"].iter().all(|&name| last.get(name) == detail.get(name))
                    && ["data", "signature"]
                        .iter()
                        .all(|&name| last.get(name).is_none_or(|it| text(it).is_empty()))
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

pub fn details(state: &Value) -> Option<&Value> {
    state.get("details")
}

pub fn of_call(state: &Value, index: usize) -> Option<&Value> {
    state.get("calls")?.get(index.to_string())
}
