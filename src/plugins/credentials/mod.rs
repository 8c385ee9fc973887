//! Where API keys are kept.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
