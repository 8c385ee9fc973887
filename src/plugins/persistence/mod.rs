//! Where session logs are stored.

mod jsonl;
mod label;
mod shelf;
mod store;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[Definition::of::<store::Store<jsonl::Jsonl>>()];
