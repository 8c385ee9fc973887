//! The terminal interface.

mod composer;
mod fuzzy;
mod input;
mod paint;
mod render;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
