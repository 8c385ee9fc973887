//! Plugins that drive agents and show their logs.

pub mod tui;
