//! What a worker is held to in each mode, on whichever machine it runs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::core::agent::{Agent, AgentStatus, Created};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::Role;
use crate::plugins::world::protocol::{Backend, DetachedProcess, Reads, WorkerLimits, WorkerSetup};
use crate::plugins::world::starter::Starter;
use crate::plugins::world::workers::Workers;
use crate::seams::checkpoints::StoreWorker;
use crate::seams::host::{Resting, Woken};
use crate::seams::launch::{CleanExit, Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::proxy::Proxies;
use crate::seams::sandbox::{
    Confinement, Egress, Enforcement, Network, OutsideCode, Sandbox, SandboxMode, SandboxPolicy,
};
use crate::seams::secrets::KeyVariables;
use crate::seams::tools::ToolError;
use crate::support::saved_output;
use crate::support::secrets::EnvironmentRules;
use crate::support::task;
use crate::support::text::one_line;

/// For trying what an older kernel would do.
const ABI_VARIABLE: &str = "DSH_LANDLOCK_ABI";

pub struct SandboxLocal;

/// `~` is left in its paths, for the worker's machine to fill in.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// On Linux, auto is bubblewrap where that runs, and otherwise landlock.
    backend: Backend,
    /// Folders that workspace-write opens besides the workspace and $TMPDIR.
    temp_roots: Vec<PathBuf>,
    /// Whether workspace-write opens the download caches of cargo, npm, pip, go and the like.
    caches: bool,
    /// What can be read: all but secrets, or only the workspace, the system and toolchains.
    reads: Reads,
    /// Paths that cannot be read, besides the well-known secret stores.
    #[serde(deserialize_with = "literal")]
    hidden: Vec<PathBuf>,
    /// Paths that can be read although they would be hidden.
    readable: Vec<PathBuf>,
    /// Paths in the workspace that cannot be written, besides git's and agents' configuration.
    #[serde(deserialize_with = "literal")]
    protected: Vec<PathBuf>,
    /// Unix sockets outside the workspace that commands may connect to, or folders of them.
    sockets: Vec<PathBuf>,
    /// Which variables commands get, besides those that hold no secret.
    env: EnvironmentRules,
}

/// A pattern would be taken for a name, and protect nothing.
fn literal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(deserializer)?;
    match paths.iter().find(|path| path.to_string_lossy().contains('*')) {
        None => Ok(paths),
        Some(path) => Err(D::Error::custom(format!(
            "`{}` is a pattern, and the sandbox takes only files and folders (`approval-rules` \
            takes patterns)",
            path.display()
        ))),
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            backend: Backend::Auto,
            temp_roots: vec!["/tmp".into(), "/dev/shm".into()],
            caches: true,
            reads: Reads::All,
            hidden: Vec::new(),
            readable: Vec::new(),
            protected: Vec::new(),
            sockets: Vec::new(),
            env: EnvironmentRules::default(),
        }
    }
}

impl Plugin for SandboxLocal {
    const NAME: &str = "sandbox-local";
    const ABOUT: &str = "Confines commands and file tools with bubblewrap, Landlock or Seatbelt";
    const PROVIDES: &[&str] = &[<dyn Sandbox>::NAME, <dyn StoreWorker>::NAME, Workers::NAME];
    type Inject = (Arc<dyn Starter>, Arc<dyn SandboxPolicy>, Arc<dyn Egress>, Arc<Launch>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (starter, policy, egress, launch) = services;
        let highest_abi = launch.env.in_process(ABI_VARIABLE).map(str::parse).transpose();
        let requirements = SandboxRequirements {
            config: ctx.live(config),
            ctx: ctx.clone(),
            own_home: launch.home.clone(),
            saved_output: Mutex::new([saved_output::folder().to_owned()].into()),
            highest_abi: highest_abi.with_context(|| format!("{ABI_VARIABLE} must be a number"))?,
        };
        let workers =
            Arc::new(Workers::new(starter, egress, Proxies::new(&launch.env), requirements));
        ctx.provide(workers.clone())?;
        ctx.provide::<dyn Sandbox>(workers.clone())?;
        ctx.provide::<dyn StoreWorker>(workers.clone())?;
        let (wake, wakings) = watch::channel(());
        ctx.on(move |_: &Woken| wake.send_replace(()));
        ctx.on_parallel((workers.clone(), policy, wakings), start_early);
        end_at_rest(ctx, workers.clone());
        end_on_unload(ctx, workers);
        Ok(())
    }
}

/// The workers are more than half of an idle task's memory.
fn end_at_rest(ctx: &Context, workers: Arc<Workers>) {
    // To start one on another machine takes a login, which may fail while the user is away.
    let is_local = ctx.get::<RemoteMachine>().is_none();
    ctx.on(move |_: &Resting| {
        workers.end_idle_store();
        if is_local {
            task::spawn(workers.clone().end_replaceable());
        }
    });
}

/// After a clean exit, what was detached with full access runs on, and the user is told.
fn end_on_unload(ctx: &Context, workers: Arc<Workers>) {
    let is_clean = Arc::new(AtomicBool::new(false));
    let heard = is_clean.clone();
    ctx.on(move |_: &CleanExit| heard.store(true, Ordering::Relaxed));
    let notices = ctx.get::<Notices>();
    let machine = match ctx.get::<RemoteMachine>() {
        Some(remote) => format!(" on {}", remote.name),
        None => String::new(),
    };
    ctx.defer(async move {
        if let Some(notices) = notices
            && is_clean.load(Ordering::Relaxed)
        {
            for DetachedProcess { pid, command } in workers.release().await {
                notices
                    .post(format!("left running{machine}, as pid {pid}: {}", one_line(&command)));
            }
        }
        workers.end().await;
        // This fails if any output has been saved there.
        let _ = std::fs::remove_dir(saved_output::folder());
    });
}

