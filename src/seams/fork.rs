//! Opens a fork of a live agent, with the choices that the user had made for that agent.

use std::path::Path;
use std::sync::Arc;

use super::checkpoints::Moved;
use super::presets::PresetSelected;
use super::sandbox::{NetworkSet, SandboxPolicy};
use crate::core::agent::{Agent, AgentOptions, Agents};
use crate::core::llm::ModelSelected;
use crate::core::session::{Fork, Start};
use crate::log::Seq;
use crate::support::task;

/// Opens a fork in `cwd` with the first `length` events of `parent`. It then logs `moves`: the
/// changes that its files show and that those events do not account for.
pub async fn open_fork(
    agents: &dyn Agents,
    parent: &Arc<Agent>,
    length: Seq,
    cwd: &Path,
    moves: Vec<Moved>,
) -> anyhow::Result<Arc<Agent>> {
    // A fork is read from the store, so all of the parent's log must be there.
    let flushed = parent.clone();
    task::spawn_blocking(move || flushed.session().checkpoint()).await??;
    let start = Start::Fork(Fork {
        id: parent.session().id().clone(),
        through: Some(length.saturating_sub(1)),
        cwd: Some(cwd.to_owned()),
    });
    let fork = agents.open(start, AgentOptions::default()).await?;
    let parent = parent.clone();
    let settle = move || {
        carry_over(&parent, &fork);
        for moved in &moves {
            fork.session().append(moved);
        }
        fork
    };
    Ok(task::spawn_blocking(settle).await?)
}

/// A fresh start or a fork leaves conversation behind, but not the mode, the model, the network or
/// the sandbox. This writes to the log, so it blocks.
pub fn carry_over(from: &Agent, to: &Agent) {
    if let Some(mode) = from.session().latest::<PresetSelected>() {
        to.session().append(&mode);
    }
    if let Some(model) = from.session().latest::<ModelSelected>() {
        to.session().append(&model);
    }
    if let Some(network) = from.session().latest::<NetworkSet>() {
        to.session().append(&network);
    }
    if let Some(policy) = to.ctx().get::<dyn SandboxPolicy>() {
        policy.switch(to, policy.chosen(from));
    }
}
