//! One tool through which the model reaches all the others.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::AnyTool;
use crate::log::ToolSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Presentation {
    Native,
    #[serde(alias = "code")]
    Ptc,
    Both,
}

#[derive(Clone)]
pub struct Front {
    pub tool: Arc<dyn AnyTool>,
    /// `None` leaves it to the user's settings.
    pub mode: Option<Presentation>,
    /// Words the tools behind it, as the end of its description.
    pub declare: fn(&[Declared]) -> String,
}

pub struct Declared<'a> {
    pub schema: &'a ToolSchema,
    /// `None` is text.
    pub returns: Option<Value>,
}
