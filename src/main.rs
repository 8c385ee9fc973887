//! `dsh`, a terminal coding agent.

mod apps;
mod cli;
mod compose;
mod core;
mod kernel;
mod log;
mod plugins;
mod seams;
mod support;

fn main() -> std::process::ExitCode {
    plugins::world::scrub_if_asked();
    plugins::world::worker::serve_if_asked(plugins::checkpoints::SERVER);
    cli::main()
}
