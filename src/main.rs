//! `dsh`, a terminal coding agent.

mod apps;
mod cli;
mod compose;

// With these, `crate::` reaches every layer from both halves of the program.
use dsh::{core, kernel, log, seams, support};

/// The larger half sets how much memory a build needs, so some families are compiled in this one.
mod plugins {
    pub use dsh::plugins::*;

    pub mod creator;
    pub mod hooks;
    pub mod lsp;
    pub mod mcp;
    pub mod replay;
    pub mod script;
    pub mod subagents;
    pub mod web;
}

fn main() -> std::process::ExitCode {
    plugins::world::scrub_if_asked();
    plugins::world::worker::serve_if_asked(plugins::checkpoints::SERVER);
    cli::main()
}
