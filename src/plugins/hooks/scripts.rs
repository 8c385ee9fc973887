//! The scripts that hooks name. One that the agent could have changed does not run unasked.
//!
//! The sandbox puts back what a command does to them. This covers the rest: a job that writes just
//! before the hook starts, and a checkout that brings another version.

use std::path::PathBuf;

use super::hook::{Action, BoundHook};
use crate::core::agent::Step;
use crate::seams::sandbox::{OutsideCode, SandboxMode, SandboxPolicy};
use crate::support::script_names;

fn scripts_of(bound: &BoundHook) -> Vec<PathBuf> {
    let Action::Command(action) = &bound.hook.handler.action else { return Vec::new() };
    let folder = bound.folder();
    let variables = bound.variables();
    let variables = Vec::from_iter(variables.iter().map(|(name, value)| (&**name, &**value)));
    let Some(arguments) = &action.args else {
        return script_names::in_line(&action.command, folder, &variables);
    };
    let words = [&action.command].into_iter().chain(arguments);
    let words: Vec<_> = words.map(|word| script_names::filled(word, &variables)).collect();
    script_names::in_words(&words, folder, &variables)
}

/// Has the sandbox guard them from now on.
pub fn guard(hooks: &[BoundHook]) {
    if let Some(code) = hooks.first().and_then(|bound| bound.agent.ctx().get::<OutsideCode>()) {
        code.add(hooks.iter().flat_map(scripts_of));
    }
}

/// The hook's first script that lies within the agent's reach, and has changed without the user's word.
pub fn changed(bound: &BoundHook) -> Option<PathBuf> {
    let agent = &bound.agent;
    let code = agent.ctx().get::<OutsideCode>()?;
    let within = agent.ctx().get::<dyn SandboxPolicy>()?.confinement(agent);
    if within.mode == SandboxMode::DangerFullAccess {
        return None;
    }
    let is_in_reach = |script: &PathBuf| {
        within.added.iter().chain([&within.workspace]).any(|folder| script.starts_with(folder))
    };
    scripts_of(bound).into_iter().filter(is_in_reach).find(|script| code.has_changed(script))
}

pub async fn ask_about_changes(hooks: &[BoundHook], step: &Step) {
    let Some(script) = hooks.iter().find_map(changed) else { return };
    let text = format!(
        "{} has changed. A hook runs it outside the sandbox, so check it if the change is not yours.",
        script.display()
    );
    let agrees =
        step.confirm("A hook's script has changed", text, ["Do not run it", "Run it"]).await;
    if let Some(code) = step.agent.ctx().get::<OutsideCode>().filter(|_| agrees == Some(true)) {
        code.accept_all();
    }
}
