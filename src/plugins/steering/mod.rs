//! What keeps a long task on course: plans, goals, schedules, reminders and side questions.

mod aside;
mod cut_replies;
mod goal;
mod goal_command;
mod goal_tools;
mod plan;
mod repeats;
mod run_reminder;
mod schedule;
mod schedule_tools;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<aside::SideQuestion>(),
    Definition::of::<cut_replies::CutReplies>(),
    Definition::of::<goal::Goals>(),
    Definition::of::<goal_command::GoalCommand>(),
    Definition::of::<goal_tools::GoalTools>(),
    Definition::of::<plan::Planning>(),
    Definition::of::<repeats::Repeats>(),
    Definition::of::<run_reminder::RunReminder>(),
    Definition::of::<schedule::Alarms>(),
    Definition::of::<schedule_tools::ScheduleTools>(),
];
