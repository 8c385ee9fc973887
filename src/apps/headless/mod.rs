//! One task, no screen: the answer on stdout and progress on stderr.

mod input;
mod report;

use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::input::PipedInput;
use self::report::{Format, Report};
use crate::core::agent::{Agent, AgentLoop, Agents, Streamed};
use crate::core::llm::Chunk;
use crate::core::session::Logged;
use crate::kernel::{Context, Definition, Plugin, Service};
use crate::log::{Event, History, Message, SessionId, TurnStart};
use crate::seams::commands;
use crate::seams::display::Shown;
use crate::seams::launch::{App, Exit, Launch, Notices};
use crate::seams::run::{RunEnded, RunStarting};
use crate::support::file::without_bom;

pub static PLUGINS: &[Definition] = &[Definition::of::<Headless>()];

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The task, when the command line gives none.
    task: Option<String>,
    /// How much of piped input the model gets. More keeps its start and end, and is saved in a file.
    max_input_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { task: None, max_input_bytes: 100_000 }
    }
}

pub struct Headless {
    ctx: Context,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    agents: Arc<dyn Agents>,
    config: Config,
}

impl Plugin for Headless {
    const NAME: &str = "headless";
    const ABOUT: &str = "Runs one task and prints the answer";
    const PROVIDES: &[&str] = &[<dyn App>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<dyn Agents>, Arc<dyn AgentLoop>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, agents, _) = services;
        let this = Self { ctx: ctx.clone(), launch, notices, agents, config };
        Ok(ctx.provide::<dyn App>(Arc::new(this))?)
    }
}

enum Update {
    Logged(SessionId, Arc<Event>),
    Reasoning(String),
    News(String),
}

#[async_trait]
impl App for Headless {
    async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<Exit> {
        let Some((task, input)) = stop.run_until_cancelled(self.task()).await.transpose()? else {
            return Ok(Exit::Failure);
        };
        let (flags, has_task) = (&self.launch.flags, !task.trim().is_empty());
        // Before the agent opens, since `--json` prints what is logged as it does.
        let updates = self.subscribe();
        let opened = self.open(has_task).await;
        // A resumed session may have work of its own to go on with.
        if !has_task && !opened.as_ref().is_ok_and(|(_, is_working)| *is_working) {
            self.notices.post("no task was given; try: dsh run \"fix the build\"");
            return Ok(Exit::Usage);
        }
        let (agent, _) = opened?;
        let format = if flags.json {
            Format::Events
        } else if flags.output_schema.is_some() {
            Format::Structured
        } else {
            Format::Answer
        };
        let mut report = Report::new(format);
        if let Some(input) = &input
            && stop.run_until_cancelled(input.send_to(&agent)).await.is_none()
        {
            agent.close().await;
            return Ok(Exit::Failure);
        }
        if has_task {
            let submitting = commands::submit(&agent, Message::user(task));
            report.answer = stop.run_until_cancelled(submitting).await.transpose()?.flatten();
        }
        // Apart from the printing, which waits for as long as a pager does not read.
        let cancel_on_stop = async {
            stop.cancelled().await;
            agent.cancel();
            std::future::pending().await
        };
        let exit = tokio::select! {
            biased;
            never = cancel_on_stop => never,
            exit = self.follow(&agent, updates, report) => exit,
        };
        agent.close().await;
        if let Some(input) = input {
            input.finish();
        }
        exit
    }
}

impl Headless {
    /// Also says whether a plugin has set the agent to work.
    async fn open(&self, has_task: bool) -> anyhow::Result<(Arc<Agent>, bool)> {
        let agent = self
            .agents
            .open(self.launch.flags.start.clone(), self.launch.flags.agent.clone())
            .await?;
        let turns = || agent.session().history(History::count::<TurnStart>);
        let before = turns();
        agent.ctx().parallel(RunStarting { agent: agent.clone(), has_task }).await?;
        let is_working = !agent.is_idle() || turns() > before;
        Ok((agent, is_working))
    }

    /// Also gives the standard input that goes with the task, if the task is not that itself.
    async fn task(&self) -> anyhow::Result<(String, Option<Arc<PipedInput>>)> {
        let task = self.launch.flags.task.clone().or_else(|| self.config.task.clone());
        let task = task.unwrap_or_default();
        if task.trim().is_empty() {
            return Ok((task, None));
        }
        if task != "-" {
            let room = self.config.max_input_bytes;
            let input = PipedInput::open(self.notices.clone(), self.ctx.get(), room);
            return Ok((task, input));
        }
        let mut bytes = Vec::new();
        tokio::io::stdin().read_to_end(&mut bytes).await.context("cannot read the task")?;
        Ok((without_bom(&String::from_utf8_lossy(&bytes)).trim_end().to_owned(), None))
    }

    fn subscribe(&self) -> mpsc::UnboundedReceiver<Update> {
        let (sender, updates) = mpsc::unbounded_channel();
        let events = sender.clone();
        self.ctx.on(move |Logged { session, event }: &Logged| {
            drop(events.send(Update::Logged(session.clone(), event.clone())));
        });
        let news = sender.clone();
        self.ctx.on(move |shown: &Shown| {
            if let Shown::Say(text) = shown {
                drop(news.send(Update::News(text.clone())));
            }
        });
        self.ctx.on(move |streamed: &Streamed| {
            if let Chunk::ReasoningDelta { text } = &streamed.chunk
                && streamed.step.agent.parent().is_none()
            {
                drop(sender.send(Update::Reasoning(text.clone())));
            }
        });
        updates
    }

    async fn follow(
        &self,
        agent: &Arc<Agent>,
        mut updates: mpsc::UnboundedReceiver<Update>,
        mut report: Report,
    ) -> anyhow::Result<Exit> {
        let own = agent.session().id();
        let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
        let mut done = false;
        while !done {
            tokio::select! {
                biased;
                () = self.notices.posted() => report.notices(self.notices.take()),
                Some(update) = updates.recv() => report.update(own, update),
                () = agent.settled() => done = true,
            }
            while let Ok(update) = updates.try_recv() {
                report.update(own, update);
            }
            if done {
                report.notices(self.notices.take());
                let (answer, shortfalls) = (report.answer.take(), Vec::new());
                let ended = RunEnded { agent: agent.clone(), answer, shortfalls };
                report.finish(agent.ctx().waterfall(ended, async |ended| ended).await);
            }
            let (out, err) = report.take();
            // Progress that nobody reads is no reason to stop.
            let _ = write(&mut stderr, &err).await;
            match write(&mut stdout, &out).await {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                    return Ok(report.exit().unwrap_or(Exit::BrokenPipe));
                }
                written => written.context("cannot write to standard output")?,
            }
        }
        Ok(report.exit().unwrap_or(Exit::Failure))
    }
}

async fn write(to: &mut (impl AsyncWriteExt + Unpin), text: &str) -> std::io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    to.write_all(text.as_bytes()).await?;
    to.flush().await
}
