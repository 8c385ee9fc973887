//! Scripts: the engine, programs that run on it once, and plugins that stay.

mod engine;
mod expression;
mod grants;
mod packages;
mod permits;
mod plugin;
mod program;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

pub use self::engine::{Snapshot, Stored, resolve as imports};
pub use self::expression::{Surroundings, evaluate};
use self::grants::Grants;
pub use self::plugin::{Code, Config};
use crate::core::agent::{Agent, Created};
use crate::kernel::{Context, Definition, Emit, Event, NoConfig, Plugin, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::scripts::{
    Manifest, Permissions, Program, Ran, Script, ScriptError, ScriptHost, Scripts,
};

pub static PLUGINS: &[Definition] = &[Definition::of::<Engine>()];

/// The plugin of a row that names a script. A row cannot name it, so no script escapes trust.
pub const SCRIPT: Definition = Definition::of::<plugin::ScriptPlugin>();

/// What all scripts share. It starts nothing until one is run.
#[derive(Clone)]
pub struct Engine {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    grants: Arc<Grants>,
    /// The open ones, oldest first. A plugin may load long after an agent was announced.
    agents: Arc<Mutex<Vec<Arc<Agent>>>>,
}

#[derive(Serialize)]
struct AgentClosed {
    agent: Arc<Agent>,
}

impl Event for AgentClosed {
    const NAME: &str = "agent/disposed";
}

impl Emit for AgentClosed {}

impl Service for Engine {
    const NAME: &str = "scriptEngine";
}

impl Plugin for Engine {
    const NAME: &str = "script-engine";
    const ABOUT: &str = "Runs TypeScript and JavaScript, and keeps what plugins were granted";
    const PROVIDES: &[&str] = &[<dyn Scripts>::NAME, <Self as Service>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let grants = Arc::new(Grants::new(ctx, &launch.home));
        let this = Arc::new(Self { launch, notices, grants, agents: Arc::default() });
        ctx.on_parallel(this.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            let agent = created.agent.clone();
            this.agents.lock().push(agent.clone());
            let forget = async move {
                this.agents.lock().retain(|it| !Arc::ptr_eq(it, &agent));
                agent.ctx().emit(&AgentClosed { agent: agent.clone() });
            };
            created.agent.ctx().defer(forget);
            Ok(())
        });
        ctx.provide(this.clone())?;
        Ok(ctx.provide::<dyn Scripts>(this)?)
    }
}

#[async_trait]
impl Scripts for Engine {
    async fn run(&self, program: Program, host: &dyn ScriptHost) -> Ran {
        program::run(program, host).await
    }

    async fn check(
        &self,
        script: &Script,
        config: Option<&Value>,
    ) -> Result<Manifest, ScriptError> {
        plugin::check(self, script, config).await
    }

    fn ungranted(&self, script: &Script, wanted: &Permissions) -> anyhow::Result<Permissions> {
        Ok(permits::beyond(wanted, &self.grants.of(script)?))
    }

    fn grant(&self, script: &Script, permissions: &Permissions) -> anyhow::Result<()> {
        self.grants.set(script, permissions)
    }

    fn granted(&self, script: &Script) -> anyhow::Result<Permissions> {
        self.grants.of(script)
    }

    fn grant_more(&self, script: &Script, more: &Permissions) -> anyhow::Result<()> {
        permits::check(more)?;
        self.grants.add(script, more)
    }

    fn revoke_within(&self, path: &Path) -> anyhow::Result<()> {
        self.grants.revoke_within(path)
    }
}
