//! Helpers that know nothing about the rest of the program.

pub mod file;
pub mod key;
pub mod spelling;
pub mod yaml;
