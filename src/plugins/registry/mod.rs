//! The tool registry: its pipeline and its gateway.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