const HEAD_START: Duration = Duration::from_millis(30);

/// The worker starts while the first request is on its way, and again when the user comes back to
/// a task that has rested. If it cannot, the user is told.
async fn start_early(
    (workers, policy, mut wakings): (Arc<Workers>, Arc<dyn SandboxPolicy>, watch::Receiver<()>),
    created: Arc<Created>,
) -> anyhow::Result<()> {
    let agent = created.agent.clone();
    workers.requirements.open_saved_output(&agent);
    wakings.mark_unchanged();
    created.agent.ctx().spawn(async move {
        loop {
            // With no turn to serve, it keeps out of the way of the first frame.
            let mut status = agent.status();
            let _ = timeout(HEAD_START, status.wait_for(|it| *it == AgentStatus::Running)).await;
            if let Err(error) = workers.shared(&policy.confinement(&agent)).await
                && let Some(notices) = agent.ctx().get::<Notices>()
            {
                notices.post(error.message);
            }
            if agent.parent().is_some() || wakings.changed().await.is_err() {
                return;
            }
        }
    });
    Ok(())
}

/// What is asked of a worker, and what must come back.
pub struct SandboxRequirements {
    config: Live<Config>,
    ctx: Context,
    own_home: PathBuf,
    saved_output: Mutex<BTreeSet<PathBuf>>,
    highest_abi: Option<u8>,
}

impl SandboxRequirements {
    /// The setup of a worker that has no terminal.
    pub fn setup(&self, within: &Confinement) -> WorkerSetup {
        let project = [&within.workspace].into_iter().chain(&within.added).cloned().collect();
        let mut environment = self.config.get().env.clone();
        let mut limits = None;
        if within.mode == SandboxMode::DangerFullAccess {
            environment.pass = vec!["*".to_owned()];
        } else {
            environment.withhold.extend(self.ctx.bail(&KeyVariables).unwrap_or_default());
            limits = Some(self.limits(within.mode, within.network));
        }
        WorkerSetup { project, limits, environment: Some(environment), ..WorkerSetup::default() }
    }

    /// The narrowest setup, which asks the most of a backend.
    pub fn trial(&self) -> WorkerSetup {
        let limits = Some(self.limits(SandboxMode::ReadOnly, Network::Off));
        WorkerSetup { limits, environment: Some(Default::default()), ..WorkerSetup::default() }
    }

    /// Lets commands read the output that a session saved in earlier processes.
    fn open_saved_output(&self, agent: &Agent) {
        let mut folders = self.saved_output.lock();
        agent.session().history(|history| {
            for message in history.messages().filter(|it| it.role == Role::User) {
                let text = message.result().map_or_else(|| message.text(), |it| it.text());
                folders.extend(saved_output::folders_named(&self.own_home, &text));
            }
        });
    }

    /// Refuses a worker that is less confined than it was asked to be.
    pub fn accept(setup: &WorkerSetup, enforcement: Option<Enforcement>) -> Result<(), ToolError> {
        match (&setup.limits, enforcement) {
            (None, _) | (Some(_), Some(Enforcement::Enforced { .. })) => Ok(()),
            (Some(_), Some(Enforcement::Unavailable { reason })) => Err(unavailable(&reason)),
            (Some(_), None) => Err(unavailable(NOT_CONFINED)),
        }
    }

    fn limits(&self, mode: SandboxMode, network: Network) -> WorkerLimits {
        let Config {
            backend,
            temp_roots,
            caches,
            reads,
            hidden,
            readable,
            protected,
            sockets,
            env: _,
        } = Config::clone(&self.config.get());
        WorkerLimits {
            writes: mode == SandboxMode::WorkspaceWrite,
            own_home: self.own_home.clone(),
            saved_output: self.saved_output.lock().iter().cloned().collect(),
            outside_code: self.ctx.get::<OutsideCode>().map(|it| it.all()).unwrap_or_default(),
            highest_abi: self.highest_abi,
            network,
            backend,
            temp_roots,
            caches,
            reads,
            hidden,
            readable,
            protected,
            sockets,
        }
    }
}

const NOT_CONFINED: &str = "the worker did not confine itself";

#[async_trait]
impl Sandbox for Workers {
    async fn probe(&self) -> Enforcement {
        match self.trial().await {
            Ok(Some(enforcement)) => enforcement,
            Ok(None) => Enforcement::Unavailable { reason: NOT_CONFINED.to_owned() },
            Err(error) => Enforcement::Unavailable { reason: format!("no worker starts: {error}") },
        }
    }
}

fn unavailable(reason: &str) -> ToolError {
    let message = format!(
        "commands and file tools cannot run, because there is no sandbox here: {reason}. The \
        choices are to install bubblewrap and allow it user namespaces, to use Linux 5.13 or later \
        with Landlock enabled, or to go without a sandbox by starting dsh with --sandbox \
        danger-full-access"
    );
    ToolError::new("SANDBOX_UNAVAILABLE", message)
}
