//! What the agent may do, and asking the user when it may not.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
