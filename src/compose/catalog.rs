//! Every plugin that is built in, by the name that a row gives.

use crate::kernel::Definition;
use crate::{apps, plugins};

const FAMILIES: &[&[Definition]] = &[
    super::PLUGINS,
    apps::headless::PLUGINS,
    apps::tui::PLUGINS,
    apps::tui::FEATURES,
    plugins::agent::PLUGINS,
    plugins::attachments::PLUGINS,
    plugins::changes::PLUGINS,
    plugins::commands::PLUGINS,
    plugins::code::PLUGINS,
    plugins::compaction::PLUGINS,
    plugins::context::PLUGINS,
    plugins::creator::PLUGINS,
    plugins::credentials::PLUGINS,
    plugins::jobs::PLUGINS,
    plugins::llm::PLUGINS,
    plugins::persistence::PLUGINS,
    plugins::policy::PLUGINS,
    plugins::presets::PLUGINS,
    plugins::recall::PLUGINS,
    plugins::registry::PLUGINS,
    plugins::script::PLUGINS,
    plugins::replay::PLUGINS,
    plugins::terminal::PLUGINS,
    plugins::terminals::PLUGINS,
    plugins::tools::PLUGINS,
    plugins::usage::PLUGINS,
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
