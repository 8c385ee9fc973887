//! The tools that the model calls.

mod ask_user;
mod bash;
mod todo;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<ask_user::AskUserQuestion>(),
    Definition::of::<bash::Bash>(),
    Definition::of::<todo::TodoWrite>(),
];
