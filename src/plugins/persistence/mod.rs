//! Where session logs are stored.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
