//! Words that keep the model on its task: when it repeats itself, is cut off, or stops too soon.

mod cut_replies;
mod repeats;
mod run_reminder;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<cut_replies::CutReplies>(),
    Definition::of::<repeats::Repeats>(),
    Definition::of::<run_reminder::RunReminder>(),
];
