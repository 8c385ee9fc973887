//! The concrete things that plugins share. It is one layer with `seams`, and each may use the other.

pub mod agent;
pub mod answer_schema;
pub mod far_shell;
pub mod llm;
pub mod other_agents;
pub mod session;
pub mod setup_import;
pub mod trust;
