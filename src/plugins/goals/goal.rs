//! Sends an agent back to work whenever it stops short of its goal.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::core::agent::{Agent, Created, GuardStep, PreStep, Step, TurnStopping};
use crate::core::session::Logged;
use crate::kernel::{Context, Live, Next, Plugin, Service};
use crate::log::{EndReason, Failure, FailureCode, Message, Record, Resumed, Source, TurnEnd};
use crate::seams::cost::{Dollars, Rate, Total};
use crate::seams::display::Shown;
use crate::seams::goal::{GOAL_ROUND, Goal, Phase};
use crate::seams::launch::Launch;
use crate::seams::plan::PlanMode;
use crate::seams::run::{RunEnded, RunStarting};
use crate::seams::shell::{Command, Place, Shell, Streams};
use crate::seams::tools::Execution;
use crate::support::words::counted;

const CHECK_OUTPUT_BYTES: usize = 8000;
const GO_ON: &str = "Go on with the goal.";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// A goal is given up after this many rounds. `--max-rounds` wins.
    #[serde(alias = "defaultMaxGoalRounds")]
    max_rounds: NonZeroU64,
    /// Or once this many US dollars have been spent on it.
    max_cost: Option<Rate>,
    /// How long a check may take, in milliseconds. The shell's own ceiling applies too.
    check_timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_rounds: const { NonZeroU64::new(32).expect("32 is not 0") },
            max_cost: None,
            check_timeout_ms: 600_000,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Checked {
    command: String,
    passed: bool,
    output: String,
}

impl Record for Checked {
    const TYPE: &str = "goal/check";
}

pub struct Goals {
    launch: Arc<Launch>,
    config: Live<Config>,
    /// The flags make a goal of the first message only.
    flags_pending: AtomicBool,
    /// A goal has been worked at in this process, so a run is judged by it.
    pursued: AtomicBool,
    /// A change reads the goal and logs it again.
    changing: Mutex<()>,
}

impl Service for Goals {
    const NAME: &str = "goals";
}

impl Plugin for Goals {
    const NAME: &str = "goal";
    const ABOUT: &str = "Keeps an agent working until its goal is reached";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = Arc<Launch>;
    type Config = Config;

    async fn apply(ctx: &Context, launch: Arc<Launch>, config: Config) -> anyhow::Result<()> {
        let (flags_pending, pursued) = (launch.flags.goal.into(), false.into());
        let this = Arc::new(Self {
            launch,
            config: ctx.live(config),
            flags_pending,
            pursued,
            changing: Mutex::default(),
        });
        ctx.on_parallel(this.clone(), Self::created);
        ctx.on_parallel(this.clone(), Self::run_starting);
        ctx.intercept(this.clone(), Self::tell);
        ctx.on_serial(this.clone(), Self::stopping);
        ctx.intercept(this.clone(), Self::run_ended);
        let guard = this.clone();
        ctx.on_bail(move |GuardStep(step): &GuardStep| guard.overspent(step));
        Ok(ctx.provide(this)?)
    }
}

/// A fork that works as a subagent has its parent's goal in its log, and none of its own.
pub fn goal_of(agent: &Agent) -> Option<Goal> {
    agent
        .session()
        .latest::<Goal>()
        .filter(|goal| agent.parent().is_none() && goal.phase != Phase::Cleared)
}

fn active(agent: &Agent) -> Option<Goal> {
    goal_of(agent).filter(|goal| goal.phase == Phase::Active)
}

fn spent(agent: &Agent) -> Option<Dollars> {
    agent.session().history(Total::of).map(|total| total.usd)
}

fn news(text: String) -> Message {
    Message::context(GOAL_ROUND, text)
}

impl Goals {
    /// With the usual budget. It is not logged.
    pub fn draft(&self, agent: &Agent, objective: &str) -> Goal {
        let config = self.config.get();
        Goal {
            id: format!("goal-{:06x}", fastrand::u32(..1 << 24)),
            revision: 1,
            objective: objective.trim().to_owned(),
            check: None,
            phase: Phase::Active,
            reason: None,
            by_user: true,
            round: 1,
            max_rounds: config.max_rounds.get(),
            until_usd: config.max_cost.map(|most| Self::allowing(agent, Dollars(most.0))),
        }
    }

