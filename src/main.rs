//! `dsh`, a terminal coding agent.

mod apps;
mod cli;
mod compose;

// With these, `crate::` reaches every layer from both halves of the program.
use dsh::{core, kernel, log, plugins, seams, support};

fn main() -> std::process::ExitCode {
    plugins::world::scrub_if_asked();
    plugins::world::worker::serve_if_asked(plugins::checkpoints::SERVER);
    cli::main()
}
