//! A request as a body. This runs over the whole history at every step, so it borrows.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::wire::{ReasoningField, Replay, Wire};
use crate::plugins::llm::protocol::MaxTokensField;
use crate::session::{Block, Message, Request, Role, Source, ToolCall, ToolResult};

const MAX_NAME_BYTES: usize = 64;

/// `messages` comes last, so that each body starts with all but the closing brackets of the last.
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    fields: &'a Map<String, Value>,
    #[serde(flatten)]
    cap: Option<Cap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parallel_tool_calls: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Entry<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Cap {
    MaxTokens(u64),
    MaxCompletionTokens(u64),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Signature<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<&'a Value>,
}

#[derive(Serialize)]
struct Signature<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    strict: Option<bool>,
}

#[derive(Default, Serialize)]
struct Entry<'a> {
    role: &'static str,
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_text: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

/// A plain string, unless it carries a cache mark.
#[derive(Default)]
struct Content<'a> {
    text: Cow<'a, str>,
    cache_control: Option<&'a Value>,
}

impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "text")]
        struct Part<'a> {
            text: &'a str,
            cache_control: &'a Value,
        }
        match self.cache_control {
            Some(cache_control) => [Part { text: &self.text, cache_control }].serialize(serializer),
            None => self.text.serialize(serializer),
        }
    }
}

pub fn encode(request: &Request, wire: &Wire) -> Vec<u8> {
    let config = &request.header.config;
    let first = request.messages.first();
    let body = Body {
        model: &config.model,
        stream: true,
        fields: &wire.fields,
        cap: config.max_tokens.map(match wire.max_tokens_field {
            MaxTokensField::MaxTokens => Cap::MaxTokens,
            MaxTokensField::MaxCompletionTokens => Cap::MaxCompletionTokens,
        }),
        // The first message's id lasts exactly as long as the prefix does.
        prompt_cache_key: first.filter(|_| wire.cache_key).map(|message| message.id.as_str()),
        parallel_tool_calls: wire.parallel_tool_calls.filter(|_| !request.header.tools.is_empty()),
        tools: tools(request, wire),
        messages: entries(request, wire),
    };
    serde_json::to_vec(&body).expect("every key in a body is a string")
}

fn tools<'a>(request: &'a Request, wire: &'a Wire) -> Vec<Tool<'a>> {
    let tools = request.header.tools.iter().map(|tool| Tool {
        function: Signature {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
            strict: wire.strict_field.then_some(false),
        },
        cache_control: None,
    });
    let mut tools: Vec<_> = tools.collect();
    if let Some(last) = tools.last_mut() {
        last.cache_control = wire.cache_control.as_ref();
    }
    tools
}

fn entries<'a>(request: &'a Request, wire: &'a Wire) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry<'a>> = Vec::with_capacity(request.messages.len());
    for message in &request.messages {
        match (message.role, message.result()) {
            (Role::System, _) => {
                let role = if wire.developer_role { "developer" } else { "system" };
                entries.push(Entry::new(role, text_of(&message.content)));
            }
            (Role::Assistant, _) => {
                entries.push(assistant(message, &request.header.config.provider, wire));
            }
            (Role::User, Some(result)) => entries.push(answer(result, &entries, wire)),
            (Role::User, None) => {
                let after_tool = entries.last().is_some_and(|last| last.role == "tool");
                if after_tool && wire.assistant_after_tool_result {
                    entries.push(Entry::reply("I have the results.".into(), wire));
                }
                entries.push(Entry::new("user", or_note(text_of(&message.content), "(empty)")));
            }
        }
    }
    if let Some(mark) = &wire.cache_control {
        let mut markable = entries.iter_mut().filter(|entry| !entry.content.text.is_empty());
        for entry in [markable.next(), markable.next_back()].into_iter().flatten() {
            entry.content.cache_control = Some(mark);
        }
    }
    entries
}

impl<'a> Entry<'a> {
    fn new(role: &'static str, text: Cow<'a, str>) -> Self {
        Self { role, content: Content { text, cache_control: None }, ..Self::default() }
    }

