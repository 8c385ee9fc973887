//! Keeps a conversation within its model's window.

mod basic;
mod config;
mod overflow;
mod plan;
mod pruner;
mod run;
mod summary;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] =
    &[Definition::of::<basic::Compaction>(), Definition::of::<pruner::Pruner>()];
