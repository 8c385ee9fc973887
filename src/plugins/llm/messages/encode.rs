//! A request as a Messages body.

use std::borrow::Cow;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::plugins::llm::protocol::claude::{self, Reasoning, ThinkingOptions};
use crate::plugins::llm::protocol::{
    Conversation, ModelSettings, Outgoing, Speaker, TurnPart, lenient_json, to_body,
};
use crate::seams::attachments::Picture;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MessagesWire {
    reasoning: Option<Reasoning>,
    #[serde(flatten)]
    pub thinking_options: ThinkingOptions,
    cache_control: Option<Value>,
    mark_tools: bool,
    eager_input: bool,
    replay: bool,
    replay_unsigned: bool,
}

impl MessagesWire {
    pub fn new(plan: &ModelSettings<'_>) -> Self {
        let switches = plan.switches;
        Self {
            reasoning: Reasoning::of(plan),
            thinking_options: ThinkingOptions::of(plan),
            cache_control: plan.caches().then(|| {
                if plan.caches_long() {
                    json!({"type": "ephemeral", "ttl": "1h"})
                } else {
                    json!({"type": "ephemeral"})
                }
            }),
            mark_tools: !switches.is_off(|it| &it.supports_cache_control_on_tools),
            eager_input: switches.is_on(|it| &it.supports_eager_tool_input_streaming),
            replay: !switches.is_off(|it| &it.supports_reasoning_replay),
            replay_unsigned: switches.is_on(|it| &it.allow_empty_signature),
        }
    }
}

#[derive(Serialize)]
struct MessagesBody<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<'a, MessagesTool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a, MessagesBlock<'a>>>,
    messages: Vec<MessagesEntry<'a>>,
}

/// Something after which the prompt may be cached.
#[derive(Serialize)]
struct Marked<'a, T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<&'a Value>,
}

#[derive(Serialize)]
struct MessagesTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
    /// Without it a long argument is held back until it is whole, which looks like a stall.
    #[serde(skip_serializing_if = "Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct MessagesEntry<'a> {
    role: &'static str,
    content: Vec<Marked<'a, MessagesBlock<'a>>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MessagesBlock<'a> {
    Text { text: Cow<'a, str> },
    Image { source: MessagesImageSource<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: Cow<'a, str>, name: Cow<'a, str>, input: &'a RawValue },
    ToolResult { tool_use_id: Cow<'a, str>, is_error: bool, content: Vec<MessagesBlock<'a>> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct MessagesImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &MessagesWire) -> Vec<u8> {
    let header = &outgoing.request.header;
    let (Conversation { system, turns }, mark) =
        (Conversation::new(outgoing), wire.cache_control.as_ref());
    let tools = header.tools.iter().map(|tool| MessagesTool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
        eager_input_streaming: wire.eager_input,
    });
    // The last two of the user's turns: one finds what the request before stored, one stores more.
    let marked_from = turns.len().saturating_sub(3);
    let messages = turns.into_iter().enumerate().map(|(at, turn)| MessagesEntry {
        role: if turn.speaker == Speaker::Model { "assistant" } else { "user" },
        content: marked(
            turn.parts.into_iter().filter_map(|part| block(part, wire)),
            mark.filter(|_| turn.speaker == Speaker::User && at >= marked_from),
        ),
    });
    let max_tokens = header.config.max_tokens.unwrap_or(claude::MAX_TOKENS);
    to_body(&MessagesBody {
        model: &header.config.model,
        stream: true,
        max_tokens,
        fields: wire
            .reasoning
            .as_ref()
            .map(|it| it.fields(max_tokens, &wire.thinking_options))
            .unwrap_or_default(),
        tools: marked(tools, mark.filter(|_| wire.mark_tools)),
        system: marked(
            (!system.trim().is_empty()).then_some(MessagesBlock::Text { text: system }),
            mark,
        ),
        messages: messages.collect(),
    })
}

/// Marks the last item.
fn marked<T>(items: impl IntoIterator<Item = T>, mark: Option<&Value>) -> Vec<Marked<'_, T>> {
    let mut items: Vec<_> =
        items.into_iter().map(|item| Marked { item, cache_control: None }).collect();
    if let Some(last) = items.last_mut() {
        last.cache_control = mark;
    }
    items
}

fn block<'a>(part: TurnPart<'a>, wire: &MessagesWire) -> Option<MessagesBlock<'a>> {
    Some(match part {
        TurnPart::Text { text, .. } => MessagesBlock::Text { text },
        TurnPart::Image(picture) => image(picture),
        TurnPart::Thought { .. } if !wire.replay => return None,
        TurnPart::Thought { signature: Value::Null, .. } if !wire.replay_unsigned => return None,
        TurnPart::Thought { text, signature } => match signature["redacted"].as_str() {
            Some(data) => MessagesBlock::RedactedThinking { data },
            None => MessagesBlock::Thinking {
                thinking: text,
                signature: lenient_json::text(&signature["signature"]),
            },
        },
        TurnPart::Call { id, name, arguments, .. } => {
            MessagesBlock::ToolUse { id, name, input: arguments }
        }
        TurnPart::Result(answer) => {
            let images = answer.images.into_iter().map(image);
            let content =
                [MessagesBlock::Text { text: answer.text }].into_iter().chain(images).collect();
            MessagesBlock::ToolResult { tool_use_id: answer.id, is_error: answer.is_error, content }
        }
    })
}

fn image(picture: &Picture) -> MessagesBlock<'_> {
    MessagesBlock::Image {
        source: MessagesImageSource { media_type: picture.media_type, data: &picture.base64 },
    }
}
