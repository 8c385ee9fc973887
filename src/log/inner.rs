//! The calls that a program makes from inside another call. The model never sees them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::card::Card;
use super::event::Record;
use super::message::{Block, CallId, text_of};

/// Written before the tool's body runs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InnerCalled {
    pub root_call_id: CallId,
    pub parent_call_id: CallId,
    pub sub_call_id: CallId,
    pub name: String,
    pub arguments: Value,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
}

impl Record for InnerCalled {
    const TYPE: &str = "tool/ptc-dispatch-start";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InnerFinished {
    #[serde(flatten)]
    pub call: InnerCalled,
    #[serde(default)]
    pub is_error: bool,
    pub content: Vec<Block>,
    #[serde(default)]
    pub meta: Card,
}

impl Record for InnerFinished {
    const TYPE: &str = "tool/ptc-dispatch";
}

impl InnerFinished {
    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}
