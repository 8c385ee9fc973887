//! Drives the real executable against a scripted model on loopback.

// In a test, a failed `unwrap` is the report.
#![allow(clippy::unwrap_used)]

mod cli;
mod config;
mod harness;
mod headless;
mod providers;
