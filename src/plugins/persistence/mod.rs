//! Where session logs are stored.

mod jsonl;
mod reader;
mod writer;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[Definition::of::<jsonl::JsonlStore>()];
