//! The switches once they are resolved: all that shapes a body, in the form that is logged.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::thinking;
use crate::plugins::llm::protocol::{
    MaxTokensField, ModelSettings, Switches, ThinkingFormat, claude,
};

/// Old logs hold this, so a new field's default must keep their bodies as they were.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CompletionsWire {
    /// Sent as they are, at the top of the body.
    pub(super) fields: Map<String, Value>,
    pub(super) max_tokens_field: MaxTokensField,
    pub(super) replay: ReasoningReplay,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) developer_role: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) strict_field: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) tool_result_name: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) assistant_after_tool_result: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) cache_key: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) tool_stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cache_control: Option<Value>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) finish_optional: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) short_ids: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) parallel_tool_calls: Option<bool>,
}

/// How earlier reasoning is sent back.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ReasoningReplay {
    /// To the route that it came from, under the field that it came in.
    #[default]
    AsReceived,
    /// As received, and with a `reasoning_content` on every assistant message.
    Always,
    AsText,
    Never,
}

impl CompletionsWire {
    pub fn new(plan: &ModelSettings<'_>) -> Self {
        let (switches, thinking, long) =
            (plan.switches, plan.thinking.as_ref(), plan.caches_long());
        // Claude caches only what is marked, whoever serves it.
        let marks =
            switches.get(|it| &it.cache_control_format).is_some() || claude::is_claude(plan.model);
        // A mark carries its own lifetime.
        let asks_to_retain = long && !marks;
        let takes_key = switches.get(|it| &it.supports_prompt_cache_key).copied();
        let usage = !switches.is_off(|it| &it.supports_usage_in_streaming);
        let general = [
            ("stream_options", usage.then(|| json!({"include_usage": true}))),
            ("store", switches.is_on(|it| &it.supports_store).then(|| json!(false))),
            ("prompt_cache_retention", asks_to_retain.then(|| json!("24h"))),
            ("priority", switches.get(|it| &it.vllm_priority).map(|it| json!(it))),
        ];
        let general = general.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?)));
        Self {
            fields: general
                .chain(thinking.into_iter().flat_map(|it| thinking::fields(it, switches)))
                .collect(),
            max_tokens_field: switches.get(|it| &it.max_tokens_field).copied().unwrap_or_default(),
            replay: ReasoningReplay::of(switches),
            developer_role: thinking.is_some() && switches.is_on(|it| &it.supports_developer_role),
            strict_field: switches.is_on(|it| &it.supports_strict_mode),
            tool_result_name: switches.is_on(|it| &it.requires_tool_result_name),
            assistant_after_tool_result: switches
                .is_on(|it| &it.requires_assistant_after_tool_result),
            cache_key: plan.caches() && takes_key.unwrap_or(asks_to_retain),
            tool_stream: switches.is_on(|it| &it.zai_tool_stream),
            cache_control: (marks && plan.caches()).then(|| {
                if long {
                    json!({"type": "ephemeral", "ttl": "1h"})
                } else {
                    json!({"type": "ephemeral"})
                }
            }),
            parallel_tool_calls: switches.get(|it| &it.supports_parallel_tool_calls).copied(),
            short_ids: switches.is_on(|it| &it.requires_short_call_ids),
            finish_optional: switches.is_off(|it| &it.supports_finish_reason),
        }
    }
}

impl ReasoningReplay {
    fn of(switches: Switches<'_>) -> Self {
        let required = switches.get(|it| &it.requires_reasoning_content_on_assistant_messages);
        let usual = ThinkingFormat::of(switches) == ThinkingFormat::Deepseek;
        if switches.is_on(|it| &it.requires_thinking_as_text) {
            Self::AsText
        } else if switches.is_off(|it| &it.supports_reasoning_replay) {
            Self::Never
        } else if required.copied().unwrap_or(usual) {
            Self::Always
        } else {
            Self::AsReceived
        }
    }
}

/// The field that a reply's reasoning came in, kept with its message.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reasoningField", rename_all = "snake_case")]
pub(super) enum ReasoningField {
    ReasoningContent,
    Reasoning,
    ReasoningText,
    /// Between `<think>` tags in the content.
    ThinkTags,
}

impl ReasoningField {
    /// Those that hold nothing but reasoning.
    pub const ALL: [Self; 3] = [Self::ReasoningContent, Self::Reasoning, Self::ReasoningText];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReasoningContent => "reasoning_content",
            Self::Reasoning => "reasoning",
            Self::ReasoningText => "reasoning_text",
            Self::ThinkTags => "content",
        }
    }
}
