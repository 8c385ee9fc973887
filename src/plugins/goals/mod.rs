//! Goals: an objective that the agent is sent back to until it is met.

mod command;
mod goal;
mod tools;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<goal::Goals>(),
    Definition::of::<command::GoalCommand>(),
    Definition::of::<tools::GoalTools>(),
];
