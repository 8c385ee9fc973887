//! Plugins that drive agents and show their logs.

pub mod acp;
pub mod headless;
pub mod sdk;
pub mod tui;
