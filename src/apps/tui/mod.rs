//! The terminal interface.
//!
//! `shell` owns the terminal and names no feature. Each of `features` is a row that adds commands,
//! dialogs and footer items through [`ui::Ui`]. The rest are parts that know neither.

mod background;
mod canvas;
mod command;
mod composer;
mod config;
mod dialog;
mod draft;
mod features;
mod fuzzy;
mod input;
mod opening;
mod paint;
mod pane;
mod render;
mod screen;
mod shell;
mod switch;
mod transcript;
mod ui;

pub use self::features::PLUGINS as FEATURES;
#[cfg(test)]
pub use self::ui::Ui;
use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[Definition::of::<shell::Tui>()];
