//! Starts workers on this machine, one for each confinement. Another world replaces this row.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::connection::{Connection, Lifetime};
use super::protocol::{Setup, WORKER_FLAG};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::seams::agent::Created;
use crate::seams::launch::Notices;
use crate::seams::sandbox::{Confinement, Enforcement, Sandbox, SandboxMode, SandboxPolicy};
use crate::seams::subprocess::Secrets;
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
    type Inject = Arc<dyn SandboxPolicy>;
    type Config = Config;

    async fn apply(ctx: &Context, policy: Self::Inject, config: Config) -> anyhow::Result<()> {
        let workers = Arc::new(Workers {
            config: ctx.live(config),
            shared: Mutex::default(),
            lifetime: Lifetime::default(),
        });
        ctx.provide(workers.clone())?;
        ctx.provide::<dyn Sandbox>(workers.clone())?;
        ctx.on_parallel((workers.clone(), policy), start_early);
        ctx.defer(async move { workers.lifetime.end().await });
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

/// Landlock holds on to folders and not to paths, so one that is made anew needs a new worker.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    setup: Setup,
    /// The device and inode of each writable folder that exists.
    folders: Vec<(u64, u64)>,
}

impl Key {
    fn of(setup: &Setup) -> Self {
        let found = setup.writable.iter().flatten().flat_map(|root| root.metadata());
        Self { setup: setup.clone(), folders: found.map(|it| (it.dev(), it.ino())).collect() }
    }
}

pub struct Workers {
    config: Live<Config>,
    shared: Mutex<HashMap<Key, Arc<Connection>>>,
    lifetime: Lifetime,
}

impl Service for Workers {
    const NAME: &str = "workers";
}

impl Workers {
    /// The lasting worker for a confinement, started afresh if it has died.
    pub async fn shared(&self, within: &Confinement) -> Result<Arc<Connection>, ToolError> {
        let setup = Setup { writable: self.writable(within), terminal: false };
        let mut shared = self.shared.lock().await;
        let key = Key::of(&setup);
        if let Some(open) = shared.get(&key).filter(|connection| connection.is_open()) {
            return Ok(open.clone());
        }
        let connection = self.connect(&setup, Secrets::Withheld).await?;
        shared.insert(key, connection.clone());
        Ok(connection)
    }

    /// A worker with one PTY, which ends with its connection.
    pub async fn terminal(
        &self,
        within: &Confinement,
        secrets: Secrets,
    ) -> Result<Arc<Connection>, ToolError> {
        self.connect(&Setup { writable: self.writable(within), terminal: true }, secrets).await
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

    async fn connect(&self, setup: &Setup, secrets: Secrets) -> Result<Arc<Connection>, ToolError> {
        let (connection, enforcement) = self.start(setup, secrets).await.map_err(|error| {
            let message = format!("cannot start the process that runs commands: {error}");
            ToolError::new("WORKER_LOST", message)
        })?;
        match (&setup.writable, enforcement) {
            (None, _) | (Some(_), Some(Enforcement::Enforced { .. })) => Ok(connection),
            (Some(_), Some(Enforcement::Unavailable { reason })) => Err(unavailable(&reason)),
            (Some(_), None) => Err(unavailable(NOT_CONFINED)),
        }
    }

    async fn start(
        &self,
        setup: &Setup,
        secrets: Secrets,
    ) -> io::Result<(Arc<Connection>, Option<Enforcement>)> {
        let mut command = Command::new(this_binary()?);
        command.arg0("dsh").arg(WORKER_FLAG).arg(serde_json::to_string(setup)?);
        if secrets == Secrets::Withheld {
            // What the worker never had, no command can get from it.
            command.env_clear().envs(env::vars_os().filter(|(name, _)| is_inherited(name)));
        }
        Connection::start(command, &self.lifetime).await
    }
}

const NOT_CONFINED: &str = "the worker did not confine itself";

#[async_trait]
impl Sandbox for Workers {
    async fn probe(&self) -> Enforcement {
        match self
            .start(&Setup { writable: Some(Vec::new()), terminal: false }, Secrets::Withheld)
            .await
        {
            Ok((_, Some(enforcement))) => enforcement,
            Ok((_, None)) => Enforcement::Unavailable { reason: NOT_CONFINED.to_owned() },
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

/// On Linux it is the running image, even after an upgrade has replaced the file.
fn this_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

fn is_inherited(name: &OsString) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    let secret = ["KEY", "SECRET", "TOKEN", "PASSWORD"].iter().any(|word| name.contains(word));
    // These hold the names of settings, and git refuses to run if one is missing.
    name.starts_with("GIT_CONFIG_KEY_") || !(secret || name.starts_with("DSH_"))
}
