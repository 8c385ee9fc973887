//! Opens agents, and gives each a task that runs a turn whenever input waits.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, AgentLoop, AgentOptions, AgentStatus, Agents, Created, Turn};
use crate::core::session::{Sessions, Start};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::{Aborter, EndReason, Failure, FailureCode, Message, TurnStart};
use crate::seams::launch::{Launch, Notices};
use crate::seams::task_worktrees::{TaskWorktrees, WorktreeEntered};
use crate::support::task;

pub struct AgentPlugin {
    ctx: Context,
    sessions: Arc<dyn Sessions>,
    notices: Arc<Notices>,
}

impl Plugin for AgentPlugin {
    const NAME: &str = "agent";
    const ABOUT: &str = "Opens agents and drives their turns";
    const PROVIDES: &[&str] = &[<dyn Agents>::NAME];
    type Inject = (Arc<dyn Sessions>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (sessions, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Agents>(Arc::new(Self { ctx: ctx.clone(), sessions, notices }))?)
    }
}

#[async_trait]
impl Agents for AgentPlugin {
    async fn open(&self, start: Start, options: AgentOptions) -> anyhow::Result<Arc<Agent>> {
        self.open_in_new_scope(None, start, options).await
    }

    async fn open_under(&self, parent: Arc<Agent>, start: Start) -> anyhow::Result<Arc<Agent>> {
        self.open_in_new_scope(Some(parent), start, AgentOptions::default()).await
    }
}

impl AgentPlugin {
    async fn open_in_new_scope(
        &self,
        parent: Option<Arc<Agent>>,
        start: Start,
        options: AgentOptions,
    ) -> anyhow::Result<Arc<Agent>> {
        let ctx = self.ctx.child();
        let opened = self.open_in(&ctx, parent, start, options).await;
        if opened.is_err() {
            ctx.close().await;
        }
        opened
    }

    async fn open_in(
        &self,
        ctx: &Context,
        parent: Option<Arc<Agent>>,
        start: Start,
        options: AgentOptions,
    ) -> anyhow::Result<Arc<Agent>> {
        let session = self.sessions.open(ctx, start.clone()).await?;
        let agent = Arc::new(Agent::new(ctx.clone(), session).under(parent));
        let wants_worktree = WorktreeEntered::of(agent.session()).is_some()
            || ctx.get::<Launch>().is_some_and(|launch| launch.flags.worktree.is_some());
        // Without the row, a task that is to be kept apart must not work in the original instead.
        if agent.parent().is_none() && (wants_worktree || ctx.has(<dyn TaskWorktrees>::NAME)) {
            ctx.need::<dyn TaskWorktrees>()?.place(&agent, &start, &options).await?;
        }
        ctx.parallel(Created { agent: agent.clone(), options }).await?;

        let closing = CancellationToken::new();
        let driver = Driver {
            agent: agent.clone(),
            notices: self.notices.clone(),
            closing: closing.clone(),
        };
        let task = task::spawn(driver.run());
        let closed = agent.clone();
        // The task is awaited and not aborted, so that the end of a running turn is logged.
        ctx.defer(async move {
            closing.cancel();
            closed.cancel();
            let _ = task.await;
        });
        Ok(agent)
    }
}

struct Driver {
    agent: Arc<Agent>,
    notices: Arc<Notices>,
    closing: CancellationToken,
}

impl Driver {
    async fn run(self) {
        let session = self.agent.session();
        let mut status = self.agent.status();
        loop {
            let woken = status.wait_for(|status| *status == AgentStatus::Running);
            if self.closing.run_until_cancelled(woken).await.is_none() {
                return;
            }
            let mut number = session.latest::<TurnStart>().map_or(0, |start| start.turn) + 1;
            while let Some((cancel, input)) = self.agent.claim_turn(number) {
                self.turn(Turn { agent: self.agent.clone(), number, cancel }, input).await;
                number += 1;
            }
        }
    }

    async fn turn(&self, turn: Turn, input: Vec<Message>) {
        let session = self.agent.session();
        let reason = match self.run_loop(&turn, input).await {
            Ok(()) => match session.checkpoint() {
                Ok(()) => EndReason::Completed,
                Err(failure) => EndReason::from(failure),
            },
            Err(EndReason::Aborted { .. }) if self.closing.is_cancelled() => {
                EndReason::Aborted { reason: Aborter::Disposed }
            }
            Err(reason) => reason,
        };
        let already_reported =
            matches!(&reason, EndReason::Error { error } if error.code == FailureCode::LogWrite);
        session.end_turn(reason);
        if let Err(failure) = session.sync().await
            && !already_reported
        {
            self.notices.post(failure.message);
        }
    }

    async fn run_loop(&self, turn: &Turn, input: Vec<Message>) -> Result<(), EndReason> {
        let ctx = self.agent.ctx();
        let broken = |message| EndReason::from(Failure::new(FailureCode::Plugin, message));
        let Some(agent_loop) = self.agent.agent_loop() else {
            return Err(broken(ctx.why_missing(<dyn AgentLoop>::NAME)));
        };
        let ran = AssertUnwindSafe(agent_loop.run(turn, input)).catch_unwind().await;
        ran.unwrap_or_else(|_| Err(broken("a plugin panicked; please report this".to_owned())))
    }
}
