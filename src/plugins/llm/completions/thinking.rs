//! The dialects in which servers are told how hard to think.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::plugins::llm::protocol::{
    BudgetField, Switches, TemplateValue, Thinking, ThinkingFormat, Var,
};

/// The fields that `thinking` adds to the body.
pub fn fields(thinking: &Thinking, switches: Switches<'_>) -> Map<String, Value> {
    use ThinkingFormat::*;
    let (format, on, effort) = (ThinkingFormat::of(switches), thinking.is_on(), thinking.effort());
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
            .and_then(|template| Some(("chat_template_kwargs", fill(thinking, template)?))),
        Baseten => (switches.get(|it| &it.chat_template_args))
            .and_then(|template| Some(("chat_template_args", fill(thinking, template)?))),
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
    let budget_field = switches.get(|it| &it.thinking_token_budget_field).copied().or_else(|| {
        switches.is_on(|it| &it.supports_thinking_token_budget).then_some(BudgetField::TokenBudget)
    });
    let budget = budget_field.zip(thinking.budget()).map(|(field, it)| (field.name(), json!(it)));
    let fields = [own, effort, budget].into_iter().flatten();
    fields.map(|(name, value)| (name.to_owned(), value)).collect()
}

fn fill(thinking: &Thinking, template: &BTreeMap<String, TemplateValue>) -> Option<Value> {
    let filled = template.iter().filter_map(|(name, value)| {
        let value = match value {
            TemplateValue::Null => Value::Null,
            TemplateValue::Bool(value) => json!(value),
            TemplateValue::Number(value) => json!(value),
            TemplateValue::Text(value) => json!(value),
            TemplateValue::Var { omit_when_off: true, .. } if !thinking.is_on() => return None,
            TemplateValue::Var { var: Var::Enabled, .. } => json!(thinking.is_on()),
            TemplateValue::Var { var: Var::Effort, .. } => json!(thinking.effort()?),
            TemplateValue::Var { var: Var::Budget, .. } => json!(thinking.budget()?),
        };
        Some((name.clone(), value))
    });
    Some(filled.collect::<Map<_, _>>()).filter(|it| !it.is_empty()).map(Value::Object)
}
