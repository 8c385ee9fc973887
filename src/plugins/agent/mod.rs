//! Sessions, agents and the loops that run their turns.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
