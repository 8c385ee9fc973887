//! One module to a capability: its trait, its types and its events.

pub mod agent;
pub mod approval;
pub mod changes;
pub mod checkpoints;
pub mod compaction;
pub mod cost;
pub mod credentials;
pub mod fs;
pub mod host;
pub mod jobs;
pub mod launch;
pub mod llm;
pub mod loader;
pub mod presets;
pub mod prompt;
pub mod questions;
pub mod sandbox;
pub mod sessions;
pub mod settings;
pub mod shell;
pub mod subprocess;
pub mod terminal;
pub mod terminals;
pub mod tools;
pub mod trust;
pub mod worktrees;
