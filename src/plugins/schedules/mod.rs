//! Prompts that come back later, in a session that is open by then.

mod inheritance;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::core::agent::{Agent, Created, PerAgent};
use crate::core::session::{Logged, now};
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::log::{Message, Millis, Record};
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};
use crate::seams::display::Shown;
use crate::seams::host::Busy;
use crate::seams::tools::ToolError;
use crate::support::text::shortened;
use crate::support::words::{counted, local_time};

pub static PLUGINS: &[Definition] =
    &[Definition::of::<ScheduleTimers>(), Definition::of::<tools::ScheduleTools>()];

/// The clock is looked at this often, since a timer does not count the time that a machine sleeps.
const LONGEST_NAP: Duration = Duration::from_mins(1);

/// Each change logs all that are still to come.
#[derive(Default, Serialize, Deserialize)]
pub struct Schedules {
    pub created: u64,
    pub schedules: Vec<Schedule>,
}

impl Record for Schedules {
    const TYPE: &str = "schedule/change";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub id: String,
    pub prompt: String,
    pub due: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every_seconds: Option<u32>,
}

impl Schedules {
    pub fn of(agent: &Agent) -> Self {
        agent.session().latest().unwrap_or_default()
    }

    /// Nothing is logged on `Err`.
    pub fn change<T>(
        agent: &Agent,
        change: impl FnOnce(&mut Self) -> Result<T, ToolError>,
    ) -> Result<T, ToolError> {
        // Without the alarms only tools change it, and those run one at a time.
        let timers = agent.ctx().get::<ScheduleTimers>();
        let _changing = timers.as_ref().map(|it| it.changing.lock());
        let mut all = Self::of(agent);
        change(&mut all).inspect(|_| agent.session().append(&all))
    }

    pub fn delete(agent: &Agent, id: &str) -> Result<String, ToolError> {
        Self::change(agent, |all| {
            let gone = all.schedules.extract_if(.., |it| it.id == id.trim()).next();
            gone.map(|_| format!("Deleted {id}."))
                .ok_or_else(|| ToolError::invalid_args(format!("there is no schedule `{id}`")))
        })
    }

    pub fn describe(&self) -> String {
        let line = |it: &Schedule| {
            let every = it
                .every_seconds
                .map(|seconds| format!(", then every {seconds}s"))
                .unwrap_or_default();
            format!("{} at {}{every}: {}", it.id, local_time(it.due), shortened(&it.prompt, 200))
        };
        if self.schedules.is_empty() {
            "Nothing is scheduled.".to_owned()
        } else {
            Vec::from_iter(self.schedules.iter().map(line)).join("\n")
        }
    }
}

pub struct ScheduleTimers {
    watched: PerAgent<Arc<Agent>>,
    /// A change reads the list and logs it again.
    changing: Mutex<()>,
}

impl Service for ScheduleTimers {
    const NAME: &str = "scheduler";
}

impl Plugin for ScheduleTimers {
    const NAME: &str = "schedule";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    const ABOUT: &str = "Sends scheduled prompts when they are due";
    type Inject = Arc<Commands>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, commands: Arc<Commands>, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { watched: PerAgent::new(ctx), changing: Mutex::default() });
        ctx.on_parallel(this.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            inheritance::catch_up_with_parent(&created.agent).await?;
            this.watch(&created.agent);
            Ok(())
        });
        ctx.on(inheritance::hand_over);
        ctx.provide(this.clone())?;
        let asked = this.clone();
        ctx.on(move |busy: &Busy| {
            if let count @ 1.. =
                asked.watched.all().iter().map(|agent| Schedules::of(agent).schedules.len()).sum()
            {
                busy.with(counted(count, ["schedule", "schedules"]));
            }
        });
        commands.add(
            ctx,
            PluginCommand::new("schedules", "List scheduled prompts, or delete one", "[id]", this),
        )
    }
}

impl ScheduleTimers {
    fn watch(&self, agent: &Arc<Agent>) {
        if agent.parent().is_some() || agent.project() != agent.session_folder() {
            return;
        }
        self.watched.get_or_insert_with(agent, |ctx| {
            let changed = Arc::new(Notify::new());
            ctx.spawn(keep_time(agent.clone(), changed.clone()));
            ctx.on(move |logged: &Logged| {
                if logged.event.is::<Schedules>() {
                    changed.notify_one();
                }
            });
            agent.clone()
        });
    }
}

#[async_trait]
impl Handler for ScheduleTimers {
    async fn run(
        &self,
        Invocation { agent, input, .. }: Invocation,
    ) -> anyhow::Result<Option<String>> {
        Ok(Some(if input.is_empty() {
            Schedules::of(&agent).describe()
        } else {
            Schedules::delete(&agent, &input)?
        }))
    }
}

async fn keep_time(agent: Arc<Agent>, changed: Arc<Notify>) {
    loop {
        let wait =
            Schedules::of(&agent).schedules.iter().map(|it| it.due.saturating_sub(now())).min();
        match wait {
            Some(..=0) => {
                agent.idle().await;
                fire(&agent);
            }
            Some(wait) => drop(
                tokio::time::timeout(
                    Duration::from_millis(wait.unsigned_abs()).min(LONGEST_NAP),
                    changed.notified(),
                )
                .await,
            ),
            None => changed.notified().await,
        }
    }
}

/// Runs that were missed count as one.
fn fire(agent: &Agent) {
    let fired = Schedules::change(agent, |all| {
        let (time, mut fired) = (now(), Vec::new());
        all.schedules.retain_mut(|it| {
            if it.due <= time {
                fired.push(format!("{} is due: {}", it.id, it.prompt));
                it.due = time + Millis::from(it.every_seconds.unwrap_or(0)) * 1000;
            }
            it.due > time
        });
        Ok(fired)
    });
    for text in fired.unwrap_or_default() {
        agent.ctx().emit(&Shown::Say(shortened(&text, 300)));
        agent.prompt(Message::context(<ScheduleTimers as Plugin>::NAME, text));
    }
}
