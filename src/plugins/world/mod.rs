//! The execution world: a confined worker that runs commands and touches files.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
