//! Terminals with an emulator each, and the tools with which an agent drives them.

mod emulator;
mod keys;
mod local;
mod terminal;
mod tools;
mod wait;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<local::LocalTerminals>(), Definition::of::<tools::TerminalTools>()];
