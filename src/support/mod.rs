//! Helpers that know nothing about the rest of the program.

pub mod file;
pub mod http;
pub mod key;
pub mod path;
pub mod project;
pub mod spelling;
pub mod table;
pub mod text;
pub mod walk;
pub mod yaml;
