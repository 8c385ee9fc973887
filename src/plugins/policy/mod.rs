//! What the agent may do, and asking the user when it may not.

mod approval;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[Definition::of::<approval::UserApproval>()];
