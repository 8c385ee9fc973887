//! How hard a model is to think, and the settings that say how a server is told.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Number;

use super::compat::Switches;
use crate::log::Effort;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ThinkingFormat {
    #[default]
    Openai,
    Deepseek,
    Zai,
    Qwen,
    QwenChatTemplate,
    ChatTemplate,
    Baseten,
    Openrouter,
    Together,
    StringThinking,
    AntLing,
}

impl ThinkingFormat {
    pub fn of(switches: Switches<'_>) -> Self {
        switches.get(|it| &it.thinking_format).copied().unwrap_or_default()
    }

    /// Whether `off` is a switch of its own, and not a word that some models refuse.
    pub fn has_switch(self) -> bool {
        !matches!(self, Self::Openai | Self::Openrouter | Self::StringThinking)
    }

    /// What a model offers when its settings list no levels.
    pub fn usual_levels(self) -> [Effort; 4] {
        match self {
            Self::Deepseek => [Effort::Off, Effort::Low, Effort::High, Effort::Max],
            _ => [Effort::Off, Effort::Low, Effort::Medium, Effort::High],
        }
    }
}

/// The level chosen for a request, in the model's own terms.
pub enum Thinking {
    On { effort: String, budget: u64 },
    Off { effort: Option<String> },
}

impl Thinking {
    pub fn is_on(&self) -> bool {
        matches!(self, Self::On { .. })
    }

    pub fn effort(&self) -> Option<&str> {
        match self {
            Self::On { effort, .. } => Some(effort),
            Self::Off { effort } => effort.as_deref(),
        }
    }

    pub fn budget(&self) -> Option<u64> {
        match self {
            Self::On { budget, .. } => Some(*budget).filter(|&budget| budget > 0),
            Self::Off { .. } => None,
        }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a scalar, or `$var` with thinking.enabled, thinking.effort or thinking.budget"
)]
pub enum TemplateValue {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    Var {
        /// What to send in this place.
        #[serde(rename = "$var")]
        var: Var,
        /// Leave the key out when thinking is off.
        #[serde(rename = "omitWhenOff", default)]
        omit_when_off: bool,
    },
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum Var {
    #[serde(rename = "thinking.enabled")]
    Enabled,
    #[serde(rename = "thinking.effort")]
    Effort,
    #[serde(rename = "thinking.budget")]
    Budget,
}