    fn reply(text: Cow<'a, str>, wire: &Wire) -> Self {
        let reasoning_content = (wire.replay == Replay::Always).then(Cow::default);
        Self { reasoning_content, ..Self::new("assistant", text) }
    }
}

fn assistant<'a>(message: &'a Message, route: &str, wire: &Wire) -> Entry<'a> {
    let tool_calls: Vec<_> = message.calls().map(call).collect();
    let thoughts = message.content.iter().filter_map(|block| match block {
        Block::Reasoning { text } => Some(text.into()),
        _ => None,
    });
    let (mut text, reasoning) = (text_of(&message.content), concat(thoughts));
    if wire.replay == Replay::AsText && !reasoning.is_empty() {
        text = format!("{reasoning}\n\n{text}").trim_end().to_owned().into();
    }
    if tool_calls.is_empty() {
        text = or_note(text, "(no answer)");
    }
    let mut entry = Entry { tool_calls, ..Entry::reply(text, wire) };
    let received = match &message.source {
        Source::Model { provider, replay_state: Some(state), .. } if provider == route => {
            ReasoningField::deserialize(state).ok()
        }
        _ => None,
    };
    let field = match wire.replay {
        Replay::AsReceived => received,
        Replay::Always => received.or(Some(ReasoningField::ReasoningContent)),
        Replay::AsText | Replay::Never => None,
    };
    match field.filter(|_| !reasoning.is_empty()) {
        Some(ReasoningField::ReasoningContent) => entry.reasoning_content = Some(reasoning),
        Some(ReasoningField::Reasoning) => entry.reasoning = Some(reasoning),
        Some(ReasoningField::ReasoningText) => entry.reasoning_text = Some(reasoning),
        None => {}
    }
    entry
}

/// Servers parse old calls, and would refuse every later request over one bad one.
fn call(call: &ToolCall) -> Call<'_> {
    let is_object = call.arguments.trim_start().starts_with('{')
        && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
    let arguments = if is_object { &call.arguments } else { "{}" };
    Call { id: &call.id.0, function: Invocation { name: legal_name(&call.name), arguments } }
}

fn legal_name(name: &str) -> Cow<'_, str> {
    let legal = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-');
    if name.trim().is_empty() {
        "unnamed".into()
    } else if name.len() <= MAX_NAME_BYTES && name.chars().all(legal) {
        name.into()
    } else {
        name.chars().map(|it| if legal(it) { it } else { '_' }).take(MAX_NAME_BYTES).collect()
    }
}

fn answer<'a>(result: &'a ToolResult, before: &[Entry<'a>], wire: &Wire) -> Entry<'a> {
    let id = result.tool_call_id.0.as_str();
    let mut calls = before.iter().rev().flat_map(|entry| &entry.tool_calls);
    let call = if wire.tool_result_name { calls.find(|call| call.id == id) } else { None };
    Entry {
        tool_call_id: Some(id),
        name: call.map(|call| call.function.name.clone()),
        ..Entry::new("tool", or_note(text_of(&result.content), "(no output)"))
    }
}

fn text_of(blocks: &[Block]) -> Cow<'_, str> {
    concat(blocks.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.into()),
        Block::Image { .. } => Some("[image left out: this route takes only text]".into()),
        Block::Other(block) => {
            let kind = block["type"].as_str().unwrap_or("attachment");
            Some(format!("[{kind} left out: this route takes only text]").into())
        }
        Block::Reasoning { .. } | Block::ToolCall(_) | Block::ToolResult(_) => None,
    }))
}

fn concat<'a>(parts: impl Iterator<Item = Cow<'a, str>>) -> Cow<'a, str> {
    parts.reduce(|all, part| all + part).unwrap_or_default()
}

/// Many servers refuse a message with nothing in it.
fn or_note<'a>(text: Cow<'a, str>, note: &'static str) -> Cow<'a, str> {
    if text.trim().is_empty() { note.into() } else { text }
}
