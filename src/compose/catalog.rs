//! Every plugin that is built in, by the name that a row gives.

use crate::kernel::Definition;
use crate::{apps, plugins};

const FAMILIES: &[&[Definition]] = &[
    apps::headless::PLUGINS,
    apps::tui::PLUGINS,
    plugins::agent::PLUGINS,
    plugins::context::PLUGINS,
    plugins::credentials::PLUGINS,
    plugins::llm::PLUGINS,
    plugins::persistence::PLUGINS,
    plugins::policy::PLUGINS,
    plugins::presets::PLUGINS,
    plugins::registry::PLUGINS,
    plugins::tools::PLUGINS,
    plugins::world::PLUGINS,
];

pub fn find(name: &str) -> Option<Definition> {
    FAMILIES.iter().copied().flatten().find(|plugin| plugin.name == name).copied()
}
