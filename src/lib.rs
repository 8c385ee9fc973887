//! The layers of `dsh` from the plugins down. They are a crate of their own only because the
//! compiler needs far less memory for two halves than for the whole. This is not a stable API.

pub mod core;
pub mod kernel;
pub mod log;
pub mod plugins;
pub mod seams;
pub mod support;

// The unit tests of every layer are one program, so that they can share what is kept for tests.
#[cfg(test)]
mod apps;
#[cfg(test)]
pub mod cli;
#[cfg(test)]
mod compose;
