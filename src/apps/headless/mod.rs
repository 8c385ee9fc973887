//! One task, no screen.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
