//! The user's settings.

mod files;

pub use files::{Files, Stamps};

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
