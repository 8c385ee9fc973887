//! Drives the real executable against a scripted model on loopback.

// In a test, a failed `unwrap` is the report.
#![allow(clippy::unwrap_used)]

mod bash;
mod branches;
mod cli;
mod code_mode;
mod compaction;
mod config;
mod confinement;
mod cut_replies;
mod detached;
mod documents;
mod edits;
mod faults;
mod files;
mod first_look;
mod guards;
mod harness;
mod headless;
mod histories;
mod host;
mod instructions;
mod integrations;
mod jobs;
mod long_tasks;
mod minimal;
mod moving_in;
mod panes;
mod patches;
mod piped_input;
mod plugins;
mod program_output;
mod protocols;
mod providers;
mod pwsh;
mod real_model;
mod releases;
mod remote;
mod resume;
mod rules;
mod run_reminder;
mod sandbox;
mod scripts;
mod search;
mod secrets;
mod sessions;
mod sign_in;
mod ssh;
mod synonyms;
mod terminals;
mod tidy;
mod tools;
mod tui;
mod turns;
mod working_directory;
