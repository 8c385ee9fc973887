//! Every plugin that is built in, by the name that a row gives.

use crate::kernel::Definition;
use crate::{apps, plugins};

/// Each list is a `static`. A `const` would be compiled here, and with it all that its plugins run.
static FAMILIES: &[&[Definition]] = &[
    super::PLUGINS,
    apps::acp::PLUGINS,
    apps::headless::PLUGINS,
    apps::sdk::PLUGINS,
    apps::tui::FEATURES,
    apps::tui::PLUGINS,
    plugins::agent::PLUGINS,
    plugins::attachments::PLUGINS,
    plugins::checkpoints::PLUGINS,
    plugins::code_mode::PLUGINS,
    plugins::commands::PLUGINS,
    plugins::compaction::PLUGINS,
    plugins::creator::PLUGINS,
    plugins::credentials::PLUGINS,
    plugins::export::PLUGINS,
    plugins::goals::PLUGINS,
    plugins::hooks::PLUGINS,
    plugins::host::PLUGINS,
    plugins::jobs::PLUGINS,
    plugins::llm::PLUGINS,
    plugins::lsp::PLUGINS,
    plugins::mcp::PLUGINS,
    plugins::outline::PLUGINS,
    plugins::output_schema::PLUGINS,
    plugins::plan_mode::PLUGINS,
    plugins::policy::PLUGINS,
    plugins::presets::PLUGINS,
    plugins::prompt::PLUGINS,
    plugins::pty::PLUGINS,
    plugins::race::PLUGINS,
    plugins::reminders::PLUGINS,
    plugins::replay::PLUGINS,
    plugins::retention::PLUGINS,
    plugins::schedules::PLUGINS,
    plugins::script::PLUGINS,
    plugins::secrets::PLUGINS,
    plugins::session_search::PLUGINS,
    plugins::session_store::PLUGINS,
    plugins::side_question::PLUGINS,
    plugins::skills::PLUGINS,
    plugins::subagents::PLUGINS,
    plugins::tool_pipeline::PLUGINS,
    plugins::tools::PLUGINS,
    plugins::traces::PLUGINS,
    plugins::usage::PLUGINS,
    plugins::web::PLUGINS,
    plugins::worktrees::PLUGINS,
    plugins::world::PLUGINS,
];

pub fn find(name: &str) -> Option<Definition> {
    all().find(|plugin| plugin.name == name).copied()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|plugin| plugin.name)
}

pub fn all() -> impl Iterator<Item = &'static Definition> {
    FAMILIES.iter().copied().flatten()
}
