//! The switches that fit a request to one server.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::thinking::{TemplateValue, ThinkingFormat};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Compat {
    /// Send a reasoning model's prompt as role `developer`, not `system`.
    pub supports_developer_role: Switch<bool>,
    /// The field that carries the output cap.
    pub max_tokens_field: Switch<MaxTokensField>,
    /// Send `store: false`.
    pub supports_store: Switch<bool>,
    /// Ask for token counts with `stream_options`.
    pub supports_usage_in_streaming: Switch<bool>,
    /// Send `reasoning_effort` where the thinking format has it.
    pub supports_reasoning_effort: Switch<bool>,
    /// Turn off for a server that ends its streams without saying that it has finished.
    pub supports_finish_reason: Switch<bool>,
    /// Send `strict: false` with each tool.
    pub supports_strict_mode: Switch<bool>,
    /// Let `cacheRetention: long` ask for a longer-lived prompt cache.
    pub supports_long_cache_retention: Switch<bool>,
    /// Send earlier reasoning back under the field that it came in.
    pub supports_reasoning_replay: Switch<bool>,
    /// Name the tool in each result.
    pub requires_tool_result_name: Switch<bool>,
    /// Put an assistant message between a tool result and a user message.
    pub requires_assistant_after_tool_result: Switch<bool>,
    /// Send earlier reasoning back as plain content.
    pub requires_thinking_as_text: Switch<bool>,
    /// Give every assistant message a `reasoning_content`, empty if there was none.
    pub requires_reasoning_content_on_assistant_messages: Switch<bool>,
    /// Mark the prompt for caching in this provider's way.
    pub cache_control_format: Switch<CacheControlFormat>,
    /// How thinking is switched on and off. Setting it makes the model a reasoning one.
    pub thinking_format: Switch<ThinkingFormat>,
    /// The field that carries the thinking budget.
    pub thinking_token_budget_field: Switch<BudgetField>,
    /// Send the thinking budget as `thinking_token_budget`.
    pub supports_thinking_token_budget: Switch<bool>,
    /// False ends each reply after its first tool call. Unset, that is done for llama.cpp only.
    pub supports_parallel_tool_calls: Switch<bool>,
    /// The request's `priority` in vLLM's scheduler.
    pub vllm_priority: Switch<i64>,
    /// What the `chat-template` format sends as `chat_template_kwargs`.
    pub chat_template_kwargs: Switch<BTreeMap<String, TemplateValue>>,
    /// What the `baseten` format sends as `chat_template_args`.
    pub chat_template_args: Switch<BTreeMap<String, TemplateValue>>,
    /// Turn off to send no cache marks or cache key. On Bedrock, on sends marks to any model.
    pub supports_prompt_caching: Switch<bool>,
    /// Whether a model that lists no `input` is sent images.
    pub supports_images: Switch<bool>,
    /// Send call ids as nine letters and digits.
    pub requires_short_call_ids: Switch<bool>,
    /// Responses: send the output cap.
    pub supports_max_output_tokens: Switch<bool>,
    /// Responses and Claude: ask for summaries of the reasoning.
    pub supports_reasoning_summary: Switch<bool>,
    /// Messages: have a call's arguments streamed as they are written.
    pub supports_eager_tool_input_streaming: Switch<bool>,
    /// Messages: put a cache mark on the last tool.
    pub supports_cache_control_on_tools: Switch<bool>,
    /// Messages: send thinking back even if it came with no signature.
    pub allow_empty_signature: Switch<bool>,
    /// Claude and Gemini: true sends a level of effort, and false a budget of tokens.
    pub force_adaptive_thinking: Switch<bool>,
    /// Claude: have the server drop thinking that a changed history has voided, and not refuse it.
    pub supports_thinking_block_binding: Switch<bool>,
    /// Claude with a budget: let it think between calls too.
    pub supports_interleaved_thinking: Switch<bool>,
    /// True has summaries and titles ask for the effort `off`. False sends a low effort in its place.
    pub supports_thinking_off: Switch<bool>,
    /// False sends no effort to a model of the catalogue until one is chosen.
    pub reasons_by_default: Switch<bool>,
    /// Send `temperature`, if one is set.
    pub supports_temperature: Switch<bool>,
    /// Send an output cap even if the settings give none.
    pub requires_max_tokens: Switch<bool>,
    /// Chat completions: send `prompt_cache_key`.
    pub supports_prompt_cache_key: Switch<bool>,
    /// The header that carries the conversation's id. Empty sends none.
    pub session_header: Switch<String>,
    /// Send `tool_stream`, without which GLM holds a call's arguments back until they are whole.
    pub zai_tool_stream: Switch<bool>,

    // A strict tool is never sent.
    #[schemars(skip)]
    _supports_strict_tools: Switch<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheRetention {
    None,
    #[default]
    Short,
    Long,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheControlFormat {
    Anthropic,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum BudgetField {
    #[serde(rename = "thinking_token_budget")]
    TokenBudget,
    #[serde(rename = "thinking_budget")]
    Budget,
    #[serde(rename = "thinking_budget_tokens")]
    BudgetTokens,
}

impl BudgetField {
    pub fn name(self) -> &'static str {
        match self {
            Self::TokenBudget => "thinking_token_budget",
            Self::Budget => "thinking_budget",
            Self::BudgetTokens => "thinking_budget_tokens",
        }
    }
}

/// Set or left out, but never null: a key with nothing after it is a slip, not a choice.
#[derive(Clone)]
pub struct Switch<T>(pub Option<T>);

impl<T> Default for Switch<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<T> for Switch<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Switch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Option::<T>::deserialize(deserializer)?;
        value.map(Self::from).ok_or_else(|| D::Error::custom("give it a value, or remove the key"))
    }
}

impl<T: JsonSchema> JsonSchema for Switch<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// Layers of switches. For each switch, the first layer that sets it wins.
#[derive(Clone, Copy)]
pub struct Switches<'a>(pub &'a [&'a Compat]);

impl<'a> Switches<'a> {
    pub fn get<T>(self, switch: impl Fn(&Compat) -> &Switch<T>) -> Option<&'a T> {
        self.0.iter().find_map(|layer| switch(layer).0.as_ref())
    }

    /// For a switch that is off unless set.
    pub fn is_on(self, switch: impl Fn(&Compat) -> &Switch<bool>) -> bool {
        self.get(switch) == Some(&true)
    }

    /// For a switch that is on unless set.
    pub fn is_off(self, switch: impl Fn(&Compat) -> &Switch<bool>) -> bool {
        self.get(switch) == Some(&false)
    }
}
