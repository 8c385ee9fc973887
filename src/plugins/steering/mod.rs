//! What keeps a long task on course: plans, goals, schedules, reminders and side questions.

mod aside;
mod goal;
mod goal_command;
mod goal_tools;
mod plan;
mod repeats;
mod schedule;
mod schedule_tools;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<aside::SideQuestion>(),
    Definition::of::<goal::Goals>(),
    Definition::of::<goal_command::GoalCommand>(),
    Definition::of::<goal_tools::GoalTools>(),
    Definition::of::<plan::Planning>(),
    Definition::of::<repeats::Repeats>(),
    Definition::of::<schedule::Alarms>(),
    Definition::of::<schedule_tools::ScheduleTools>(),
];
