//! The tools that the model calls.

mod ask_user;
mod todo;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] =
    &[Definition::of::<ask_user::AskUserQuestion>(), Definition::of::<todo::TodoWrite>()];
