//! Words for messages and events, those of plugins that the pane has never heard of included.

use serde_json::Value;

use super::row::{Health, TrajectoryRow};
use crate::log::{Block, Event, Message, Role, Source};
use crate::support::text::one_line;

/// More than any row can show.
const GIST_BYTES: usize = 300;

/// Plugins whose own names say little. Any other goes by its own.
const NAMES: [(&str, &str); 7] = [
    ("nested-instructions", "instructions"),
    ("system-prompt", "context"),
    ("agent-instructions", "instructions"),
    ("runtime-context", "context"),
    ("compact", "compaction"),
    ("tui-bang", "shell"),
    ("jobs-local", "job"),
];

/// Sources that several plugins share, such as `hooks-claude-code` and `hooks-codex`.
const FAMILIES: [&str; 3] = ["skill", "hook", "subagent"];

fn family(name: &str) -> Option<&'static str> {
    let mut words = name.split(['-', '_']).map(|word| word.trim_end_matches('s'));
    words.find_map(|word| FAMILIES.into_iter().find(|family| *family == word))
}

/// What a skill or a subagent says comes as a tool's result, and is still theirs.
pub fn tool_origin(name: &str) -> &'static str {
    match name {
        "skill" => "skill",
        "subagent" | "subagent_fork" => "subagent",
        _ => "tool",
    }
}

pub fn gist(text: &str) -> String {
    let text = text.trim_start();
    one_line(&text[..text.floor_char_boundary(GIST_BYTES)])
}

pub fn origin(message: &Message) -> String {
    let name = match &message.source {
        _ if message.role == Role::System => "system",
        Source::User => "user",
        Source::Model { .. } => "model",
        Source::Tool { .. } => "tool",
        Source::Plugin { plugin } => plugin,
        Source::Other(source) => source["kind"].as_str().unwrap_or("unknown"),
    };
    // An imported log names packages.
    let name = name.trim_start_matches("@deepseek-ai/dsh-");
    let ours = NAMES.iter().find(|(plugin, _)| *plugin == name).map(|(_, ours)| *ours);
    gist(ours.or_else(|| family(name)).unwrap_or(name))
}

/// Text that a plugin has wrapped in tags is told by their attributes, or else by what they hold.
pub fn message_gist(message: &Message, text: &str) -> String {
    let is_tag = |line: &&str| line.starts_with('<') && line.ends_with('>');
    if message.source == Source::User || message.role == Role::System {
        return gist(text);
    }
    let named = text.lines().filter(is_tag).filter_map(|tag| tag.split('"').nth(1));
    let names: Vec<_> = named.filter_map(|path| path.rsplit('/').next()).take(8).collect();
    if !names.is_empty() {
        return gist(&names.join(", "));
    }
    let from = text.lines().position(|line| is_tag(&line)).unwrap_or(0);
    let inner = text.lines().skip(from).filter(|line| !is_tag(line)).take(8);
    Some(gist(&inner.collect::<Vec<_>>().join(" ")))
        .filter(|gist| !gist.is_empty())
        .unwrap_or_else(|| gist(text))
}

/// Blocks as they are read, without the reasoning.
pub fn spell(blocks: &[Block]) -> String {
    let spelled = blocks.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.clone()),
        Block::Reasoning { .. } => None,
        Block::ToolCall(call) => Some(format!("calls {} {}", call.name, call.arguments)),
        Block::ToolResult(result) => Some(spell(&result.content)),
        Block::Image { attachment: it } => Some(format!("[image, {} by {}]", it.width, it.height)),
        Block::Other(other) => Some(other.to_string()),
    });
    spelled.collect::<Vec<_>>().join("\n")
}

/// Each leaf of `value`, with the keys that lead to it.
fn leaves(value: &Value, path: &str, found: &mut Vec<(String, String)>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Object(fields) => {
            for (key, it) in fields {
                leaves(it, &below(key), found);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            (1..).zip(items).for_each(|(at, it)| leaves(it, &below(&at.to_string()), found));
        }
        Value::String(text) => found.push((path.to_owned(), text.clone())),
        Value::Null => {}
        other => found.push((path.to_owned(), other.to_string())),
    }
}

/// JSON as `key: value` lines, with no escapes, and its values alone on one line.
pub fn fields(value: &Value) -> (String, String) {
    let mut found = Vec::new();
    leaves(value, "", &mut found);
    let line = |(key, value): &(String, String)| match (key.is_empty(), value.contains('\n')) {
        (true, _) => value.clone(),
        (false, true) => format!("{key}:\n{value}"),
        (false, false) => format!("{key}: {value}"),
    };
    let lines = found.iter().map(line).collect::<Vec<_>>().join("\n");
    found.retain(|(key, _)| {
        let name = key.rsplit('.').next().unwrap_or(key);
        !["turn", "step", "id"].contains(&name) && !name.ends_with("Id")
    });
    // A word speaks for itself, and a figure does not.
    let brief = |(key, value): &(String, String)| {
        let is_word = value.parse::<f64>().is_err() && value != "true" && value != "false";
        if is_word { gist(value) } else { format!("{key}={value}") }
    };
    (lines, gist(&found.iter().take(12).map(brief).collect::<Vec<_>>().join(", ")))
}

/// Arguments are logged as JSON, or as a text that may hold some.
pub fn arguments(logged: Value) -> (String, String) {
    fields(&logged.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(logged))
}

/// Any event at all: `hook/result` is the `result` of a `hook`.
pub fn describe(event: &Event) -> TrajectoryRow {
    let data: Value = serde_json::from_str(event.data.get()).unwrap_or_default();
    let (family, verb) = event.kind.split_once('/').unwrap_or((&event.kind, ""));
    let (text, values) = fields(&data);
    let refused =
        ["rejected", "denied", "blocked", "failed"].iter().any(|it| data["outcome"] == *it);
    let failed = refused
        || data["isError"] == true
        || ["error", "failure"].iter().any(|key| !data[key].is_null());
    TrajectoryRow {
        origin: gist(family).into(),
        gist: gist(&format!("{verb} {values}")),
        text,
        health: if failed { Health::Failed } else { Health::Fine },
        ..TrajectoryRow::default()
    }
}
