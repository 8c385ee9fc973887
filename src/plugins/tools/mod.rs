//! The tools that the model calls.

mod ask_user;
mod bash;
mod bash_persistent;
#[cfg(test)]
mod example;
mod files;
mod flavor;
mod search;
mod todo;
mod working_directory;

use crate::kernel::Definition;
use crate::support::words::counted;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<ask_user::AskUserQuestion>(),
    Definition::of::<bash::Bash>(),
    Definition::of::<bash_persistent::PersistentBash>(),
    #[cfg(test)]
    Definition::of::<example::Count>(),
    Definition::of::<files::FileTools>(),
    Definition::of::<files::Editor>(),
    Definition::of::<files::ApplyPatch>(),
    Definition::of::<search::SearchTools>(),
    Definition::of::<todo::TodoWrite>(),
    Definition::of::<working_directory::WorkingDirectory>(),
    Definition::of::<working_directory::WorkingDirectoryTool>(),
];
