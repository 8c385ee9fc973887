//! What Claude's models need, whether Anthropic or Bedrock serves them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{ImageSupport, ModelSettings, Thinking};

/// The highest cap that every model since Claude 3.7 takes.
pub const MAX_TOKENS: u64 = 32_000;
/// With more than 20 images in a request, none may have a side over 2000 pixels.
pub const SIGHT: ImageSupport = ImageSupport { assumed: true, max_side: 2000, count: 100 };
/// Also the room that a budget leaves for the answer.
const MIN_BUDGET: u64 = 1024;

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
    pub fn fields(&self, cap: u64) -> Map<String, Value> {
        let room = cap.saturating_sub(MIN_BUDGET);
        let thinking = match self {
            Self::Effort(_) => json!({"type": "adaptive", "display": "summarized"}),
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

/// From 4.6 on, Claude takes an effort in place of a budget.
fn is_adaptive(model: &str) -> bool {
    let Some((_, name)) = model.split_once("claude") else { return false };
    // A longer number is a date.
    let numbers = name.split(['-', '.', '@']).filter_map(|it| it.parse::<u8>().ok());
    numbers.chain([0, 0]).take(2).ge([4, 6])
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
        let sent = |budget, cap| Reasoning::Budget(budget).fields(cap)["thinking"].clone();
        assert_eq!(sent(7, 32_000)["budget_tokens"], 1024);
        assert_eq!(sent(16_384, 4096)["budget_tokens"], 3072);
        assert_eq!(sent(16_384, 64), json!({"type": "disabled"}));
    }
}
