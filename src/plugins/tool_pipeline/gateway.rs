//! One small tool that stands in for all the rarely used ones, so that their schemas cost nothing
//! until they are asked for and the prompt cache holds.

use serde_json::{Value, json};

use super::{Entry, Resolved, ToolRegistry, UNKNOWN, arguments};
use crate::kernel::Context;
use crate::log::ToolSchema;
use crate::seams::tools::{
    Access, Execution, Exposure, GATEWAY, Outcome, Output, Target, ToolError,
};

pub const NAME: &str = GATEWAY;

/// A tool gives its advice at the end of a result. What comes before may only be quoted.
const ADVICE_BYTES: usize = 600;
const MOST_SIGNATURES: usize = 3;

pub fn schema(listed: &[&str]) -> ToolSchema {
    let names =
        if listed.is_empty() { "those that you are told of".to_owned() } else { listed.join(", ") };
    ToolSchema {
        name: NAME.to_owned(),
        description: format!(
            "Call one of these other tools: {names}. Leave out `arguments` to read its description."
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
        let mut beside = outer.as_object().cloned().unwrap_or_default();
        beside.shift_remove("name");
        let inner = match beside.shift_remove("arguments").unwrap_or_default() {
            Value::Null if beside.is_empty() => {
                let target = Target::Answer(self.description(ctx, &name));
                return Resolved { title: name, ..Resolved::answered(NAME, outer, target) };
            }
            Value::Null => json!({}),
            // Models often quote the inner JSON.
            Value::String(text) => arguments::parse(&text).unwrap_or_else(|_| text.into()),
            other => other,
        };
        // Models also put arguments beside the name, and those must not be lost.
        let inner = match inner {
            Value::Object(inside) => beside.into_iter().chain(inside).collect(),
            other => other,
        };
        self.find(ctx, &name, inner)
    }

    fn description(&self, ctx: &Context, name: &str) -> Outcome {
        let entry = self.meant(ctx, name, &mut json!({}));
        let entry = entry.ok_or_else(|| self.no_such_tool(ctx, name))?;
        Ok(Output::new(describe(&self.schema_of(ctx, &entry)), "description"))
    }

    /// How the model calls the tool, with its signature.
    pub(super) fn call_form(&self, entry: &Entry) -> String {
        let name = &entry.schema.name;
        let signature = entry.signature();
        if self.is_sent(entry) {
            format!("{name} {signature}")
        } else {
            format!("{NAME} {{name: \"{name}\", arguments: {signature}}}")
        }
    }

    /// For the tools behind the gateway that a result names, so that the model need not ask for them.
    pub(super) fn signatures_for(&self, call: &Execution, outcome: &Outcome) -> Vec<String> {
        let text = match (outcome, &call.target) {
            (Err(error), _) if error.code == UNKNOWN => return Vec::new(),
            // An everyday tool that reads gives no advice of its own: its result just quotes files.
            (Ok(_), Target::Run(tool))
                if call.access == Access::Read && tool.exposure() == Exposure::Everyday =>
            {
                return Vec::new();
            }
            (Ok(output), _) => &output.text,
            (Err(error), _) => &error.message,
        };
        let advice_start = text.ceil_char_boundary(text.len().saturating_sub(ADVICE_BYTES));
        let advice = &text[advice_start..];
        let ctx = call.agent().ctx();
        let mut forms = Vec::new();
        for name in names_in(advice).filter(|name| *name != call.name) {
            let Some(entry) = self.entry(ctx, name) else { continue };
            if self.is_sent(&entry) || entry.tool.exposure() == Exposure::Hidden {
                continue;
            }
            let form = self.call_form(&entry);
            if forms.len() < MOST_SIGNATURES
                && !forms.contains(&form)
                && !is_in_context(call, &form)
            {
                forms.push(form);
            }
        }
        forms
    }
}

/// The words that may be tools' names. One that is also plain English must be in backticks.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '`'));
    words.filter(|word| word.contains(['_', '`'])).map(|word| word.trim_matches('`'))
}

fn is_in_context(call: &Execution, form: &str) -> bool {
    call.agent().session().history(|history| {
        let mut results = history.messages().rev().filter_map(|message| message.result());
        results.any(|result| result.text().contains(form))
    })
}
