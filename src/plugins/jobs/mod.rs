//! Background jobs, and the tools with which an agent follows them.

mod local;
mod tools;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<local::LocalJobs>(), Definition::of::<tools::JobTools>()];
