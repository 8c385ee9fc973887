//! Background jobs, and the tools with which an agent follows them.

mod local;
mod tools;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] =
    &[Definition::of::<local::LocalJobs>(), Definition::of::<tools::JobTools>()];
