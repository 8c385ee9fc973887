//! Providers and consumers, one folder to a family. Families meet only at seams.

pub mod agent;
pub mod attachments;
pub mod checkpoints;
pub mod code_mode;
pub mod commands;
pub mod compaction;
pub mod credentials;
pub mod export;
pub mod goals;
pub mod host;
pub mod jobs;
pub mod llm;
pub mod outline;
pub mod output_schema;
pub mod plan_mode;
pub mod policy;
pub mod presets;
pub mod prompt;
pub mod pty;
pub mod race;
pub mod reminders;
pub mod retention;
pub mod schedules;
pub mod secrets;
pub mod session_search;
pub mod session_store;
pub mod side_question;
pub mod skills;
pub mod tool_pipeline;
pub mod tools;
pub mod traces;
pub mod usage;
pub mod worktrees;
pub mod world;

// These are compiled with the binary, and `main.rs` says why. Their unit tests are here with the rest.
#[cfg(test)]
pub mod creator;
#[cfg(test)]
pub mod hooks;
#[cfg(test)]
pub mod lsp;
#[cfg(test)]
pub mod mcp;
#[cfg(test)]
pub mod replay;
#[cfg(test)]
pub mod script;
#[cfg(test)]
pub mod subagents;
#[cfg(test)]
pub mod web;
