//! The terminal interface.
//!
//! `runtime` owns the terminal and names no feature. Each of `features` is a row that adds commands,
//! dialogs and footer items through [`state::ui::Ui`]. The rest are parts that know neither.

mod composer;
mod features;
mod input;
mod render;
mod runtime;
pub mod state;
mod transcript;
pub mod widgets;

pub use self::features::PLUGINS as FEATURES;
#[cfg(test)]
pub use self::state::ui::Ui;
use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[Definition::of::<runtime::Tui>()];
