//! `dsh`, a terminal coding agent.

mod apps;
mod plugins;
mod seams;

fn main() {}
