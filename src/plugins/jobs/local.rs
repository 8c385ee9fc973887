//! Keeps each agent's jobs, and tells it when one has ended.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, AgentWork, HandOver, PerAgent, Queue};
use crate::core::session::now;
use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::Message;
use crate::seams::display::Shown;
use crate::seams::host::Busy;
use crate::seams::jobs::{Job, JobEnded, JobEnding, Jobs, Work, can_read_jobs};
use crate::seams::tools::ToolError;
use crate::support::words::counted;

/// How many of an agent's jobs are remembered once they have ended.
const KEPT: usize = 30;

pub struct LocalJobs {
    config: Live<Config>,
    agents: Arc<PerAgent<Mutex<AgentJobs>>>,
    unloaded: CancellationToken,
}

#[derive(Default)]
struct AgentJobs {
    jobs: Vec<KeptJob>,
    started: usize,
    offer: Weak<Notify>,
}

struct KeptJob {
    job: Arc<Job>,
    /// The message id of the notice of its end.
    notice: String,
    work: Arc<AgentWork>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How many running jobs keep an agent from starting another.
    max_per_agent: usize,
    /// Whether the end of a job starts a turn. If not, the model hears with your next message.
    wake: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_per_agent: 10, wake: true }
    }
}

impl Plugin for LocalJobs {
    const NAME: &str = "jobs-local";
    const ABOUT: &str = "Keeps background jobs, and tells the model when one ends";
    const PROVIDES: &[&str] = &[<dyn Jobs>::NAME];
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        let (agents, unloaded) = (Arc::new(PerAgent::new(ctx)), CancellationToken::new());
        let this = Arc::new(Self { config: ctx.live(config), agents, unloaded });
        let (agents, unloaded) = (this.agents.clone(), this.unloaded.clone());
        ctx.on(move |busy: &Busy| {
            if let count @ 1.. = agents.all().iter().map(|own| own.lock().running()).sum() {
                busy.with(counted(count, ["job", "jobs"]));
            }
        });
        let listener = this.clone();
        ctx.on(move |hand_over: &HandOver| listener.hand_over(hand_over));
        ctx.defer(async move { unloaded.cancel() });
        Ok(ctx.provide::<dyn Jobs>(this)?)
    }
}

impl AgentJobs {
    fn running(&self) -> usize {
        self.jobs.iter().filter(|it| it.job.is_running()).count()
    }
}

impl LocalJobs {
    fn hand_over(&self, HandOver { from, to }: &HandOver) {
        let (running, started): (Vec<_>, _) = self.change(from, |own| {
            (own.jobs.extract_if(.., |it| it.job.is_running()).collect(), own.started)
        });
        if running.is_empty() {
            return;
        }
        let mut names = Vec::new();
        for KeptJob { job, work, .. } in &running {
            work.hand_to(to);
            names.push(format!("{} ({})", job.id, job.brief()));
        }
        self.change(to, |own| {
            own.jobs.extend(running);
            own.started = own.started.max(started);
        });
        let names = names.join(", ");
        to.send(
            Queue::NextStep,
            Message::context(Self::NAME, format!("These jobs are running: {names}.")),
        );
        to.ctx().emit(&Shown::Say(format!("Still running: {names}. /jobs stops one.")));
    }

    fn read<T: Default>(&self, agent: &Agent, read: impl FnOnce(&AgentJobs) -> T) -> T {
        self.agents.get(agent.session().id()).map(|own| read(&own.lock())).unwrap_or_default()
    }

    fn change<T>(&self, agent: &Agent, change: impl FnOnce(&mut AgentJobs) -> T) -> T {
        change(&mut self.agents.of(agent).lock())
    }
}

impl Jobs for LocalJobs {
    fn admit(&self, agent: &Agent) -> Result<(), ToolError> {
        let most = self.config.get().max_per_agent;
        if self.read(agent, AgentJobs::running) < most {
            return Ok(());
        }
        let most = counted(most, ["job", "jobs"]);
        let message = format!("only {most} may run at once; wait for one to end, or kill one");
        Err(ToolError::new("JOB_LIMIT", message))
    }

    fn start(&self, agent: &Arc<Agent>, work: Work) -> Arc<Job> {
        let Work { kind, title, mode, output, stop, run } = work;
        let ((ended, end), notice) = (watch::channel(None), uuid::Uuid::new_v4().to_string());
        // Nobody hears a subagent that is woken after it has reported.
        let wakes = self.config.get().wake && agent.parent().is_none();
        let is_readable = can_read_jobs(agent);
        let work = AgentWork::new(agent);
        let job = self.change(agent, |own| {
            let excess = (own.jobs.len() - own.running()).saturating_sub(KEPT);
            own.jobs.extract_if(.., |it| !it.job.is_running()).take(excess).for_each(drop);
            own.started += 1;
            let id = format!("{kind}-{}", own.started);
            let since = now();
            let job = Job { id, title, mode, since, output, stop, wakes, is_readable, end };
            let job = Arc::new(job);
            own.jobs.push(KeptJob { job: job.clone(), notice: notice.clone(), work: work.clone() });
            job
        });
        let id = job.id.clone();
        let title = job.title.clone();
        let (config, unloaded) = (self.config.clone(), self.unloaded.clone());
        let brief = job.brief();
        work.clone().start(async move {
            let Some(ending) = unloaded.run_until_cancelled(run).await else { return };
            let owner = work.owner();
            let mut text = format!("Job {id} ({brief}) has ended: {ending}.");
            if is_readable {
                text += " job_output has its output.";
            }
            let notice = Message { id: notice, ..Message::context(Self::NAME, text) };
            // The notice goes first, so that whoever reads the end finds it there to take back.
            if config.get().wake && ending != JobEnding::Killed {
                owner.wake(notice);
            } else {
                owner.send(Queue::NextStep, notice);
            }
            ended.send_replace(Some((ending.clone(), now())));
            owner.ctx().emit(&JobEnded {
                session: owner.session().id().clone(),
                id,
                title,
                ending,
            });
        });
        job
    }

    fn list(&self, agent: &Agent) -> Vec<Arc<Job>> {
        self.read(agent, |own| own.jobs.iter().map(|it| it.job.clone()).collect())
    }

    fn take_notice(&self, agent: &Agent, job: &Job) -> Option<Message> {
        let find =
            |own: &AgentJobs| Some(own.jobs.iter().find(|it| it.job.id == job.id)?.notice.clone());
        let notice = self.read(agent, find)?;
        agent.retract(&notice)
    }

    fn offer(&self, agent: &Agent) -> Arc<Notify> {
        let offer = Arc::default();
        self.change(agent, |own| own.offer = Arc::downgrade(&offer));
        offer
    }

    fn offered(&self, agent: &Agent) -> Option<Arc<Notify>> {
        self.read(agent, |own| own.offer.upgrade())
    }
}
