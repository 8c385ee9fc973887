//! Keeps a conversation within its model's window.

mod basic;
mod carried;
mod config;
mod history_split;
mod open_work;
mod overflow;
mod prompts;
mod pruner;
mod run;
mod saved_output;
mod summary;
mod transcript;

use crate::kernel::Definition;

/// The name under which this family speaks to the model.
const SOURCE: &str = "compact";

pub static PLUGINS: &[Definition] =
    &[Definition::of::<basic::Compaction>(), Definition::of::<pruner::Pruner>()];
