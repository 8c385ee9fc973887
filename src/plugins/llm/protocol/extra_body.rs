//! Fields of the user's own, laid over a body.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

/// With one of these replaced, the model would not see what the log holds, or the reply could not
/// be read.
const RESERVED: [&str; 10] = [
    "model",
    "stream",
    "messages",
    "input",
    "contents",
    "system",
    "instructions",
    "systemInstruction",
    "tools",
    "toolConfig",
];

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>")]
pub struct ExtraBody(Map<String, Value>);

impl TryFrom<Map<String, Value>> for ExtraBody {
    type Error = String;

    fn try_from(fields: Map<String, Value>) -> Result<Self, String> {
        match RESERVED.iter().find(|name| fields.contains_key(**name)) {
            Some(name) => Err(format!("`{name}` is written by dsh and cannot be set; remove it")),
            None => Ok(Self(fields)),
        }
    }
}

impl ExtraBody {
    pub fn fields(&self) -> &Map<String, Value> {
        &self.0
    }
}

/// Joins two sets of extra fields. A null is kept, so that it still removes the body's field.
pub fn overlay(under: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (name, value) in over {
        match (under.get_mut(name), value) {
            (Some(Value::Object(under)), Value::Object(over)) => overlay(under, over),
            _ => drop(under.insert(name.clone(), value.clone())),
        }
    }
}

/// Maps are merged, a null removes a field, and any other value replaces it. What `extra` does not
/// name stays as it is, byte for byte.
pub fn apply(body: &str, extra: &Map<String, Value>) -> serde_json::Result<Box<RawValue>> {
    let written: IndexMap<String, &RawValue> = serde_json::from_str(body).unwrap_or_default();
    let mut fields: IndexMap<_, _> =
        written.into_iter().map(|(name, value)| (name, Cow::Borrowed(value))).collect();
    for (name, value) in extra {
        let merged = match value {
            Value::Null => {
                fields.shift_remove(name);
                continue;
            }
            Value::Object(inner) => apply(fields.get(name).map_or("{}", |it| it.get()), inner)?,
            _ => to_raw_value(value)?,
        };
        fields.insert(name.clone(), Cow::Owned(merged));
    }
    to_raw_value(&fields)
}
