//! Plugins that drive agents and show their logs.

pub mod commands;
pub mod headless;
pub mod tui;
