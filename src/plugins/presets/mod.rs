//! Modes, mounted in each agent's own scope.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
