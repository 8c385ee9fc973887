//! The model's tools for schedules.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Schedule, ScheduleTimers, Schedules};
use crate::core::session::now;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Millis;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::words::local_time;

const MOST: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduleTools {
    /// The shortest interval of a schedule that repeats, in seconds.
    min_interval_seconds: u32,
}

impl Default for ScheduleTools {
    fn default() -> Self {
        Self { min_interval_seconds: 300 }
    }
}

impl Plugin for ScheduleTools {
    const NAME: &str = "tool-schedule";
    const ABOUT: &str = "The schedule_create, schedule_list and schedule_delete tools";
    type Inject = Arc<dyn Tools>;
    type Config = Self;

    async fn apply(ctx: &Context, tools: Arc<dyn Tools>, this: Self) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(this))?;
        tools.add(ctx, Arc::new(ListSchedules))?;
        tools.add(ctx, Arc::new(Delete))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct CreateArgs {
    prompt: String,
    /// Give exactly one of this and the next two
    after_seconds: Option<u32>,
    every_seconds: Option<u32>,
    /// RFC 3339, with an offset: 2030-01-31T09:00:00+01:00
    at: Option<String>,
}

#[async_trait]
impl Tool for ScheduleTools {
    const NAME: &str = "schedule_create";
    const DESCRIPTION: &str = "Have a prompt sent to you later, once or repeatedly. It comes only while this session is open and idle.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = CreateArgs;

    fn title(args: &CreateArgs) -> String {
        args.prompt.clone()
    }

    async fn run(&self, args: CreateArgs, call: &Execution) -> Outcome {
        let (least, invalid) =
            (self.min_interval_seconds.max(1), |why: &str| ToolError::invalid_args(why));
        let due = match (args.after_seconds, args.every_seconds, args.at) {
            _ if call.agent().parent().is_some() => {
                return Err(invalid("a subagent cannot schedule anything"));
            }
            _ if call.agent().ctx().get::<ScheduleTimers>().is_none() => {
                return Err(invalid("nothing would fire it here; schedules need the interface"));
            }
            (None, Some(every), None) if every < least => {
                return Err(invalid(&format!("`every_seconds` must be at least {least}")));
            }
            (Some(seconds), None, None) | (None, Some(seconds), None) => {
                now() + Millis::from(seconds) * 1000
            }
            (None, None, Some(at)) => {
                let time = at
                    .trim()
                    .parse::<jiff::Timestamp>()
                    .map_err(|error| invalid(&format!("`at` is not RFC 3339: {error}")))?;
                Some(time.as_millisecond()).filter(|due| *due > now()).ok_or_else(|| {
                    invalid(&format!("that is past; it is {}", jiff::Timestamp::now()))
                })?
            }
            _ => return Err(invalid("give exactly one of after_seconds, every_seconds and at")),
        };
        Schedules::change(call.agent(), |all| {
            if all.schedules.len() >= MOST {
                return Err(invalid(&format!("there are {MOST} schedules already; delete one")));
            }
            all.created += 1;
            let id = format!("schedule-{}", all.created);
            let output = Output::new(format!("{id} is first due at {}.", local_time(due)), &id);
            all.schedules.push(Schedule {
                id,
                prompt: args.prompt,
                due,
                every_seconds: args.every_seconds,
            });
            Ok(output)
        })
    }
}

struct ListSchedules;

#[async_trait]
impl Tool for ListSchedules {
    const NAME: &str = "schedule_list";
    const DESCRIPTION: &str = "List the schedules.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = NoConfig;

    fn title(_: &NoConfig) -> String {
        String::new()
    }

    async fn run(&self, _: NoConfig, call: &Execution) -> Outcome {
        Ok(Output::new(Schedules::of(call.agent()).describe(), "").shown())
    }
}

struct Delete;

#[derive(Deserialize, JsonSchema)]
struct DeleteArgs {
    id: String,
}

#[async_trait]
impl Tool for Delete {
    const NAME: &str = "schedule_delete";
    const DESCRIPTION: &str = "Delete a schedule.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = DeleteArgs;

    fn title(args: &DeleteArgs) -> String {
        args.id.clone()
    }

    async fn run(&self, args: DeleteArgs, call: &Execution) -> Outcome {
        Ok(Output::new(Schedules::delete(call.agent(), &args.id)?, "deleted"))
    }
}
