//! What is on the screen, and the handles through which features change it.

pub mod background;
pub mod command;
pub mod config;
pub mod draft;
pub mod opening;
pub mod screen;
pub mod switch;
pub mod ui;
