//! A request as a body. This runs over the whole history at every step, so it borrows.

use std::borrow::Cow;
use std::ops::Not;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::signatures;
use super::wire::{CompletionsWire, ReasoningField, ReasoningReplay};
use crate::log::{Block, CallId, Request, Role, Source};
use crate::plugins::llm::protocol::{
    AFTER_RESULTS, MaxTokensField, Outgoing, content, legal_arguments, legal_name, or_note,
    session_key, short_id, to_body,
};
use crate::seams::attachments::Picture;

/// `messages` comes last, so that each body starts with all but the closing brackets of the last.
#[derive(Serialize)]
struct CompletionsBody<'a> {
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
    #[serde(skip_serializing_if = "Not::not")]
    tool_stream: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<CompletionsTool<'a>>,
    messages: Vec<CompletionsMessage<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Cap {
    MaxTokens(u64),
    MaxCompletionTokens(u64),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct CompletionsTool<'a> {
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
struct CompletionsMessage<'a> {
    role: &'static str,
    content: CompletionsContent<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_text: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    thinking_blocks: Vec<&'a Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<CompletionsCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct CompletionsCall<'a> {
    id: Cow<'a, str>,
    function: CompletionsFunctionCall<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct CompletionsFunctionCall<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

/// A plain string, unless it carries reasoning, images or a cache mark.
#[derive(Default)]
struct CompletionsContent<'a> {
    thinking: Option<Cow<'a, str>>,
    text: Cow<'a, str>,
    images: Vec<&'a Picture>,
    cache_control: Option<&'a Value>,
}

impl Serialize for CompletionsContent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum CompletionsPart<'a> {
            Text {
                text: &'a str,
                #[serde(skip_serializing_if = "Option::is_none")]
                cache_control: Option<&'a Value>,
            },
            ImageUrl {
                image_url: Value,
            },
            Thinking {
                thinking: Value,
            },
        }
        let Self { thinking, text, images, cache_control } = self;
        if thinking.is_none() && images.is_empty() && cache_control.is_none() {
            return text.serialize(serializer);
        }
        let images = images
            .iter()
            .map(|it| CompletionsPart::ImageUrl { image_url: json!({"url": it.data_url()}) });
        let thought = thinking.iter().map(|it| CompletionsPart::Thinking {
            thinking: json!([{"type": "text", "text": it}]),
        });
        let words = CompletionsPart::Text { text, cache_control: *cache_control };
        let words = (thinking.is_none() || !text.is_empty()).then_some(words);
        serializer.collect_seq(thought.chain(images).chain(words))
    }
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &CompletionsWire) -> Vec<u8> {
    let request = outgoing.request;
    let config = &request.header.config;
    let body = CompletionsBody {
        model: &config.model,
        stream: true,
        fields: &wire.fields,
        cap: config.max_tokens.map(match wire.max_tokens_field {
            MaxTokensField::MaxTokens => Cap::MaxTokens,
            MaxTokensField::MaxCompletionTokens => Cap::MaxCompletionTokens,
        }),
        prompt_cache_key: session_key(request).filter(|_| wire.cache_key),
        tool_stream: wire.tool_stream && !request.header.tools.is_empty(),
        parallel_tool_calls: wire.parallel_tool_calls.filter(|_| !request.header.tools.is_empty()),
        tools: tools(request, wire),
        messages: entries(outgoing, wire),
    };
    to_body(&body)
}

