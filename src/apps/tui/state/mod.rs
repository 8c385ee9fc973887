//! What is on the screen, and the handles through which features change it.

pub mod background;
pub mod command;
pub mod composer;
pub mod config;
pub mod screen;
pub mod session_preview;
pub mod switch;
pub mod ui;