    pub fn allowing(agent: &Agent, more: Dollars) -> Dollars {
        spent(agent).unwrap_or_default() + more
    }

    pub fn change(&self, agent: &Agent, change: impl FnOnce(&mut Goal)) -> Option<Goal> {
        let _changing = self.changing.lock();
        let mut goal = goal_of(agent)?;
        change(&mut goal);
        goal.revision += 1;
        agent.session().append(&goal);
        Some(goal)
    }

    /// One that had run out gets its budget again.
    pub fn resume(&self, agent: &Agent) -> Option<Goal> {
        let fresh = self.draft(agent, "");
        self.change(agent, |goal| {
            if goal.phase == Phase::Blocked {
                (goal.round, goal.until_usd) = (1, fresh.until_usd);
            }
            (goal.phase, goal.reason) = (Phase::Active, None);
        })
    }

    pub fn set_going(agent: &Agent) {
        agent.prompt(news(GO_ON.to_owned()));
    }

    pub fn finish(&self, agent: &Agent, phase: Phase, reason: Option<String>) {
        let goal = self.change(agent, |goal| (goal.phase, goal.reason) = (phase, reason));
        goal.inspect(|goal| agent.ctx().emit(&Shown::Say(format!("The goal is {goal}"))));
    }

    /// Runs in the sandbox, like any of the agent's commands. `Err` is for the model.
    pub async fn check(&self, step: &Step, command: &str) -> Result<(), String> {
        let (ctx, call) = (step.agent.ctx(), Execution::of_command(step.clone(), "check", command));
        ctx.emit(&Shown::Say(format!("Checking the goal: {command}")));
        let shell = ctx.get::<dyn Shell>().ok_or_else(|| ctx.why_missing(<dyn Shell>::NAME))?;
        let timeout = Some(Duration::from_millis(self.config.get().check_timeout_ms));
        let asked = Command {
            script: command.to_owned(),
            workdir: step.agent.users_workdir(),
            timeout,
            place: Place::Foreground,
            streams: Streams::Interleaved,
        };
        let (passed, text) = match shell.run(&call, asked).await {
            Ok(ran) => (!ran.end.is_failure(), ran.report().text),
            Err(error) => (false, error.message),
        };
        let output = text[text.ceil_char_boundary(text.len().saturating_sub(CHECK_OUTPUT_BYTES))..]
            .to_owned();
        let failure = format!("The goal is not reached: its check, `{command}`, fails.\n{output}");
        step.agent.session().append(&Checked { command: command.to_owned(), passed, output });
        passed.then_some(()).ok_or(failure)
    }

    async fn created(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let agent = created.agent.clone();
        if agent.session().latest::<Resumed>().is_some_and(|it| it.inherited)
            && active(&agent).is_some()
        {
            self.change(&agent, |goal| goal.phase = Phase::Paused);
        }
        // Not from inside the listener, where an append would be announced out of order.
        let (stopped, noticed) = tokio::sync::watch::channel(());
        agent.ctx().on(move |Logged { event, .. }: &Logged| {
            if let Some(TurnEnd { reason: EndReason::Aborted { .. }, .. }) = event.read() {
                stopped.send_replace(());
            }
        });
        created.agent.ctx().spawn(self.pause_when_stopped(agent, noticed));
        Ok(())
    }

    async fn pause_when_stopped(
        self: Arc<Self>,
        agent: Arc<Agent>,
        mut stopped: tokio::sync::watch::Receiver<()>,
    ) {
        while stopped.changed().await.is_ok() {
            if active(&agent).is_some() {
                self.change(&agent, |goal| goal.phase = Phase::Paused);
                agent.ctx().emit(&Shown::Say(
                    "The goal is paused; /goal resume goes on with it".to_owned(),
                ));
            }
        }
    }

    /// A run that continues a session continues its goal. One that was given up needs the flags again.
    async fn run_starting(self: Arc<Self>, starting: Arc<RunStarting>) -> anyhow::Result<()> {
        let (agent, flags) = (&starting.agent, &self.launch.flags);
        let goes_on = |goal: Goal| {
            goal.is_open() && (goal.phase != Phase::Blocked || flags.goal || !starting.has_task)
        };
        if goal_of(agent).is_some_and(goes_on) {
            self.flags_pending.store(false, Ordering::Relaxed);
            self.resume(agent);
            self.change(agent, |goal| self.obey_flags(goal));
            if !starting.has_task {
                Self::set_going(agent);
            }
        }
        Ok(())
    }

