//! Where session logs are stored.

mod jsonl;
mod label;
mod shelf;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<store::Store<jsonl::Jsonl>>(),
    Definition::of::<store::Store<sqlite::Sqlite>>(),
];
