//! Routes to models, and what happens when a request fails.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
