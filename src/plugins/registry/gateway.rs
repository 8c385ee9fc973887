//! One small tool that stands in for all the rarely used ones, so that their schemas cost nothing
//! until they are asked for and the prompt cache holds.

use serde_json::{Value, json};

use super::{Resolved, ToolRegistry, arguments};
use crate::kernel::Context;
use crate::seams::tools::{GATEWAY, Output, Target, ToolError};
use crate::session::ToolSchema;

pub const NAME: &str = GATEWAY;

pub fn schema(listed: &[&str]) -> ToolSchema {
    ToolSchema {
        name: NAME.to_owned(),
        description: format!(
            "Call one of these other tools: {}. Leave out `arguments` to read its description.",
            if listed.is_empty() {
                "those that you are told of".to_owned()
            } else {
                listed.join(", ")
            }
        ),
        parameters: json!({
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
            "required": ["name"],
        }),
    }
}

pub fn describe(tool: &ToolSchema) -> String {
    format!("{}: {}\nIts `arguments`: {}", tool.name, tool.description, tool.parameters)
}

impl ToolRegistry {
    pub(super) fn through_gateway(&self, ctx: &Context, outer: Value) -> Resolved {
        let Some(name) = outer["name"].as_str().map(|name| name.trim().to_owned()) else {
            let error = ToolError::invalid_args("give the `name` of the tool to call");
            return Resolved::refused(NAME, outer, error);
        };
        let inner = match &outer["arguments"] {
            Value::Null => {
                let described = self.entry(ctx, &name).map(|entry| {
                    Output::new(describe(&self.schema_of(ctx, &entry)), "description")
                });
                let target = Target::Answer(described);
                return Resolved { name: NAME.to_owned(), arguments: outer, title: name, target };
            }
            // Models often quote the inner JSON.
            Value::String(text) => arguments::parse(text).unwrap_or_else(|_| text.as_str().into()),
            other => other.clone(),
        };
        self.find(ctx, &name, inner)
    }
}
