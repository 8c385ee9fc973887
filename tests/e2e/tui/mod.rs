//! The terminal interface, as a user at a terminal meets it.

mod answers;
mod approvals;
mod choices;
mod composer;
pub mod driver;
mod exits;
mod habits;
mod hostile;
mod pager;
mod screens;
mod sessions;
mod settings;
mod setup;
mod sizes;
mod terminals;
mod transcript;
mod turns;