fn tools<'a>(request: &'a Request, wire: &'a CompletionsWire) -> Vec<CompletionsTool<'a>> {
    let tools = request.header.tools.iter().map(|tool| CompletionsTool {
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

fn entries<'a>(
    outgoing: &'a Outgoing<'_>,
    wire: &'a CompletionsWire,
) -> Vec<CompletionsMessage<'a>> {
    let messages = &outgoing.request.messages;
    let mut entries: Vec<CompletionsMessage<'a>> = Vec::with_capacity(messages.len());
    // A result takes only text, so the images of a step's results follow them as the user's.
    let mut shown = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        match (message.role, message.result()) {
            (Role::System, _) => {
                let role = if wire.developer_role { "developer" } else { "system" };
                entries.push(CompletionsMessage::new(role, content(&message.content, outgoing).0));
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

impl<'a> CompletionsMessage<'a> {
    fn new(role: &'static str, text: Cow<'a, str>) -> Self {
        Self {
            role,
            content: CompletionsContent { text, ..CompletionsContent::default() },
            ..Self::default()
        }
    }

    fn reply(text: Cow<'a, str>, wire: &CompletionsWire) -> Self {
        let reasoning_content = (wire.replay == ReasoningReplay::Always).then(Cow::default);
        Self { reasoning_content, ..Self::new("assistant", text) }
    }
}

fn from_user<'a>(
    entries: &mut Vec<CompletionsMessage<'a>>,
    (text, images): (Cow<'a, str>, Vec<&'a Picture>),
    wire: &CompletionsWire,
) {
    if wire.assistant_after_tool_result && entries.last().is_some_and(|last| last.role == "tool") {
        entries.push(CompletionsMessage::reply(AFTER_RESULTS.into(), wire));
    }
    let content = CompletionsContent {
        text: or_note(text, "(empty)"),
        images,
        ..CompletionsContent::default()
    };
    entries.push(CompletionsMessage { role: "user", content, ..CompletionsMessage::default() });
}

fn assistant<'a>(
    outgoing: &'a Outgoing<'_>,
    index: usize,
    wire: &CompletionsWire,
) -> CompletionsMessage<'a> {
    let (message, route) =
        (&outgoing.request.messages[index], &outgoing.request.header.config.provider);
    let signed = outgoing.own_state(index).filter(|_| wire.replay != ReasoningReplay::Never);
    let tool_calls = message.calls().enumerate().map(|(index, call)| CompletionsCall {
        id: call_id(&call.id, wire),
        function: CompletionsFunctionCall {
            name: legal_name(&call.name),
            arguments: legal_arguments(&call.arguments),
        },
        extra_content: signed.and_then(|state| signatures::of_call(state, index)),
    });
    let tool_calls: Vec<_> = tool_calls.collect();
    let thoughts = message.content.iter().filter_map(|block| match block {
        Block::Reasoning { text } => Some(Cow::from(text)),
        _ => None,
    });
    let reasoning = thoughts.reduce(|all, part| all + part).unwrap_or_default();
    let mut text = content(&message.content, outgoing).0;
    if wire.replay == ReasoningReplay::AsText && !reasoning.is_empty() {
        text = format!("{reasoning}\n\n{text}").trim_end().to_owned().into();
    }
    if tool_calls.is_empty() {
        text = or_note(text, "(no answer)");
    }
    let reasoning_details = signed.and_then(signatures::details);
    let mut entry = CompletionsMessage {
        tool_calls,
        reasoning_details,
        thinking_blocks: signed.map(signatures::blocks).unwrap_or_default(),
        ..CompletionsMessage::reply(text, wire)
    };
    if wire.replay == ReasoningReplay::AsReceived && signed.is_some_and(signatures::came_in_content)
    {
        entry.content.thinking = Some(reasoning).filter(|it| !it.is_empty());
        return entry;
    }
    let received = match &message.source {
        Source::Model { provider, replay_state: Some(state), .. } if provider == route => {
            ReasoningField::deserialize(state).ok()
        }
        _ => None,
    };
    let field = match wire.replay {
        ReasoningReplay::AsReceived => received,
        ReasoningReplay::Always => received.or(Some(ReasoningField::ReasoningContent)),
        ReasoningReplay::AsText | ReasoningReplay::Never => None,
    };
    match field.filter(|_| !reasoning.is_empty()) {
        Some(ReasoningField::ReasoningContent) => entry.reasoning_content = Some(reasoning),
        Some(ReasoningField::Reasoning) => entry.reasoning = Some(reasoning),
        Some(ReasoningField::ReasoningText) => entry.reasoning_text = Some(reasoning),
        Some(ReasoningField::ThinkTags) => {
            let answer = &entry.content.text;
            entry.content.text = format!("<think>{reasoning}</think>\n\n{answer}").into();
        }
        None => {}
    }
    entry
}

fn call_id<'a>(id: &'a CallId, wire: &CompletionsWire) -> Cow<'a, str> {
    if wire.short_ids { short_id(&id.0).into() } else { id.0.as_str().into() }
}

fn answer<'a>(
    id: &'a CallId,
    text: Cow<'a, str>,
    before: &[CompletionsMessage<'a>],
    wire: &CompletionsWire,
) -> CompletionsMessage<'a> {
    let id = call_id(id, wire);
    let mut calls = before.iter().rev().flat_map(|entry| &entry.tool_calls);
    let call = if wire.tool_result_name { calls.find(|call| call.id == id) } else { None };
    CompletionsMessage {
        name: call.map(|call| call.function.name.clone()),
        tool_call_id: Some(id),
        ..CompletionsMessage::new("tool", or_note(text, "(no output)"))
    }
}
