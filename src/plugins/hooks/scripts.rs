//! The scripts that hooks name. One that the agent could have changed does not run unasked.
//!
//! The sandbox puts back what a command does to them. This covers the rest: a job that writes just
//! before the hook starts, and a checkout that brings another version.

use std::path::PathBuf;
use std::sync::Arc;

use super::file::Hook;
use super::run::variables;
use crate::core::agent::{Agent, Step};
use crate::seams::sandbox::{OutsideCode, SandboxMode, SandboxPolicy};
use crate::support::script_names;

fn scripts_of(hook: &Hook, agent: &Agent) -> Vec<PathBuf> {
    let (folder, variables) = (agent.local_cwd(), variables(hook, agent));
    let Some(arguments) = &hook.handler.args else {
        return script_names::in_line(&hook.handler.command, folder, &variables);
    };
    let words = [&hook.handler.command].into_iter().chain(arguments);
    let words: Vec<_> = words.map(|word| script_names::filled(word, &variables)).collect();
    script_names::in_words(&words, folder, &variables)
}

/// Has the sandbox guard them from now on.
pub fn guard(hooks: &[Arc<Hook>], agent: &Agent) {
    if let Some(code) = agent.ctx().get::<OutsideCode>() {
        code.add(hooks.iter().flat_map(|hook| scripts_of(hook, agent)));
    }
}

/// The hook's first script that lies within the agent's reach, and has changed without the user's word.
pub fn changed(hook: &Hook, agent: &Agent) -> Option<PathBuf> {
    let code = agent.ctx().get::<OutsideCode>()?;
    let within = agent.ctx().get::<dyn SandboxPolicy>()?.confinement(agent);
    if within.mode == SandboxMode::DangerFullAccess {
        return None;
    }
    let is_in_reach = |script: &PathBuf| {
        within.added.iter().chain([&within.workspace]).any(|folder| script.starts_with(folder))
    };
    scripts_of(hook, agent).into_iter().filter(is_in_reach).find(|script| code.has_changed(script))
}

pub async fn ask_about_changes(hooks: &[Arc<Hook>], step: &Step) {
    let Some(script) = hooks.iter().find_map(|hook| changed(hook, &step.agent)) else { return };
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
