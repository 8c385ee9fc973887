//! Helpers that know nothing about the rest of the program.

pub mod browser_return;
pub mod capture;
pub mod child;
pub mod content;
pub mod diff;
pub mod file;
pub mod folder_summary;
#[cfg(test)]
pub mod fuzz;
pub mod http;
pub mod json_rpc;
pub mod json_value;
pub mod jwt;
pub mod key;
pub mod language;
pub mod lines;
pub mod markdown_file;
pub mod marks;
pub mod on_drop;
pub mod path;
pub mod processes;
pub mod project;
pub mod prompt_history;
pub mod repository;
pub mod saved_output;
pub mod schema;
pub mod script_names;
pub mod secrets;
pub mod spelling;
pub mod table;
pub mod task;
pub mod text;
pub mod walk;
pub mod wildcard;
pub mod words;
pub mod yaml;
