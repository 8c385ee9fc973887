//! What a hook is told on its standard input.

use std::sync::Arc;

use serde_json::{Value, json};

use super::dialect::{self, Dialect, Translated};
use super::file::{Hook, HookEvent};
use crate::core::agent::Agent;
use crate::core::llm::DefaultModel;
use crate::log::{History, TurnStart};
use crate::seams::subagents::Role;
use crate::seams::tools::{Execution, Outcome};

/// What a moment is about, in one dialect.
pub struct Subject {
    pub names: Vec<String>,
    pub fields: Value,
}

impl Subject {
    pub fn named(name: Option<&str>, fields: &Value) -> Self {
        Self { names: name.into_iter().map(str::to_owned).collect(), fields: fields.clone() }
    }

    pub fn of_call(dialect: Dialect, call: &Execution) -> Self {
        let Translated { names, input } = dialect::translate(dialect, call);
        Self {
            fields: json!({"tool_name": names[0], "tool_input": input, "tool_use_id": call.call_id}),
            names,
        }
    }

    /// `None` if the outcome is for the other moment. To Claude Code a command that exits with an
    /// error is a failure, and to Codex it is a result.
    pub fn of_outcome(
        dialect: Dialect,
        call: &Execution,
        outcome: &Outcome,
        hook_event: HookEvent,
    ) -> Option<Self> {
        let outcome = match outcome {
            Ok(output) if output.card.failed && dialect == Dialect::Claude => Err(&output.text),
            outcome => outcome.as_ref().map_err(|error| &error.message),
        };
        if outcome.is_ok() != (hook_event == HookEvent::PostToolUse) {
            return None;
        }
        let mut this = Self::of_call(dialect, call);
        match outcome {
            Ok(output) => {
                let input = &this.fields["tool_input"];
                this.fields["tool_response"] = dialect::response(dialect, call, input, output);
            }
            Err(message) => this.fields["error"] = json!(message),
        }
        Some(this)
    }
}

pub fn payload(hook: &Hook, agent: &Arc<Agent>, mut fields: Value) -> Value {
    fields["session_id"] = json!(agent.root().session().id());
    // Our log is not in the format that a hook would expect to find there.
    fields["transcript_path"] = "".into();
    fields["cwd"] = agent.local_cwd().to_string_lossy().into();
    fields["permission_mode"] = "default".into();
    fields["hook_event_name"] = json!(hook.hook_event);
    if let Some(role) = role_of(agent) {
        (fields["agent_id"], fields["agent_type"]) = (json!(agent.session().id()), role.into());
    }
    if hook.origin.dialect == Dialect::Codex {
        let chosen = || Some(agent.ctx().get::<dyn DefaultModel>()?.choice_of(agent).model);
        fields["model"] = hook.origin.model.clone().or_else(chosen).into();
        fields["turn_id"] = agent.session().history(History::count::<TurnStart>).to_string().into();
    }
    fields
}

/// What kind of subagent it is, if it is one.
pub fn role_of(agent: &Agent) -> Option<String> {
    agent.parent()?;
    Some(agent.session().latest::<Role>().map_or(Role::USUAL.to_owned(), |role| role.name))
}
