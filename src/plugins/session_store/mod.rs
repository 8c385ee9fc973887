//! Where session logs are stored.

mod files;
mod jsonl;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;
mod title_file;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<store::Store<jsonl::Jsonl>>(),
    Definition::of::<store::Store<sqlite::Sqlite>>(),
];
