//! Sessions, agents and the loops that run their turns.

mod chat_loop;
mod driver;
mod fork;
mod sessions;
mod steps;
#[cfg(test)]
mod tests;
mod tool_loop;
mod turn;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<sessions::SessionsPlugin>(),
    Definition::of::<driver::AgentPlugin>(),
    Definition::of::<tool_loop::ToolLoop>(),
    Definition::of::<steps::AgentSteps>(),
    Definition::of::<chat_loop::ChatLoop>(),
];
