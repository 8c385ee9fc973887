//! Providers and consumers, one folder to a family.

pub mod terminal;