    fn obey_flags(&self, goal: &mut Goal) {
        let flags = &self.launch.flags;
        goal.check = flags.check.clone().or(goal.check.take());
        goal.max_rounds = flags.max_rounds.map_or(goal.max_rounds, NonZeroU64::get);
    }

    async fn tell(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        let asked =
            event.messages.iter().find(|it| it.source == Source::User && agent.parent().is_none());
        if let Some(asked) = asked.filter(|_| self.flags_pending.swap(false, Ordering::Relaxed)) {
            let mut goal = self.draft(&agent, &asked.text());
            self.obey_flags(&mut goal);
            agent.session().append(&goal);
        }
        let plugin = <Self as Plugin>::NAME;
        match active(&agent) {
            Some(Goal { objective, check, .. }) => {
                self.pursued.store(true, Ordering::Relaxed);
                let end = match check {
                    Some(check) => format!(
                        "It is reached when `{check}` passes, which is run each time you stop."
                    ),
                    None => "When it is reached, call update_goal {\"action\": \"complete\"}."
                        .to_owned(),
                };
                event.state(plugin, &format!("You have a goal, and will be sent back to it until it is reached:\n<goal>\n{objective}\n</goal>\n{end}"));
            }
            None if agent.parent().is_none() && agent.session().latest::<Goal>().is_some() => {
                event.state(plugin, "No goal is active.")
            }
            None => {}
        }
        next.run(event).await
    }

    fn overspent(&self, Step { agent, .. }: &Step) -> Option<Failure> {
        let (until, spent) = (active(agent)?.until_usd?, spent(agent)?);
        (spent >= until).then(|| {
            let why = format!("its budget is spent, with the session at {spent}");
            self.change(agent, |goal| {
                (goal.phase, goal.reason) = (Phase::Blocked, Some(why.clone()))
            });
            Failure::new(
                FailureCode::Other("GOAL_BUDGET".to_owned()),
                format!("the goal is given up: {why}"),
            )
        })
    }

    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let (step, agent) = (&stopping.0, &stopping.0.agent);
        // A subagent's report will start another turn, and a plan waits for the user.
        let goal = active(agent).filter(|_| !agent.is_held() && !PlanMode::holds_for(agent))?;
        let mut told = format!(
            "{GO_ON} If it cannot be reached, call update_goal with the action `blocked` and a `blocked_reason`."
        );
        if let Some(check) = &goal.check {
            let Err(failure) = self.check(step, check).await else {
                self.finish(agent, Phase::Complete, None);
                return None;
            };
            told = format!("{failure}\n{told}");
        }
        if step.cancel.is_cancelled() {
            // The step that follows ends the turn as interrupted.
            return Some(news(GO_ON.to_owned()));
        }
        let still = goal.check.map_or("it was never reported complete".to_owned(), |check| {
            format!("`{check}` still fails")
        });
        let why = if goal.round >= goal.max_rounds {
            format!("after {}, {still}", counted(goal.round as usize, ["round", "rounds"]))
        } else if goal.until_usd.is_some() && spent(agent).is_none() {
            "it has a limit in dollars, and the model has no price".to_owned()
        } else {
            let goal = self
                .change(agent, |goal| goal.round += 1)
                .filter(|goal| goal.phase == Phase::Active)?;
            agent.ctx().emit(&Shown::Say(format!(
                "The goal is not reached; round {} of {}",
                goal.round, goal.max_rounds
            )));
            return Some(news(told));
        };
        self.finish(agent, Phase::Blocked, Some(why));
        None
    }

    async fn run_ended(self: Arc<Self>, mut ended: RunEnded, next: Next<RunEnded>) -> RunEnded {
        let goal = goal_of(&ended.agent)
            .filter(|goal| goal.is_open() && self.pursued.load(Ordering::Relaxed));
        let next_step = if PlanMode::holds_for(&ended.agent) {
            "it waits in plan mode, which `dsh run --continue '/plan off'` leaves"
        } else {
            "`dsh run --continue` goes on with it"
        };
        ended.shortfalls.extend(goal.map(|_| format!("the goal was not reached; {next_step}")));
        next.run(ended).await
    }
}
