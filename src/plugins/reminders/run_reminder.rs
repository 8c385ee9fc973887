//! A run is over when the model stops, so this first tells it what it would leave unfinished.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use crate::core::agent::{Agent, PerAgent, Step, TurnStopping};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{CheckState, History, Message, Seq};
use crate::seams::jobs::{Job, Jobs};
use crate::seams::launch::Notices;
use crate::seams::plan::PlanMode;
use crate::seams::run::{LimitReached, RUN_REMINDER, RunEnded, RunStarting};
use crate::seams::sandbox::SandboxMode;
use crate::seams::todos::Todos;
use crate::support::task;

const CLOSING: &str = "If you make no call, your answer stands and your reply is added to it. If you \
    make one, end with your whole answer again.";
const CLOSING_FOR_SUBAGENT: &str =
    "Only your last message is passed on, so end with your whole answer.";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How long jobs get to end by themselves once the model has stopped.
    job_wait_ms: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { job_wait_ms: 5000 }
    }
}

pub struct RunReminder {
    config: Config,
    notices: Arc<Notices>,
    /// Where this run's events begin in its session's log.
    first_seq: OnceLock<Seq>,
    told: PerAgent<Mutex<Told>>,
    /// The jobs, of any agent, that were running when it stopped. Each is waited for only once.
    left_jobs: Mutex<Vec<Arc<Job>>>,
}

#[derive(Default)]
struct Told {
    of_jobs: bool,
    of_todos: bool,
}

impl Plugin for RunReminder {
    const NAME: &str = RUN_REMINDER;
    const ABOUT: &str = "Tells the model of running jobs and open todos before a run ends";
    type Inject = Arc<Notices>;
    type Config = Config;

    async fn apply(ctx: &Context, notices: Arc<Notices>, config: Config) -> anyhow::Result<()> {
        let this = Arc::new(Self {
            config,
            notices,
            first_seq: OnceLock::new(),
            told: PerAgent::new(ctx),
            left_jobs: Mutex::default(),
        });
        ctx.on_parallel(this.clone(), Self::run_starting);
        ctx.on_serial(this.clone(), Self::stopping);
        ctx.intercept(this, Self::run_ended);
        Ok(())
    }
}

impl RunReminder {
    async fn run_starting(self: Arc<Self>, starting: Arc<RunStarting>) -> anyhow::Result<()> {
        self.first_seq.get_or_init(|| starting.agent.session().history(History::next_seq));
        Ok(())
    }

    /// All that there is to say goes in one message, since each costs a request.
    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let step = &stopping.0;
        let first_seq = *self.first_seq.get()?;
        // A subagent's report will start another turn.
        if step.agent.is_held() {
            return None;
        }
        let mut lines = self.news_of_jobs(step).await;
        lines.extend(self.open_todos(&step.agent, first_seq));
        if lines.is_empty() {
            return None;
        }
        // A step that a limit refuses would fail a run that has finished.
        if step.agent.ctx().bail(&LimitReached(step.clone())).is_some() {
            return None;
        }
        let closing = if step.agent.parent().is_some() { CLOSING_FOR_SUBAGENT } else { CLOSING };
        lines.push(closing.to_owned());
        Some(Message::context(Self::NAME, lines.join("\n")))
    }

    async fn news_of_jobs(&self, step: &Step) -> Vec<String> {
        let agent = &step.agent;
        let Some(service) = agent.ctx().get::<dyn Jobs>() else { return Vec::new() };
        let jobs = service.list(agent);
        let newly_left = self.note_running(&jobs);
        let wait = Duration::from_millis(self.config.job_wait_ms.into());
        let all_ended = timeout(wait, task::join_all(newly_left.iter().map(|job| job.ended())));
        step.cancel.run_until_cancelled(all_ended).await;

        let running: Vec<_> = jobs.iter().filter(|job| job.is_running()).collect();
        let notices = jobs.iter().filter_map(|job| service.take_notice(agent, job));
        let mut lines: Vec<_> = notices.map(|notice| notice.text()).collect();
        if !running.is_empty() && !std::mem::replace(&mut self.told.of(agent).lock().of_jobs, true)
        {
            lines.push("These jobs are killed when the run ends, unless you wait for them:".into());
            lines.extend(running.iter().map(|job| describe(job)));
            if running.iter().any(|job| job.mode == SandboxMode::DangerFullAccess) {
                lines.push(
                    "If one must outlive the run, kill it and start it with nohup … &.".into(),
                );
            }
        }
        lines
    }

    /// Returns the running jobs that had not been noted before.
    fn note_running(&self, jobs: &[Arc<Job>]) -> Vec<Arc<Job>> {
        let mut left = self.left_jobs.lock();
        left.retain(|job| job.is_running());
        let is_new =
            |job: &&Arc<Job>| job.is_running() && !left.iter().any(|it| Arc::ptr_eq(it, job));
        let new: Vec<_> = jobs.iter().filter(is_new).cloned().collect();
        left.extend(new.iter().cloned());
        new
    }

    fn open_todos(&self, agent: &Agent, first_seq: Seq) -> Option<String> {
        // A list from an earlier run is for another task, and a plan's steps wait for the user.
        let written = agent.session().history(History::latest_seq::<Todos>)?;
        if agent.parent().is_some() || written < first_seq || PlanMode::holds_for(agent) {
            return None;
        }
        let list = agent.session().latest::<Todos>()?;
        let open = list.todos.iter().filter(|todo| todo.status != CheckState::Completed);
        let open: String = open.map(|todo| format!("\n- {}", todo.content)).collect();
        if open.is_empty() || std::mem::replace(&mut self.told.of(agent).lock().of_todos, true) {
            return None;
        }
        Some(format!("These todos are open. Do what is left of them, or say why not:{open}"))
    }

    async fn run_ended(self: Arc<Self>, ended: RunEnded, next: Next<RunEnded>) -> RunEnded {
        let jobs = ended.agent.ctx().get::<dyn Jobs>().map(|jobs| jobs.list(&ended.agent));
        self.note_running(&jobs.unwrap_or_default());
        for job in self.left_jobs.lock().iter() {
            self.notices.post(format!("job {} was killed with the run: {}", job.id, job.brief()));
        }
        next.run(ended).await
    }
}

fn describe(job: &Job) -> String {
    match job.waiting_call() {
        Some(call) => format!("- {} ({}): {call}", job.id, job.brief()),
        None => format!("- {} ({})", job.id, job.brief()),
    }
}
