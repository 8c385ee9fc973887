//! Finding stored sessions again: full-text search, the tools that offer it, and titles.

mod index;
mod search;
mod titles;
mod tools;
mod words;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<search::SqliteSearch>(),
    Definition::of::<titles::ModelTitles>(),
    Definition::of::<tools::SessionTools>(),
];
