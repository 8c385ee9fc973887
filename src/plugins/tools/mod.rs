//! The tools that the model calls.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
