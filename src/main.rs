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
    cli::main()
}
