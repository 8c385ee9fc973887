//! What Claude's models need, whether Anthropic, Bedrock or a gateway serves them.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{ImageSupport, ModelSettings, Thinking};

/// The highest cap that every model since Claude 3.7 takes.
pub const MAX_TOKENS: u64 = 32_000;
/// With more than 20 images in a request, none may have a side over 2000 pixels.
pub const SIGHT: ImageSupport = ImageSupport { assumed: true, max_side: 2000, count: 100 };
/// Also the room that a budget leaves for the answer.
const MIN_BUDGET: u64 = 1024;
pub const BETA_HEADER: &str = "anthropic-beta";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
const INTERLEAVED_BETA: &str = "interleaved-thinking-2025-05-14";

/// What goes with thinking, where the server takes it.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ThinkingOptions {
    /// A signature covers all that came before its block, so a compaction voids the blocks that it
    /// keeps. Unless it is told to drop them, the server refuses the request.
    #[serde(skip_serializing_if = "Not::not")]
    drop_voided: bool,
    #[serde(skip_serializing_if = "Not::not")]
    interleaved: bool,
    #[serde(skip_serializing_if = "Not::not")]
    no_display: bool,
}

impl ThinkingOptions {
    pub fn of(plan: &ModelSettings<'_>) -> Self {
        let switches = plan.switches;
        // Bedrock in GovCloud refuses the newer fields.
        let is_in_gov_cloud = plan.model.contains("us-gov");
        let summary = switches.get(|it| &it.supports_reasoning_summary).copied();
        match Reasoning::of(plan) {
            Some(Reasoning::Effort(_)) => Self {
                drop_voided: switches.is_on(|it| &it.supports_thinking_block_binding)
                    && !is_in_gov_cloud,
                no_display: !summary.unwrap_or(!is_in_gov_cloud),
                ..Self::default()
            },
            Some(Reasoning::Budget(_)) => Self {
                interleaved: switches.is_on(|it| &it.supports_interleaved_thinking),
                ..Self::default()
            },
            Some(Reasoning::Off) | None => Self::default(),
        }
    }

    /// The beta feature that the request must name.
    pub fn beta(&self) -> Option<&'static str> {
        self.drop_voided.then_some(BINDING_BETA).or(self.interleaved.then_some(INTERLEAVED_BETA))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reasoning {
    Off,
    Budget(u64),
    Effort(String),
}

impl Reasoning {
    pub fn of(plan: &ModelSettings<'_>) -> Option<Self> {
        let adaptive = plan.switches.get(|it| &it.force_adaptive_thinking).copied();
        Some(match plan.thinking()? {
            Thinking::Off { .. } => Self::Off,
            Thinking::On { effort, .. } if adaptive.unwrap_or_else(|| is_adaptive(plan.model)) => {
                Self::Effort(effort.replace("minimal", "low"))
            }
            Thinking::On { budget, .. } => Self::Budget(*budget),
        })
    }

    /// `cap` may be lower than when the route was resolved, as for a title.
    pub fn fields(&self, cap: u64, options: &ThinkingOptions) -> Map<String, Value> {
        let room = cap.saturating_sub(MIN_BUDGET);
        let thinking = match self {
            Self::Effort(_) => {
                let mut thinking = json!({"type": "adaptive"});
                // Without it the thinking comes empty, and so do the words between calls.
                if !options.no_display {
                    thinking["display"] = json!("summarized");
                }
                if options.drop_voided {
                    thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
                }
                thinking
            }
            Self::Budget(budget) if room >= MIN_BUDGET => {
                json!({"type": "enabled", "budget_tokens": budget.clamp(&MIN_BUDGET, &room)})
            }
            Self::Budget(_) | Self::Off => json!({"type": "disabled"}),
        };
        let mut fields = Map::from_iter([("thinking".to_owned(), thinking)]);
        if let Self::Effort(effort) = self {
            fields.insert("output_config".to_owned(), json!({"effort": effort}));
        }
        fields
    }
}

/// Gateways also serve it under its bare model names.
pub fn is_claude(model: &str) -> bool {
    let model = model.to_lowercase();
    let is_bare_name = ["opus", "sonnet", "haiku", "fable"].iter().any(|it| model.starts_with(it));
    (model.contains("claude") || is_bare_name) && !is_imitation(&model)
}

/// An open model that was tuned on another's answers carries that one's name too.
pub fn is_imitation(model: &str) -> bool {
    let model = model.to_lowercase();
    ["distill", "gguf", "qwen"].iter().any(|it| model.contains(it))
}

/// From 4.6 on, Claude takes an effort in place of a budget.
pub fn is_adaptive(model: &str) -> bool {
    is_at_least(model, [4, 6])
}

pub fn is_at_least(model: &str, version: [u8; 2]) -> bool {
    let Some((_, name)) = model.split_once("claude") else { return false };
    // A longer number is a date.
    let numbers = name.split(['-', '.', '@']).filter_map(|it| it.parse::<u8>().ok());
    numbers.chain([0, 0]).take(2).ge(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_found_in_each_kind_of_id() {
        for (model, adaptive) in [
            ("claude-opus-4-6", true),
            ("claude-sonnet-5", true),
            ("us.anthropic.claude-opus-4-7-v1:0", true),
            ("anthropic/claude-sonnet-4.6", true),
            ("claude-sonnet-4-20250514", false),
            ("claude-haiku-4-5-20251001", false),
            ("claude-3-7-sonnet-latest", false),
            ("kimi-k2-5", false),
        ] {
            assert_eq!(is_adaptive(model), adaptive, "{model}");
        }
    }

    #[test]
    fn a_budget_stays_between_the_least_allowed_and_the_cap() {
        let options = ThinkingOptions::default();
        let sent =
            |budget, cap| Reasoning::Budget(budget).fields(cap, &options)["thinking"].clone();
        assert_eq!(sent(7, 32_000)["budget_tokens"], 1024);
        assert_eq!(sent(16_384, 4096)["budget_tokens"], 3072);
        assert_eq!(sent(16_384, 64), json!({"type": "disabled"}));
    }
}
