//! Handing work to other agents: one at a time, by a script, or round after round.

mod apply;
mod control;
mod delegation;
mod manager;
mod outside;
mod ralph;
mod roles;
mod running;
mod tool;
mod workflow;

use self::outside::{Acp, Claude, Codex, Outside, Sdk};
use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<manager::SubagentManager>(),
    Definition::of::<manager::Spawning>(),
    Definition::of::<manager::Forking>(),
    Definition::of::<Outside<Acp>>(),
    Definition::of::<Outside<Sdk>>(),
    Definition::of::<Outside<Claude>>(),
    Definition::of::<Outside<Codex>>(),
    Definition::of::<tool::Delegate>(),
    Definition::of::<control::Control>(),
    Definition::of::<control::ListAgents>(),
    Definition::of::<workflow::Workflow>(),
    Definition::of::<ralph::Ralph>(),
];
