//! A request as a body. This runs over the whole history at every step, so it borrows.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::seals;
use super::wire::{ReasoningField, Replay, Wire};
use crate::log::{Block, CallId, Request, Role, Source};
use crate::plugins::llm::protocol::{
    AFTER_RESULTS, MaxTokensField, Outgoing, content, legal_arguments, legal_name, or_note,
    short_id, to_body,
};
use crate::seams::attachments::Picture;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

/// A plain string, unless it carries images or a cache mark.
#[derive(Default)]
struct Content<'a> {
    text: Cow<'a, str>,
    images: Vec<&'a Picture>,
    cache_control: Option<&'a Value>,
}

impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum Part<'a> {
            Text {
                text: &'a str,
                #[serde(skip_serializing_if = "Option::is_none")]
                cache_control: Option<&'a Value>,
            },
            ImageUrl {
                image_url: Value,
            },
        }
        let Self { text, images, cache_control } = self;
        if images.is_empty() && cache_control.is_none() {
            return text.serialize(serializer);
        }
        let images =
            images.iter().map(|it| Part::ImageUrl { image_url: json!({"url": it.data_url()}) });
        serializer.collect_seq(images.chain([Part::Text { text, cache_control: *cache_control }]))
    }
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &Wire) -> Vec<u8> {
    let request = outgoing.request;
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
        messages: entries(outgoing, wire),
    };
    to_body(&body)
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

fn entries<'a>(outgoing: &'a Outgoing<'_>, wire: &'a Wire) -> Vec<Entry<'a>> {
    let messages = &outgoing.request.messages;
    let mut entries: Vec<Entry<'a>> = Vec::with_capacity(messages.len());
    // A result takes only text, so the images of a step's results follow them as the user's.
    let mut shown = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        match (message.role, message.result()) {
            (Role::System, _) => {
                let role = if wire.developer_role { "developer" } else { "system" };
                entries.push(Entry::new(role, content(&message.content, outgoing).0));
            }
            (Role::Assistant, _) => entries.push(assistant(outgoing, index, wire)),
            (Role::User, Some(result)) => {
                let (text, images) = content(&result.content, outgoing);
                entries.push(answer(&result.tool_call_id, text, &entries, wire));
                shown.extend(images);
                let is_last = messages.get(index + 1).is_none_or(|next| next.result().is_none());
                if is_last && !shown.is_empty() {
                    let text = "These are the images that the tools returned.".into();
                    from_user(&mut entries, (text, std::mem::take(&mut shown)), wire);
                }
            }
            (Role::User, None) => {
                from_user(&mut entries, content(&message.content, outgoing), wire)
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
        Self { role, content: Content { text, ..Content::default() }, ..Self::default() }
    }

    fn reply(text: Cow<'a, str>, wire: &Wire) -> Self {
        let reasoning_content = (wire.replay == Replay::Always).then(Cow::default);
        Self { reasoning_content, ..Self::new("assistant", text) }
    }
}

fn from_user<'a>(
    entries: &mut Vec<Entry<'a>>,
    (text, images): (Cow<'a, str>, Vec<&'a Picture>),
    wire: &Wire,
) {
    if wire.assistant_after_tool_result && entries.last().is_some_and(|last| last.role == "tool") {
        entries.push(Entry::reply(AFTER_RESULTS.into(), wire));
    }
    let content = Content { text: or_note(text, "(empty)"), images, cache_control: None };
    entries.push(Entry { role: "user", content, ..Entry::default() });
}

fn assistant<'a>(outgoing: &'a Outgoing<'_>, index: usize, wire: &Wire) -> Entry<'a> {
    let (message, route) =
        (&outgoing.request.messages[index], &outgoing.request.header.config.provider);
    let sealed = outgoing.own_state(index).filter(|_| wire.replay != Replay::Never);
    let tool_calls = message.calls().enumerate().map(|(index, call)| Call {
        id: call_id(&call.id, wire),
        function: Invocation {
            name: legal_name(&call.name),
            arguments: legal_arguments(&call.arguments),
        },
        extra_content: sealed.and_then(|state| seals::of_call(state, index)),
    });
    let tool_calls: Vec<_> = tool_calls.collect();
    let thoughts = message.content.iter().filter_map(|block| match block {
        Block::Reasoning { text } => Some(Cow::from(text)),
        _ => None,
    });
    let reasoning = thoughts.reduce(|all, part| all + part).unwrap_or_default();
    let mut text = content(&message.content, outgoing).0;
    if wire.replay == Replay::AsText && !reasoning.is_empty() {
        text = format!("{reasoning}\n\n{text}").trim_end().to_owned().into();
    }
    if tool_calls.is_empty() {
        text = or_note(text, "(no answer)");
    }
    let reasoning_details = sealed.and_then(seals::details);
    let mut entry = Entry { tool_calls, reasoning_details, ..Entry::reply(text, wire) };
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

fn call_id<'a>(id: &'a CallId, wire: &Wire) -> Cow<'a, str> {
    if wire.short_ids { short_id(&id.0).into() } else { id.0.as_str().into() }
}

fn answer<'a>(id: &'a CallId, text: Cow<'a, str>, before: &[Entry<'a>], wire: &Wire) -> Entry<'a> {
    let id = call_id(id, wire);
    let mut calls = before.iter().rev().flat_map(|entry| &entry.tool_calls);
    let call = if wire.tool_result_name { calls.find(|call| call.id == id) } else { None };
    Entry {
        name: call.map(|call| call.function.name.clone()),
        tool_call_id: Some(id),
        ..Entry::new("tool", or_note(text, "(no output)"))
    }
}
