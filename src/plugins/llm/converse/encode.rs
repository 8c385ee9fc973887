//! A request as a Converse body.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::plugins::llm::protocol::claude::{self, Reasoning};
use crate::plugins::llm::protocol::{
    Conversation, Outgoing, Part, Plan, Speaker, Thinking, to_body,
};
use crate::seams::attachments::Picture;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Wire {
    /// For Claude.
    reasoning: Option<Reasoning>,
    /// For other makers' models.
    reasoning_effort: Option<String>,
    cache_point: Option<Value>,
    replay: bool,
    results_apart: bool,
}

impl Wire {
    /// An inference profile's ARN does not name its model, so switches can say what the id does not.
    pub fn new(plan: &Plan<'_>) -> Self {
        let switches = plan.switches;
        let is_claude = plan.model.contains("claude")
            || switches.get(|it| &it.force_adaptive_thinking).is_some();
        let takes_points = is_claude
            || plan.model.contains("nova")
            || switches.is_on(|it| &it.supports_prompt_caching);
        let effort = plan.thinking().and_then(Thinking::effort);
        Self {
            reasoning: Reasoning::of(plan).filter(|_| is_claude),
            reasoning_effort: effort.filter(|_| !is_claude).map(str::to_owned),
            cache_point: (takes_points && plan.caches()).then(|| match plan.caches_long() {
                true => json!({"type": "default", "ttl": "1h"}),
                false => json!({"type": "default"}),
            }),
            replay: !switches.is_off(|it| &it.supports_reasoning_replay),
            results_apart: switches.is_on(|it| &it.requires_assistant_after_tool_result),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    inference_config: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    additional_model_request_fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<ToolConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct ToolConfig<'a> {
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Tool<'a> {
    ToolSpec {
        name: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        description: &'a str,
        input_schema: Schema<'a>,
    },
}

#[derive(Serialize)]
struct Schema<'a> {
    json: &'a Value,
}

#[derive(Serialize)]
struct Entry<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text(Cow<'a, str>),
    Image { format: &'a str, source: Source<'a> },
    ReasoningContent(Thought<'a>),
    ToolUse { tool_use_id: Cow<'a, str>, name: Cow<'a, str>, input: &'a RawValue },
    ToolResult { tool_use_id: Cow<'a, str>, content: Vec<Block<'a>> },
    CachePoint(&'a Value),
}

#[derive(Serialize)]
struct Source<'a> {
    bytes: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Thought<'a> {
    ReasoningText { text: &'a str, signature: &'a str },
    RedactedContent(&'a str),
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &Wire) -> Vec<u8> {
    let (header, mut conversation) = (&outgoing.request.header, Conversation::new(outgoing));
    if wire.results_apart {
        conversation.keep_results_apart();
    }
    let (Conversation { system, turns }, has_tools) = (conversation, !header.tools.is_empty());
    let point = || wire.cache_point.as_ref().map(Block::CachePoint);
    let tools = header.tools.iter().map(|tool| Tool::ToolSpec {
        name: &tool.name,
        description: &tool.description,
        input_schema: Schema { json: &tool.parameters },
    });
    // The last two of the user's turns: one finds what the request before stored, one stores more.
    let marked_from = turns.len().saturating_sub(3);
    let messages = turns.into_iter().enumerate().map(|(at, turn)| {
        let blocks = turn.parts.into_iter().filter_map(|part| block(part, has_tools, wire));
        let point = point().filter(|_| turn.speaker == Speaker::User && at >= marked_from);
        let role = if turn.speaker == Speaker::Model { "assistant" } else { "user" };
        Entry { role, content: blocks.chain(point).collect() }
    });
    let cap = header.config.max_tokens;
    let reasoning =
        wire.reasoning.iter().flat_map(|it| it.fields(cap.unwrap_or(claude::MAX_TOKENS)));
    let effort = wire.reasoning_effort.iter().map(|it| ("reasoning_effort".to_owned(), json!(it)));
    to_body(&Body {
        inference_config: cap.map(|cap| json!({"maxTokens": cap})),
        additional_model_request_fields: reasoning.chain(effort).collect(),
        tool_config: has_tools.then(|| ToolConfig { tools: tools.collect() }),
        system: match system.trim().is_empty() {
            true => Vec::new(),
            false => [Block::Text(system)].into_iter().chain(point()).collect(),
        },
        messages: messages.collect(),
    })
}

/// Calls and results are refused in a request with no tools, so there they are told as text.
fn block<'a>(part: Part<'a>, has_tools: bool, wire: &Wire) -> Option<Block<'a>> {
    Some(match part {
        Part::Text { text, .. } => Block::Text(text),
        Part::Image(picture) => image(picture),
        Part::Thought { .. } if !wire.replay => return None,
        Part::Thought { text, seal } => Block::ReasoningContent(match seal["redacted"].as_str() {
            Some(data) => Thought::RedactedContent(data),
            None => Thought::ReasoningText { text, signature: seal["signature"].as_str()? },
        }),
        Part::Call { name, arguments, .. } if !has_tools => {
            Block::Text(format!("[called {name} with {arguments}]").into())
        }
        Part::Call { id, name, arguments, .. } => {
            Block::ToolUse { tool_use_id: id, name, input: arguments }
        }
        Part::Result(answer) if !has_tools => {
            Block::Text(format!("[{} returned]\n{}", answer.name, answer.text).into())
        }
        Part::Result(answer) => {
            let images = answer.images.into_iter().map(image);
            let content = [Block::Text(answer.text)].into_iter().chain(images).collect();
            Block::ToolResult { tool_use_id: answer.id, content }
        }
    })
}

fn image(picture: &Picture) -> Block<'_> {
    let format = picture.media_type.trim_start_matches("image/");
    Block::Image { format, source: Source { bytes: &picture.base64 } }
}
