//! Finds what a session changed: by snapshots in a git repository, and otherwise from its log.

mod git;
mod logged;
mod trail;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::git::Git;
use self::trail::{Cover, Trail};
use crate::kernel::{Context, Definition, Live, Next, Plugin, Service};
use crate::seams::agent::{Agent, Prepare};
use crate::seams::changes::{Changed, Changes, Report};
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::sessions::Logged;
use crate::seams::subprocess::Subprocess;
use crate::seams::tools::{Access, Execute, Outcome, ToolError};
use crate::session::{SessionId, TurnEnd};

pub const PLUGINS: &[Definition] = &[Definition::of::<GitChanges>()];

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// A larger file is listed when it changes, and has no diff.
    max_file_bytes: u64,
    /// With more untracked or changed files than this, only the file tools' edits are shown.
    max_files: u32,
    /// The same if a snapshot takes longer than this.
    timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_file_bytes: 2 << 20, max_files: 10_000, timeout_ms: 20_000 }
    }
}

struct GitChanges {
    subprocess: Arc<dyn Subprocess>,
    policy: Arc<dyn SandboxPolicy>,
    config: Live<Config>,
    trails: Arc<Mutex<HashMap<SessionId, Arc<Trail>>>>,
}

impl Plugin for GitChanges {
    const NAME: &str = "changes-git";
    const ABOUT: &str = "Finds what a session changed, with git where it can";
    const PROVIDES: &[&str] = &[<dyn Changes>::NAME];
    type Inject = (Arc<dyn Subprocess>, Arc<dyn SandboxPolicy>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let ((subprocess, policy), config) = (services, ctx.live(config));
        let this = Arc::new(Self { subprocess, policy, config, trails: Arc::default() });
        let trails = this.trails.clone();
        ctx.defer(async move {
            let trails = std::mem::take(&mut *trails.lock());
            join_all(trails.values().map(|trail| trail.close())).await;
        });
        ctx.provide::<dyn Changes>(this.clone())?;
        ctx.on_parallel(this.clone(), Self::prepare);
        ctx.intercept(this.clone(), Self::execute);
        ctx.on(move |logged: &Logged| this.logged(logged));
        Ok(())
    }
}

// All work with git is a task of its own, so that a caller who gives up leaves none half done.
impl GitChanges {
    /// The snapshot is taken while the request is on its way.
    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let (trail, at) = (self.trail(&prepare.0.agent), prepare.0.at);
        if at.step == 1 {
            tokio::spawn(async move { trail.begin_turn(at.turn).await });
        }
        Ok(())
    }

    async fn execute(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        if !matches!(call.access, Access::Write | Access::Attached)
            || self.policy.confinement_of(&call).mode == SandboxMode::ReadOnly
        {
            return next.run(event).await;
        }
        let (agent, turn) = (call.agent(), call.step.at.turn);
        let trail = self.trail(agent);
        let ready = tokio::spawn({
            let trail = trail.clone();
            async move { trail.begin_writing(turn).await }
        });
        let cover = call.step.cancel.run_until_cancelled(ready).await;
        let cover = cover.ok_or_else(ToolError::aborted)?.unwrap_or(Cover::Log);
        let outcome = next.run(event).await;
        let change = outcome.as_ref().ok().and_then(|it| logged::change(&it.card, agent.cwd()));
        trail.note(cover, change);
        agent.ctx().emit(&Changed { agent: agent.clone() });
        outcome
    }

    fn logged(&self, Logged { session, event }: &Logged) {
        if let Some(TurnEnd { turn, .. }) = event.read()
            && let Some(trail) = self.trails.lock().get(session).cloned()
        {
            tokio::spawn(async move {
                trail.end_turn(turn).await;
                let agent = &trail.git.agent;
                agent.ctx().emit(&Changed { agent: agent.clone() });
            });
        }
    }

    fn trail(&self, agent: &Arc<Agent>) -> Arc<Trail> {
        let id = agent.session().id();
        let start = || {
            let trail = Arc::new(Trail::new(Git {
                subprocess: self.subprocess.clone(),
                policy: self.policy.clone(),
                agent: agent.clone(),
                config: *self.config.get(),
                id: Uuid::new_v4(),
                closing: CancellationToken::new(),
            }));
            let (trails, id, closed) = (self.trails.clone(), id.clone(), trail.clone());
            agent.ctx().defer(async move {
                trails.lock().remove(&id);
                closed.close().await;
            });
            trail
        };
        self.trails.lock().entry(id.clone()).or_insert_with(start).clone()
    }
}

#[async_trait]
impl Changes for GitChanges {
    async fn report(&self, agent: &Arc<Agent>) -> anyhow::Result<Report> {
        let trail = self.trail(agent);
        Ok(tokio::spawn(async move { trail.report().await }).await?)
    }
}
