//! The dialects in which servers are told how hard to think.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Number, Value, json};

use super::compat::{BudgetField, Switches};
use crate::session::Effort;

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
    /// The fields that this adds to the body.
    pub(super) fn fields(&self, switches: Switches<'_>) -> Map<String, Value> {
        use ThinkingFormat::*;
        let (format, on, effort) = (ThinkingFormat::of(switches), self.is_on(), self.effort());
        let or_none = effort.unwrap_or("none");
        let own = match format {
            Openai => None,
            Deepseek | Zai if !on => Some(("thinking", json!({"type": "disabled"}))),
            Deepseek => Some(("thinking", json!({"type": "enabled"}))),
            Zai => Some(("thinking", json!({"type": "enabled", "clear_thinking": false}))),
            Qwen => Some(("enable_thinking", json!(on))),
            QwenChatTemplate => {
                let kwargs = json!({"enable_thinking": on, "preserve_thinking": true});
                Some(("chat_template_kwargs", kwargs))
            }
            ChatTemplate => (switches.get(|it| &it.chat_template_kwargs))
                .and_then(|template| Some(("chat_template_kwargs", self.fill(template)?))),
            Baseten => (switches.get(|it| &it.chat_template_args))
                .and_then(|template| Some(("chat_template_args", self.fill(template)?))),
            Openrouter => Some(("reasoning", json!({"effort": or_none}))),
            Together => Some(("reasoning", json!({"enabled": on}))),
            StringThinking => Some(("thinking", json!(or_none))),
            AntLing => on.then(|| ("reasoning", json!({"effort": effort}))),
        };
        let has_effort = match format {
            Openai | Baseten => true,
            Deepseek | Zai | Qwen | Together => on,
            QwenChatTemplate | ChatTemplate | Openrouter | StringThinking | AntLing => false,
        };
        let effort = effort
            .filter(|_| has_effort && !switches.is_off(|it| &it.supports_reasoning_effort))
            .map(|effort| ("reasoning_effort", json!(effort)));
        let budget_field =
            switches.get(|it| &it.thinking_token_budget_field).copied().or_else(|| {
                switches
                    .is_on(|it| &it.supports_thinking_token_budget)
                    .then_some(BudgetField::TokenBudget)
            });
        let budget = budget_field.zip(self.budget()).map(|(field, it)| (field.name(), json!(it)));
        let fields = [own, effort, budget].into_iter().flatten();
        fields.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn fill(&self, template: &BTreeMap<String, TemplateValue>) -> Option<Value> {
        let filled = template.iter().filter_map(|(name, value)| {
            let value = match value {
                TemplateValue::Null => Value::Null,
                TemplateValue::Bool(value) => json!(value),
                TemplateValue::Number(value) => json!(value),
                TemplateValue::Text(value) => json!(value),
                TemplateValue::Var { omit_when_off: true, .. } if !self.is_on() => return None,
                TemplateValue::Var { var: Var::Enabled, .. } => json!(self.is_on()),
                TemplateValue::Var { var: Var::Effort, .. } => json!(self.effort()?),
                TemplateValue::Var { var: Var::Budget, .. } => json!(self.budget()?),
            };
            Some((name.clone(), value))
        });
        Some(filled.collect::<Map<_, _>>()).filter(|it| !it.is_empty()).map(Value::Object)
    }

    fn is_on(&self) -> bool {
        matches!(self, Self::On { .. })
    }

    fn effort(&self) -> Option<&str> {
        match self {
            Self::On { effort, .. } => Some(effort),
            Self::Off { effort } => effort.as_deref(),
        }
    }

    fn budget(&self) -> Option<u64> {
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
