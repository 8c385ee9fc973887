//! Every plugin that is built in, by the name that a row gives.

use crate::kernel::Definition;
use crate::{apps, plugins};

const FAMILIES: &[&[Definition]] = &[
    super::PLUGINS,
    apps::acp::PLUGINS,
    apps::headless::PLUGINS,
    apps::sdk::PLUGINS,
    apps::tui::FEATURES,
    apps::tui::PLUGINS,
    plugins::agent::PLUGINS,
    plugins::attachments::PLUGINS,
    plugins::changes::PLUGINS,
    plugins::code::PLUGINS,
    plugins::commands::PLUGINS,
    plugins::compaction::PLUGINS,
    plugins::context::PLUGINS,
    plugins::creator::PLUGINS,
    plugins::credentials::PLUGINS,
    plugins::delegation::PLUGINS,
    plugins::export::PLUGINS,
    plugins::hooks::PLUGINS,
    plugins::jobs::PLUGINS,
    plugins::library::PLUGINS,
    plugins::llm::PLUGINS,
    plugins::lsp::PLUGINS,
    plugins::mcp::PLUGINS,
    plugins::persistence::PLUGINS,
    plugins::policy::PLUGINS,
    plugins::presets::PLUGINS,
    plugins::recall::PLUGINS,
    plugins::registry::PLUGINS,
    plugins::replay::PLUGINS,
    plugins::script::PLUGINS,
    plugins::steering::PLUGINS,
    plugins::structure::PLUGINS,
    plugins::terminal::PLUGINS,
    plugins::terminals::PLUGINS,
    plugins::tools::PLUGINS,
    plugins::traces::PLUGINS,
    plugins::usage::PLUGINS,
    plugins::web::PLUGINS,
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
