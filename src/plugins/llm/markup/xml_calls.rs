//! Calls in the XML form of Qwen3-Coder, which a server passes on as text when it has no parser for
//! them or the model left out the opening `<tool_call>`.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::log::{ToolCall, ToolSchema};

pub const OPENINGS: [&str; 2] = ["<tool_call>", FUNCTION];
const FUNCTION: &str = "<function=";
const FUNCTION_END: &str = "</function>";
const PARAMETER: &str = "<parameter=";
const PARAMETER_END: &str = "</parameter>";

/// `None` unless all of `text` is whole calls to offered tools. They have no ids.
pub fn parse(text: &str, tools: &[Arc<ToolSchema>]) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (tool, after_name) = named_tool(without(rest, "<tool_call>"), tools)?;
        rest = after_name.trim_start();
        let mut arguments = Map::new();
        while let Some(parameter) = rest.strip_prefix(PARAMETER) {
            let (name, after_name) = parameter.split_once('>')?;
            let (value, after_value) = split_value(after_name)?;
            let schema = &tool.parameters["properties"][name.trim()];
            arguments.insert(name.trim().to_owned(), typed(value, schema));
            rest = after_value;
        }
        rest = without(rest.strip_prefix(FUNCTION_END)?.trim_start(), "</tool_call>");
        let arguments = Value::Object(arguments).to_string();
        calls.push(ToolCall { name: tool.name.clone(), arguments, ..ToolCall::default() });
    }
    Some(calls).filter(|calls| !calls.is_empty())
}

/// Whether such a call begins here, whole or not.
pub fn begins(text: &str, tools: &[Arc<ToolSchema>]) -> bool {
    named_tool(text, tools).is_some_and(|(_, rest)| is_boundary(rest))
}

fn named_tool<'a>(
    text: &'a str,
    tools: &'a [Arc<ToolSchema>],
) -> Option<(&'a ToolSchema, &'a str)> {
    let (name, rest) = text.strip_prefix(FUNCTION)?.split_once('>')?;
    Some((tools.iter().find(|tool| tool.name == name.trim())?, rest))
}

fn without<'a>(text: &'a str, tag: &str) -> &'a str {
    text.strip_prefix(tag).unwrap_or(text).trim_start()
}

fn is_boundary(text: &str) -> bool {
    [PARAMETER, FUNCTION_END].iter().any(|tag| text.trim_start().starts_with(tag))
}

/// Nothing is escaped, so a value ends only at a closing tag that the rest of a call follows.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let after = |end: usize| text[end + PARAMETER_END.len()..].trim_start();
    let mut ends = text.match_indices(PARAMETER_END).map(|(end, _)| end);
    let end = ends.find(|&end| is_boundary(after(end)))?;
    let value = &text[..end];
    // A closing tag was left out, and to guess where could write the wrong text to a file.
    if value.contains(&format!("\n{PARAMETER}")) {
        return None;
    }
    // The form puts each tag on a line of its own. Any other space belongs to the value.
    let value = value.strip_prefix('\n').unwrap_or(value);
    Some((value.strip_suffix('\n').unwrap_or(value), after(end)))
}

/// Strings are written bare, and everything else as JSON or in Python's spelling.
fn typed(value: &str, schema: &Value) -> Value {
    let kinds = &schema["type"];
    let is_string = kinds == "string" || kinds.get(0).is_some_and(|first| first == "string");
    if is_string {
        return value.into();
    }
    match value.trim() {
        "True" => true.into(),
        "False" => false.into(),
        "None" => Value::Null,
        json => serde_json::from_str(json).unwrap_or_else(|_| value.into()),
    }
}
