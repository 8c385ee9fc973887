//! `dsh`, a terminal coding agent.

mod apps;
mod cli;
mod compose;
mod kernel;
mod plugins;
mod seams;
mod session;
mod support;

fn main() -> std::process::ExitCode {
    plugins::world::scrub_if_asked();
    plugins::world::worker::serve_if_asked();
    cli::main()
}
