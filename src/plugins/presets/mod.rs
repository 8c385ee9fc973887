//! Modes, mounted in each agent's own scope.

mod mounts;
mod preset;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<mounts::AgentPresets>(), Definition::of::<preset::PresetRow>()];
