//! Lets the model ask the user for a wider sandbox, one call at a time. No tool declares the
//! parameters for it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::denial;
use crate::core::agent::{Agent, PerAgent};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::seams::approval::{NOBODY_TO_ASK, Question, Rules};
use crate::seams::launch::Notices;
use crate::seams::prompt::SystemPrompt;
use crate::seams::sandbox::{
    JUSTIFICATION, Network, NetworkSet, PERMISSIONS, SandboxMode, SandboxPolicy,
};
use crate::seams::tools::{
    Access, Decision, Execute, Execution, Outcome, PostExecute, PreExecute, Target, ToolError,
    Tools, text_mut,
};

pub struct Escalation;

impl Plugin for Escalation {
    const NAME: &str = "sandbox-escalation";
    const ABOUT: &str = "Lets the model ask for a wider sandbox for one call";
    type Inject = (Arc<dyn Tools>, Arc<dyn SandboxPolicy>, Arc<SystemPrompt>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (tools, policy, prompt) = services;
        let parameters = json!({
            PERMISSIONS: {
                "type": "string",
                "enum": [SandboxMode::WorkspaceWrite, SandboxMode::DangerFullAccess],
                "description": "Only if a result says so",
            },
            JUSTIFICATION: { "type": "string" },
        });
        tools.extend(ctx, Access::Write, parameters)?;
        ctx.intercept(policy.clone(), ask);
        ctx.intercept((), widen);
        ctx.intercept(Denied::new(PerAgent::new(ctx)), advise);
        prompt.facts.add(ctx, "sandbox", Arc::new(move |agent: &Agent| fact(&*policy, agent)))?;
        Ok(())
    }
}

/// How to ask for more is told with a denial. Told up front, small models ask every time.
fn fact(policy: &dyn SandboxPolicy, agent: &Agent) -> String {
    let mode = policy.mode(agent);
    let NetworkSet { network, domains } = policy.network(agent);
    let writable = match mode {
        SandboxMode::ReadOnly => "nothing can be written",
        SandboxMode::WorkspaceWrite => "writes only in the workspace and temp",
        SandboxMode::DangerFullAccess => "none",
    };
    let mut fact = format!("Sandbox: {mode} ({writable}).");
    for folder in policy.added(agent) {
        fact += &format!(" Also in the workspace: {}.", folder.display());
    }
    if mode == SandboxMode::DangerFullAccess {
        return fact;
    }
    let domains: String = domains.iter().map(|domain| format!("{domain}, ")).collect();
    match network {
        Network::On => fact,
        Network::Off => fact + " Network: off.",
        Network::Ask => format!("{fact} Network: {domains}hosts that the user agrees to."),
    }
}

async fn ask(
    policy: Arc<dyn SandboxPolicy>,
    event: PreExecute,
    next: Next<PreExecute>,
) -> Decision {
    let call = event.0.clone();
    let wanted = match requested(&call) {
        Ok(Some(wanted)) if wanted > policy.mode(call.agent()) => wanted,
        Ok(_) => {
            widen_unasked(&*policy, &call).await;
            return next.run(event).await;
        }
        Err(error) => return Decision::Deny(error),
    };
    if let Some(rules) = call.agent().ctx().get::<dyn Rules>()
        && rules.widen(&call, wanted).await
    {
        call.scope.ask_for_sandbox(wanted);
        return next.run(event).await;
    }
    let decision = Decision::Ask(question(&call, wanted)).and(next.run(event).await);
    let will_ask_user = matches!(decision, Decision::Ask(_));
    if will_ask_user {
        call.scope.ask_for_sandbox(wanted);
    }
    decision
}

/// A command that the user has let out of the sandbox for good need not fail in it first.
async fn widen_unasked(policy: &dyn SandboxPolicy, call: &Execution) {
    const FULL: SandboxMode = SandboxMode::DangerFullAccess;
    // Whoever is in Read Only, by choice or for planning, has not asked for anything to be done.
    if policy.mode(call.agent()) == SandboxMode::WorkspaceWrite
        && call.access == Access::Write
        && call.script().is_some()
        && let Some(rules) = call.agent().ctx().get::<dyn Rules>()
        && rules.names_for_full_access(call).await
        && rules.widen(call, FULL).await
    {
        call.scope.ask_for_sandbox(FULL);
    }
}

/// Only a call that was allowed gets here, so what was asked for has been agreed to.
async fn widen((): (), event: Execute, next: Next<Execute>) -> Outcome {
    let call = event.0.clone();
    call.scope.grant_what_was_asked();
    let mut outcome = next.run(event).await;
    if let Some(denial) = call.scope.denial() {
        let text = text_mut(&mut outcome);
        *text = format!("{}\n{}", text.trim_end(), denial::for_model(&denial, &call));
        call.scope.remark(denial::for_user(&denial, call.access));
    }
    outcome
}

