//! One model of the public source as an entry of the catalogue.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::log::Effort;
use crate::plugins::llm::protocol::claude;
use crate::plugins::llm::routes::config::ModelConfig;
use crate::seams::cost::{Long, Price, Rate};

const COMPLETIONS: &str = "openai-completions";
const MESSAGES: &str = "anthropic-messages";
const CONVERSE: &str = "bedrock-converse-stream";
const LEVELS: [Effort; 7] = [
    Effort::Off,
    Effort::Minimal,
    Effort::Low,
    Effort::Medium,
    Effort::High,
    Effort::Xhigh,
    Effort::Max,
];
/// The switches that mean the same there and here. Nothing else is copied, so the source can name
/// no address, header or field.
const SHARED_SWITCHES: [&str; 14] = [
    "thinkingFormat",
    "supportsReasoningEffort",
    "thinkingTokenBudgetField",
    "chatTemplateArgs",
    "chatTemplateKwargs",
    "forceAdaptiveThinking",
    "supportsReasoningReplay",
    "requiresReasoningContentOnAssistantMessages",
    "allowEmptySignature",
    "supportsLongCacheRetention",
    "supportsCacheControlOnTools",
    "supportsTemperature",
    "maxTokensField",
    "zaiToolStream",
];
/// The dialects in which `off` is a switch of the vendor's own, and needs no word.
const SWITCH_FORMATS: [&str; 4] = ["deepseek", "zai", "qwen", "baseten"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceModel {
    pub id: String,
    #[serde(rename = "type")]
    kind: String,
    api: String,
    reasoning: bool,
    input: Vec<String>,
    cost: SourceCost,
    context_window: u64,
    max_tokens: u64,
    /// A level that is null is refused. One that is absent is taken under its own name, up to `high`.
    #[serde(default)]
    thinking_level_map: BTreeMap<String, Option<String>>,
    #[serde(default)]
    compat: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SourceCost {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    #[serde(default)]
    tiers: Vec<SourceTier>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SourceTier {
    input_tokens_above: u64,
    input: f64,
    output: f64,
}

/// What a provider's route is like.
pub struct Target<'a> {
    pub api: &'a str,
    /// It serves every model by that protocol, whichever the source would use.
    pub serves_all: bool,
    pub has_prices: bool,
}

impl SourceModel {
    /// `None` for a model that the route cannot use, or that this version cannot describe.
    pub fn entry(&self, target: &Target<'_>) -> Option<Value> {
        let is_same_protocol = self.api() == target.api;
        let is_plain = self.id.chars().all(|it| it.is_ascii_graphic() && !"\"\\".contains(it));
        let is_for_batches = self.id.ends_with(":batch") || self.id.ends_with("-batch");
        if self.kind != "chat" || !is_plain || is_for_batches {
            return None;
        }
        if !is_same_protocol && !target.serves_all {
            return None;
        }
        let levels = self.levels(target.api);
        let mut compat = if is_same_protocol { self.switches() } else { Map::new() };
        if levels.contains_key(&Effort::Off) && self.surely_takes_off() {
            compat.insert("supportsThinkingOff".to_owned(), json!(true));
        }
        let mut entry = json!({
            "id": self.id,
            "contextWindow": self.context_window,
            "maxTokens": self.max_tokens,
        });
        if self.input.iter().any(|it| it == "image") {
            entry["input"] = json!(["text", "image"]);
        }
        entry["reasoningEfforts"] = written(&levels);
        if let Some(price) = self.price().filter(|_| target.has_prices) {
            entry["cost"] = json!(price);
        }
        if !compat.is_empty() {
            entry["compat"] = compat.into();
        }
        ModelConfig::deserialize(&entry).is_ok().then_some(entry)
    }

    /// The source has a client of its own for Mistral's chat completions.
    fn api(&self) -> &str {
        if self.api == "mistral-conversations" { COMPLETIONS } else { &self.api }
    }

    fn switch(&self, name: &str) -> &Value {
        self.compat.get(name).unwrap_or(&Value::Null)
    }

    fn format(&self) -> &str {
        self.switch("thinkingFormat").as_str().unwrap_or("openai")
    }

    fn is_claude(&self) -> bool {
        claude::is_claude(&self.id)
    }

    /// Only those that the server can be told of by `api`.
    fn levels(&self, api: &str) -> BTreeMap<Effort, Option<String>> {
        let is_foreign_on_bedrock = api == CONVERSE && !self.is_claude();
        let has_only_words =
            is_foreign_on_bedrock || (api == COMPLETIONS && self.format() == "openai");
        let takes_no_word = self.switch("supportsReasoningEffort") == false;
        if !self.reasoning || (takes_no_word && self.format() == "openai") {
            return BTreeMap::new();
        }
        let word_for = |level: Effort| match self.thinking_level_map.get(&level.to_string()) {
            Some(mapped) => mapped.clone().map(Some),
            None => match level {
                // Claude's own protocol needs no word, but a gateway's does.
                Effort::Off if self.is_claude() => Some(Some("none".to_owned())),
                Effort::Off if has_only_words => None,
                Effort::Off => Some(None),
                Effort::Xhigh | Effort::Max => None,
                // Bedrock passes any word on unchecked, and only GPT's are known.
                Effort::Minimal if is_foreign_on_bedrock => None,
                _ if is_foreign_on_bedrock && !self.id.contains("gpt-") => None,
                _ => Some(Some(level.to_string())),
            },
        };
        LEVELS.into_iter().filter_map(|level| Some((level, word_for(level)?))).collect()
    }

    /// The source also offers `off` wherever it knows nothing against it.
    fn surely_takes_off(&self) -> bool {
        self.thinking_level_map.contains_key("off")
            || self.is_claude()
            || SWITCH_FORMATS.contains(&self.format())
    }

    fn switches(&self) -> Map<String, Value> {
        let shared = SHARED_SWITCHES.iter().filter_map(|name| self.compat.get_key_value(*name));
        let mut switches: Map<_, _> = shared.map(|(name, it)| (name.clone(), it.clone())).collect();
        let mut set = |name: &str, value: bool| switches.insert(name.to_owned(), json!(value));
        if let Some(kind) = self.switch("thinkingConfig").as_str() {
            set("forceAdaptiveThinking", kind == "level");
        }
        // These models keep their cache for a fixed time, and refuse the older field.
        if self.switch("supportsExplicitPromptCacheMode") == true {
            set("supportsLongCacheRetention", false);
        }
        if self.api() == CONVERSE {
            set("requiresMaxTokens", true);
        }
        if self.reasoning && self.is_claude() && [MESSAGES, CONVERSE].contains(&self.api()) {
            let binds = match self.api() {
                MESSAGES => self.switch("supportsMidConvoEffort") == true,
                _ => claude::is_at_least(&self.id, [4, 7]),
            };
            if binds {
                set("supportsThinkingBlockBinding", true);
            }
            if !claude::is_adaptive(&self.id) && self.switch("forceAdaptiveThinking") != true {
                set("supportsInterleavedThinking", true);
            }
        }
        switches
    }

    /// The source writes 0 for a price that it does not know, too.
    fn price(&self) -> Option<Price> {
        let SourceCost { input, output, cache_read, cache_write, .. } = self.cost;
        if input == 0.0 && output == 0.0 && !self.id.ends_with("free") {
            return None;
        }
        let unless_zero = |rate: f64| Rate::try_from(rate).ok().filter(|it| it.0 > 0.0);
        let factor =
            |long: f64, usual: f64| Rate::try_from((long / usual * 1e4).round() / 1e4).ok();
        let first_tier = self.cost.tiers.iter().min_by_key(|tier| tier.input_tokens_above);
        let long = first_tier.and_then(|tier| {
            Some(Long {
                above: tier.input_tokens_above,
                input: factor(tier.input, input)?,
                output: factor(tier.output, output)?,
            })
        });
        Some(Price {
            cache_read: unless_zero(cache_read),
            cache_write: unless_zero(cache_write),
            long,
            ..Price::flat(input.try_into().ok()?, output.try_into().ok()?)
        })
    }
}

/// The shortest form that `reasoningEfforts` has for these levels.
fn written(levels: &BTreeMap<Effort, Option<String>>) -> Value {
    let is_own_name = |(level, word): (&Effort, &Option<String>)| {
        word.as_ref().is_none_or(|word| *word == level.to_string())
    };
    if levels.is_empty() {
        json!(false)
    } else if levels.iter().all(is_own_name) {
        json!(levels.keys().collect::<Vec<_>>())
    } else {
        json!(levels)
    }
}
