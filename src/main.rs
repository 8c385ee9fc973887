//! `dsh`, a terminal coding agent.

mod apps;
mod compose;
mod kernel;
mod plugins;
mod seams;
mod session;

fn main() {}
