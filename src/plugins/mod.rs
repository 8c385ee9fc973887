//! Providers and consumers, one folder to a family. Families meet only at seams.

pub mod agent;
pub mod attachments;
pub mod changes;
pub mod code;
pub mod commands;
pub mod compaction;
pub mod context;
pub mod creator;
pub mod credentials;
pub mod jobs;
pub mod llm;
pub mod persistence;
pub mod policy;
pub mod presets;
pub mod recall;
pub mod registry;
pub mod replay;
pub mod script;
pub mod terminal;
pub mod terminals;
pub mod tools;
pub mod usage;
pub mod world;
