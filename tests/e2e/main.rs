//! Drives the real executable against a scripted model on loopback.

// In a test, a failed `unwrap` is the report.
#![allow(clippy::unwrap_used)]

mod bash;
mod cli;
mod config;
mod files;
mod harness;
mod headless;
mod jobs;
mod minimal;
mod panes;
mod providers;
mod sandbox;
mod search;
mod terminals;
mod tui;