/// The agents to which the sandbox has denied a call.
type Denied = Arc<PerAgent<()>>;

/// A model that asked for more than it needed should not take the refusal for the end. One that
/// was denied first should.
async fn advise(denied: Denied, mut event: PostExecute, next: Next<PostExecute>) -> Outcome {
    let agent = event.call.agent();
    let sandbox_asked = event.call.scope.sandbox_asked();
    if event.call.scope.denial().is_some() {
        // Making the entry is what marks the agent as denied.
        denied.of(agent);
    }
    if let Some(wanted) = sandbox_asked
        && let Err(error) = &mut event.outcome
        && error.code == NOBODY_TO_ASK
    {
        let was_denied = denied.get(agent.session().id()).is_some();
        if was_denied {
            error.message += ". Do not try again: stop, and report what the sandbox denied";
        } else {
            error.message +=
                &format!(". The sandbox may allow it as it is: try without {PERMISSIONS}");
        }
        if let Some(notices) = agent.ctx().get::<Notices>() {
            notices.post(format!(
                "the model asked for a wider sandbox, and nobody can be asked here; to allow it, \
                run with `--sandbox {wanted}`"
            ));
        }
    }
    next.run(event).await
}

fn requested(call: &Execution) -> Result<Option<SandboxMode>, ToolError> {
    let value = &call.arguments[PERMISSIONS];
    let is_left_out = value.is_null() || value == "";
    if call.access != Access::Write || is_left_out {
        return Ok(None);
    }
    SandboxMode::deserialize(value).map(Some).map_err(|_| {
        ToolError::invalid_args(format!(
            "{PERMISSIONS} is {value}; leave it out, or use \"workspace-write\" or \
            \"danger-full-access\""
        ))
    })
}

fn question(call: &Execution, wanted: SandboxMode) -> Question {
    // An argument that the tool does not take says nothing about what the call does.
    let parameters = match &call.target {
        Target::Run(tool) => tool.schema().parameters,
        Target::Answer(_) => Value::Null,
    };
    let text = |name: &str| {
        let is_declared = parameters["properties"].get(name).is_some();
        if is_declared { call.arguments[name].as_str() } else { None }
    };
    let subject = match (text("file_path").or(text("path")), text("command")) {
        (Some(path), _) => Subject::File(path),
        (None, Some(command)) => Subject::Command { command, folder: text("workdir") },
        (None, None) => Subject::Other(&call.arguments),
    };
    let (label, scope) = subject.grant(&call.name, wanted);
    let needs = match wanted {
        SandboxMode::DangerFullAccess => "Needs to run outside the sandbox",
        _ => "Needs to write in the workspace",
    };
    let folder = text("workdir").map(|folder| format!(" (from {folder})")).unwrap_or_default();
    let why = call.arguments[JUSTIFICATION].as_str().filter(|why| !why.trim().is_empty());
    Question {
        reason: format!("{needs}{folder}: {}", why.unwrap_or("no reason was given")),
        grant_label: label.to_owned(),
        grant_key: format!("sandbox {wanted} {scope}"),
    }
}

/// What a call acts on.
enum Subject<'a> {
    File(&'a str),
    Command { command: &'a str, folder: Option<&'a str> },
    Other(&'a Value),
}

impl Subject<'_> {
    /// What "allow for this session" covers: in words, and as a key.
    fn grant(self, tool: &str, wanted: SandboxMode) -> (&'static str, Value) {
        match self {
            // The sandbox itself keeps these inside the workspace.
            Self::File(_) if wanted == SandboxMode::WorkspaceWrite => {
                ("file changes in the workspace", json!("files"))
            }
            Self::File(path) => ("changes to this file", json!({ "file": path })),
            Self::Command { command, folder } => {
                ("this command", json!({ "tool": tool, "command": command, "in": folder }))
            }
            Self::Other(arguments) => ("this call", json!({ "tool": tool, "with": arguments })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_covers_no_more_than_its_label_says() {
        let inside = SandboxMode::WorkspaceWrite;
        let outside = SandboxMode::DangerFullAccess;
        let file = |tool, path, mode| Subject::File(path).grant(tool, mode).1;
        let command =
            |command, folder| Subject::Command { command, folder }.grant("bash", inside).1;
        assert_eq!(file("write", "a", inside), file("edit", "b", inside));
        assert_eq!(file("write", "a", outside), file("edit", "a", outside));
        assert_ne!(file("write", "a", outside), file("write", "b", outside));
        assert_ne!(command("make", None), command("make install", None));
        assert_ne!(command("make", None), command("make", Some("sub")));
    }
}
