//! What a worker is held to in each mode, on whichever machine it runs.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::protocol::Setup;
use super::starter::Starter;
use super::workers::Workers;
use crate::kernel::{Context, Live, Plugin, Service};
use crate::seams::agent::Created;
use crate::seams::launch::Notices;
use crate::seams::sandbox::{Confinement, Enforcement, Sandbox, SandboxMode, SandboxPolicy};
use crate::seams::tools::ToolError;
use crate::support::path::ConfigPath;

pub struct SandboxLocal;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// Folders that workspace-write opens besides the workspace and $TMPDIR.
    temp_roots: Vec<ConfigPath>,
}

impl Default for Config {
    fn default() -> Self {
        Self { temp_roots: vec!["/tmp".into(), "/dev/shm".into()] }
    }
}

impl Plugin for SandboxLocal {
    const NAME: &str = "sandbox-local";
    const ABOUT: &str = "Confines commands and file tools with Landlock";
    const PROVIDES: &[&str] = &[<dyn Sandbox>::NAME, Workers::NAME];
    type Inject = (Arc<dyn Starter>, Arc<dyn SandboxPolicy>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (starter, policy) = services;
        let workers = Arc::new(Workers::new(starter, Terms { config: ctx.live(config) }));
        ctx.provide(workers.clone())?;
        ctx.provide::<dyn Sandbox>(workers.clone())?;
        ctx.on_parallel((workers.clone(), policy), start_early);
        ctx.defer(async move { workers.end().await });
        Ok(())
    }
}

/// The worker starts while the first request is on its way. If it cannot, the user is told.
async fn start_early(
    (workers, policy): (Arc<Workers>, Arc<dyn SandboxPolicy>),
    created: Arc<Created>,
) -> anyhow::Result<()> {
    let agent = created.agent.clone();
    created.agent.ctx().spawn(async move {
        if let Err(error) = workers.shared(&policy.confinement(&agent)).await
            && let Some(notices) = agent.ctx().get::<Notices>()
        {
            notices.post(error.message);
        }
    });
    Ok(())
}

/// What is asked of a worker, and what must come back.
pub struct Terms {
    config: Live<Config>,
}

impl Terms {
    /// For a worker without a terminal.
    pub fn setup(&self, within: &Confinement) -> Setup {
        Setup { writable: self.writable(within), terminal: false }
    }

    /// Refuses a worker that is less confined than it was asked to be.
    pub fn accept(setup: &Setup, enforcement: Option<Enforcement>) -> Result<(), ToolError> {
        match (&setup.writable, enforcement) {
            (None, _) | (Some(_), Some(Enforcement::Enforced { .. })) => Ok(()),
            (Some(_), Some(Enforcement::Unavailable { reason })) => Err(unavailable(&reason)),
            (Some(_), None) => Err(unavailable(NOT_CONFINED)),
        }
    }

    /// `None` is everywhere.
    fn writable(&self, within: &Confinement) -> Option<Vec<PathBuf>> {
        match within.mode {
            SandboxMode::ReadOnly => Some(Vec::new()),
            SandboxMode::WorkspaceWrite => {
                let mut roots = vec![within.workspace.clone()];
                roots.extend(self.config.get().temp_roots.iter().map(|root| root.to_path_buf()));
                roots.extend(env::var("TMPDIR").map(PathBuf::from));
                roots.retain(|root| root.is_absolute());
                Some(roots)
            }
            SandboxMode::DangerFullAccess => None,
        }
    }
}

const NOT_CONFINED: &str = "the worker did not confine itself";

#[async_trait]
impl Sandbox for Workers {
    async fn probe(&self) -> Enforcement {
        match self.trial(&Setup { writable: Some(Vec::new()), terminal: false }).await {
            Ok(Some(enforcement)) => enforcement,
            Ok(None) => Enforcement::Unavailable { reason: NOT_CONFINED.to_owned() },
            Err(error) => Enforcement::Unavailable { reason: format!("no worker starts: {error}") },
        }
    }
}

fn unavailable(reason: &str) -> ToolError {
    let message = format!(
        "commands and file tools cannot run, because there is no sandbox here: {reason}. The \
        choices are to run dsh on Linux 5.13 or later with Landlock enabled, or to go without a \
        sandbox by starting it with --sandbox danger-full-access"
    );
    ToolError::new("SANDBOX_UNAVAILABLE", message)
}
