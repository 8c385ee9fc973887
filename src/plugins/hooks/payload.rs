//! What a hook is told on its standard input.

use std::sync::Arc;

use serde_json::{Value, json};

use super::dialect::{self, Dialect, Translated};
use super::hook::BoundHook;
use super::moment::HookEvent;
use crate::core::agent::Agent;
use crate::core::llm::DefaultModel;
use crate::log::{History, TurnStart};
use crate::seams::plan::PlanMode;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::subagents::Role;
use crate::seams::tools::{Execution, Outcome};

/// What a moment is about, in one dialect.
pub struct Subject {
    /// All that a matcher may call it. With none, there is nothing to match.
    pub names: Vec<String>,
    pub fields: Value,
    pub call: Option<Arc<Execution>>,
}

impl Subject {
    pub fn named(names: &[&str], fields: &Value) -> Self {
        let names = names.iter().map(|&name| name.to_owned()).collect();
        Self { names, fields: fields.clone(), call: None }
    }

    pub fn of_call(dialect: Dialect, call: &Arc<Execution>) -> Self {
        let Translated { names, input } = dialect::translate(dialect, call);
        let fields =
            json!({"tool_name": names[0], "tool_input": input, "tool_use_id": call.call_id});
        Self { names, fields, call: Some(call.clone()) }
    }

    /// `None` if the outcome is for the other moment. To Claude Code a command that exits with an
    /// error is a failure, and to Codex it is a result.
    pub fn of_outcome(
        dialect: Dialect,
        call: &Arc<Execution>,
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

pub fn payload(BoundHook { hook, agent, .. }: &BoundHook, mut fields: Value) -> Value {
    fields["session_id"] = json!(agent.root().session().id());
    // A command that was written for Claude Code is given a file when it starts.
    fields["transcript_path"] = "".into();
    // A hook needs the folder that a command's relative paths start in, if that is on this machine.
    let folder =
        if agent.machine().is_some() { agent.local_cwd().to_owned() } else { agent.here() };
    fields["cwd"] = folder.to_string_lossy().into();
    fields["permission_mode"] = permission_mode(agent).into();
    fields["hook_event_name"] = json!(hook.hook_event);
    let chosen = || Some(agent.ctx().get::<dyn DefaultModel>()?.choice_of(agent).model);
    fields["model"] = hook.origin.model.clone().or_else(chosen).into();
    if let Some(role) = role_of(agent) {
        fields["agent_id"] = json!(agent.session().id());
        fields["agent_type"] = role.into();
    }
    if hook.origin.dialect == Dialect::Codex {
        fields["turn_id"] = agent.session().history(History::count::<TurnStart>).to_string().into();
    }
    fields
}

fn permission_mode(agent: &Agent) -> &'static str {
    match agent.ctx().get::<dyn SandboxPolicy>().map(|policy| policy.mode(agent)) {
        _ if PlanMode::holds_for(agent) => "plan",
        Some(SandboxMode::DangerFullAccess) => "bypassPermissions",
        _ => "default",
    }
}

/// What kind of subagent it is, if it is one.
pub fn role_of(agent: &Agent) -> Option<String> {
    agent.parent()?;
    Some(agent.session().latest::<Role>().map_or(Role::USUAL.to_owned(), |role| role.name))
}
