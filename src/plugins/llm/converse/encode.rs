//! A request as a Converse body.

use std::borrow::Cow;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::plugins::llm::protocol::claude::{self, Reasoning, ThinkingOptions};
use crate::plugins::llm::protocol::{
    Conversation, ModelSettings, Outgoing, Speaker, Thinking, TurnPart, to_body,
};
use crate::seams::attachments::Picture;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConverseWire {
    /// For Claude.
    reasoning: Option<Reasoning>,
    #[serde(flatten)]
    thinking_options: ThinkingOptions,
    /// For other makers' models.
    reasoning_effort: Option<String>,
    /// GPT takes it as `reasoning.effort`.
    #[serde(skip_serializing_if = "Not::not")]
    nested_effort: bool,
    /// Only Claude signs its reasoning.
    #[serde(skip_serializing_if = "Not::not")]
    replay_unsigned: bool,
    cache_point: Option<Value>,
    replay: bool,
    results_apart: bool,
}

impl ConverseWire {
    /// An inference profile's ARN does not name its model, so switches can say what the id does not.
    pub fn new(plan: &ModelSettings<'_>) -> Self {
        let switches = plan.switches;
        let is_claude = plan.model.contains("claude")
            || switches.get(|it| &it.force_adaptive_thinking).is_some();
        let takes_points = is_claude
            || plan.model.contains("nova")
            || switches.is_on(|it| &it.supports_prompt_caching);
        let effort = plan.thinking().and_then(Thinking::effort);
        Self {
            reasoning: Reasoning::of(plan).filter(|_| is_claude),
            thinking_options: if is_claude {
                ThinkingOptions::of(plan)
            } else {
                ThinkingOptions::default()
            },
            reasoning_effort: effort.filter(|_| !is_claude).map(str::to_owned),
            nested_effort: plan.model.contains("gpt-") && !plan.model.contains("gpt-oss"),
            replay_unsigned: !is_claude,
            cache_point: (takes_points && plan.caches()).then(|| {
                if plan.caches_long() {
                    json!({"type": "default", "ttl": "1h"})
                } else {
                    json!({"type": "default"})
                }
            }),
            replay: !switches.is_off(|it| &it.supports_reasoning_replay),
            results_apart: switches.is_on(|it| &it.requires_assistant_after_tool_result),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConverseBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    inference_config: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    additional_model_request_fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<ToolConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<ConverseBlock<'a>>,
    messages: Vec<ConverseMessage<'a>>,
}

#[derive(Serialize)]
struct ToolConfig<'a> {
    tools: Vec<ConverseTool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ConverseTool<'a> {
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
struct ConverseMessage<'a> {
    role: &'static str,
    content: Vec<ConverseBlock<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ConverseBlock<'a> {
    Text(Cow<'a, str>),
    Image { format: &'a str, source: ConverseImageSource<'a> },
    ReasoningContent(Thought<'a>),
    ToolUse { tool_use_id: Cow<'a, str>, name: Cow<'a, str>, input: &'a RawValue },
    ToolResult { tool_use_id: Cow<'a, str>, content: Vec<ConverseBlock<'a>> },
    CachePoint(&'a Value),
}

#[derive(Serialize)]
struct ConverseImageSource<'a> {
    bytes: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Thought<'a> {
    ReasoningText {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        signature: Option<&'a str>,
    },
    RedactedContent(&'a str),
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &ConverseWire) -> Vec<u8> {
    let (header, mut conversation) = (&outgoing.request.header, Conversation::new(outgoing));
    if wire.results_apart {
        conversation.keep_results_apart();
    }
    let (Conversation { system, turns }, has_tools) = (conversation, !header.tools.is_empty());
    let point = || wire.cache_point.as_ref().map(ConverseBlock::CachePoint);
    let tools = header.tools.iter().map(|tool| ConverseTool::ToolSpec {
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
        ConverseMessage { role, content: blocks.chain(point).collect() }
    });
    let cap = header.config.max_tokens;
    to_body(&ConverseBody {
        inference_config: cap.map(|cap| json!({"maxTokens": cap})),
        additional_model_request_fields: model_fields(wire, cap.unwrap_or(claude::MAX_TOKENS)),
        tool_config: has_tools.then(|| ToolConfig { tools: tools.collect() }),
        system: if system.trim().is_empty() {
            Vec::new()
        } else {
            [ConverseBlock::Text(system)].into_iter().chain(point()).collect()
        },
        messages: messages.collect(),
    })
}

/// What Bedrock passes on to the model as it is.
fn model_fields(wire: &ConverseWire, cap: u64) -> Map<String, Value> {
    let options = &wire.thinking_options;
    let mut fields = wire.reasoning.as_ref().map(|it| it.fields(cap, options)).unwrap_or_default();
    if let Some(beta) = options.beta() {
        fields.insert("anthropic_beta".to_owned(), json!([beta]));
    }
    if let Some(effort) = &wire.reasoning_effort {
        if wire.nested_effort {
            fields.insert("reasoning".to_owned(), json!({"effort": effort}));
        } else {
            fields.insert("reasoning_effort".to_owned(), json!(effort));
        }
    }
    fields
}

/// Calls and results are refused in a request with no tools, so there they are told as text.
fn block<'a>(
    part: TurnPart<'a>,
    has_tools: bool,
    wire: &ConverseWire,
) -> Option<ConverseBlock<'a>> {
    Some(match part {
        TurnPart::Text { text, .. } => ConverseBlock::Text(text),
        TurnPart::Image(picture) => image(picture),
        TurnPart::Thought { .. } if !wire.replay => return None,
        TurnPart::Thought { text, signature } => {
            ConverseBlock::ReasoningContent(match signature["redacted"].as_str() {
                Some(data) => Thought::RedactedContent(data),
                None => {
                    let signature = signature["signature"].as_str();
                    if signature.is_none() && (!wire.replay_unsigned || text.trim().is_empty()) {
                        return None;
                    }
                    Thought::ReasoningText { text, signature }
                }
            })
        }
        TurnPart::Call { name, arguments, .. } if !has_tools => {
            ConverseBlock::Text(format!("[called {name} with {arguments}]").into())
        }
        TurnPart::Call { id, name, arguments, .. } => {
            ConverseBlock::ToolUse { tool_use_id: id, name, input: arguments }
        }
        TurnPart::Result(answer) if !has_tools => {
            ConverseBlock::Text(format!("[{} returned]\n{}", answer.name, answer.text).into())
        }
        TurnPart::Result(answer) => {
            let images = answer.images.into_iter().map(image);
            let content = [ConverseBlock::Text(answer.text)].into_iter().chain(images).collect();
            ConverseBlock::ToolResult { tool_use_id: answer.id, content }
        }
    })
}

fn image(picture: &Picture) -> ConverseBlock<'_> {
    let format = picture.media_type.trim_start_matches("image/");
    ConverseBlock::Image { format, source: ConverseImageSource { bytes: &picture.base64 } }
}
