//! Each session's sandbox mode and network: the last that its log records.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use clap::ValueEnum;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::core::agent::{Agent, Created};
use crate::kernel::{Bail, Context, Event, Live, Plugin, Service};
use crate::log::SessionId;
use crate::seams::approval::{Policy, PolicySet};
use crate::seams::launch::{Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::sandbox::{
    Confinement, Domain, ModeSet, Network, NetworkSet, SandboxMode, SandboxModeLimit, SandboxPolicy,
};
use crate::support::path::{ConfigPath, expand, real};

const VARIABLE: &str = "DSH_PERMISSION_MODE";

pub struct LoggedPolicy {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    config: Live<Config>,
    /// The sessions that this process has opened. What the user has chosen in them since then stands.
    opened: Mutex<HashSet<SessionId>>,
    /// The folders that the user has added since the start.
    added_later: Mutex<Vec<PathBuf>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The mode of a new session, unless a flag, the environment or a permission preset gives one.
    mode: SandboxMode,
    /// The folder that workspace-write opens, if not the session's own.
    workspace_root: Option<ConfigPath>,
    /// More folders that count as the workspace, like --add-dir.
    add_dirs: Vec<ConfigPath>,
    /// Unless set: off in read-only, and otherwise on, or ask if there are allowed domains.
    network: Option<Network>,
    /// Hosts that need no approval when the network is ask: example.com, *.example.com.
    allowed_domains: Vec<Domain>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: SandboxMode::WorkspaceWrite,
            workspace_root: None,
            add_dirs: Vec::new(),
            network: None,
            allowed_domains: Vec::new(),
        }
    }
}

/// Asks whether the user's settings prefer a mode for new sessions.
#[derive(Serialize)]
pub struct DefaultMode;

impl Event for DefaultMode {
    const NAME: &str = "sandbox/default-mode";
}

impl Bail for DefaultMode {
    type Answer = SandboxMode;
}

/// Asks which approval policy goes with a mode.
#[derive(Serialize)]
pub struct Pairing(pub SandboxMode);

impl Event for Pairing {
    const NAME: &str = "sandbox/approval-policy";
}

impl Bail for Pairing {
    type Answer = Policy;
}

impl Plugin for LoggedPolicy {
    const NAME: &str = "sandbox-policy";
    const ABOUT: &str = "Chooses each session's sandbox mode";
    const PROVIDES: &[&str] = &[<dyn SandboxPolicy>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let policy = Arc::new(Self {
            launch,
            notices,
            config: ctx.live(config),
            opened: Mutex::default(),
            added_later: Mutex::default(),
        });
        ctx.provide::<dyn SandboxPolicy>(policy.clone())?;
        ctx.on_parallel(policy, Self::created);
        Ok(())
    }
}

impl LoggedPolicy {
    async fn created(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let agent = &created.agent;
        if let Some(parent) = agent.parent() {
            self.switch(agent, self.chosen(parent));
            if let Some(policy) = parent.session().latest::<PolicySet>() {
                agent.session().append(&policy);
            }
            return Ok(());
        }
        // The command line never widens a session that it does not name, but it does confine one
        // that comes from an earlier process.
        let is_first_opening = self.opened.lock().insert(agent.session().id().clone());
        let limits = if is_first_opening { Some(&self.launch.flags.agent) } else { None };

        let chosen = match (created.options.sandbox, logged(agent)) {
            (Some(wanted), _) => Some(wanted),
            (None, Some(last)) => {
                let limit = limits.and_then(|limits| limits.sandbox);
                let narrowed = limit.map_or(last, |limit| limit.min(last));
                Some(self.resumed(narrowed)?)
            }
            (None, None) => self.variable()?,
        };
        self.switch(agent, chosen.unwrap_or_else(|| self.default_mode(agent)));

        let mut network_limit = None;
        if let Some(limits) = limits
            && let Some(limit) = &limits.network
        {
            let is_restriction = limit.network != Network::On;
            // A network that is off already must not be opened by a limit of `ask`.
            if is_restriction && self.network(agent).network != Network::Off {
                network_limit = Some(limit);
            }
        }
        if let Some(network) = created.options.network.as_ref().or(network_limit)
            && agent.session().latest::<NetworkSet>().as_ref() != Some(network)
        {
            agent.session().append(network);
        }
        if self.mode(agent) == SandboxMode::DangerFullAccess
            && self.network(agent).network != Network::On
        {
            self.notices.post("with no sandbox, nothing limits the network of commands");
        }
        Ok(())
    }

    fn configured_mode(&self, ctx: &Context) -> SandboxMode {
        ctx.bail(&DefaultMode).unwrap_or_else(|| self.config.get().mode)
    }

    fn workspace_of(&self, folder: &Path) -> PathBuf {
        match self.config.get().workspace_root.as_deref() {
            Some(root) => folder.join(root),
            None => folder.to_owned(),
        }
    }

    fn added_to(&self, folder: &Path) -> Vec<PathBuf> {
        let config = self.config.get();
        let set = config.add_dirs.iter().map(|added| folder.join(&**added));
        set.chain(self.launch.flags.add_dirs.iter().cloned())
            .chain(self.added_later.lock().clone())
            .collect()
    }

    fn default_mode(&self, agent: &Agent) -> SandboxMode {
        let mode = self.configured_mode(agent.ctx());
        let is_remote = agent.machine().is_some();
        if mode != SandboxMode::WorkspaceWrite || !holds_home(&self.workspace(agent), is_remote) {
            return mode;
        }
        self.notices.post(
            "this folder holds your home, so the session starts in read-only; start dsh in a \
            project, or pass `--sandbox workspace-write`",
        );
        SandboxMode::ReadOnly
    }

    fn resumed(&self, last: SandboxMode) -> anyhow::Result<SandboxMode> {
        let mode = self.variable()?.map_or(last, |limit| limit.min(last));
        if mode == SandboxMode::DangerFullAccess {
            self.notices.post(format!(
                "this session resumes in {mode}, with no sandbox; `--sandbox workspace-write` \
                confines it"
            ));
        }
        Ok(mode)
    }

    /// The mode that the environment gives. It is never read from a `.env` file, because one that
    /// comes with a project must not open the sandbox.
    fn variable(&self) -> anyhow::Result<Option<SandboxMode>> {
        let Some(value) = self.launch.env.in_process(VARIABLE) else { return Ok(None) };
        let mode = SandboxMode::from_str(value.trim(), true).map_err(|_| {
            anyhow!("{VARIABLE} is `{value}`; use read-only, workspace-write or danger-full-access")
        })?;
        Ok(Some(mode))
    }
}

fn holds_home(workspace: &Path, is_remote: bool) -> bool {
    if is_remote {
        return workspace == Path::new("~") || workspace == Path::new("/");
    }
    real(&expand("~".as_ref())).starts_with(real(workspace))
}

/// A mode that was logged and cannot be read may have been any, so it counts as the narrowest.
fn logged(agent: &Agent) -> Option<SandboxMode> {
    let narrowest = ModeSet { mode: SandboxMode::ReadOnly };
    agent.session().history(|history| history.latest_or(narrowest)).map(|set| set.mode)
}

impl SandboxPolicy for LoggedPolicy {
    fn mode(&self, agent: &Agent) -> SandboxMode {
        let ceiling = agent.ctx().bail(&SandboxModeLimit { session: agent.session().id().clone() });
        let parent_mode = agent.parent().map(|parent| self.mode(parent));
        let mut mode = self.chosen(agent);
        if let Some(ceiling) = ceiling {
            mode = mode.min(ceiling);
        }
        if let Some(parent_mode) = parent_mode {
            mode = mode.min(parent_mode);
        }
        mode
    }

    fn chosen(&self, agent: &Agent) -> SandboxMode {
        // Only an agent that was opened while this row was off has no logged mode.
        logged(agent).unwrap_or(SandboxMode::ReadOnly)
    }

    fn starting_mode(&self, agent: &Agent, wanted: Option<SandboxMode>) -> SandboxMode {
        // A variable that cannot be read is reported when the agent opens.
        let chosen = wanted.or_else(|| logged(agent)).or_else(|| self.variable().ok()?);
        chosen.unwrap_or_else(|| self.default_mode(agent))
    }

    fn switch(&self, agent: &Agent, mode: SandboxMode) {
        if logged(agent) == Some(mode) {
            return;
        }
        let session = agent.session();
        session.append(&ModeSet { mode });
        if let Some(policy) = agent.ctx().bail(&Pairing(mode))
            && session.latest::<PolicySet>().is_none_or(|set| set.policy != policy)
        {
            session.append(&PolicySet { policy });
        }
    }

    fn workspace(&self, agent: &Agent) -> PathBuf {
        self.workspace_of(agent.cwd())
    }

    fn added(&self, agent: &Agent) -> Vec<PathBuf> {
        self.added_to(agent.cwd())
    }

    fn confinement_without_session(&self, ctx: &Context, folder: &Path) -> Confinement {
        let workspace = self.workspace_of(folder);
        let mut default = self.configured_mode(ctx);
        let is_remote = ctx.get::<RemoteMachine>().is_some();
        if default == SandboxMode::WorkspaceWrite && holds_home(&workspace, is_remote) {
            default = SandboxMode::ReadOnly;
        }
        let variable = self.variable().unwrap_or(Some(SandboxMode::ReadOnly));
        Confinement {
            mode: self.launch.flags.agent.sandbox.or(variable).unwrap_or(default),
            workspace,
            added: self.added_to(folder),
            network: Network::Off,
            session: SessionId(String::new()),
        }
    }

    fn add(&self, folder: PathBuf) {
        self.added_later.lock().push(folder);
    }

    fn network(&self, agent: &Agent) -> NetworkSet {
        if let Some(parent) = agent.parent() {
            return self.network(parent);
        }
        let config = self.config.get();
        let closed = NetworkSet { network: Network::Off, domains: Vec::new() };
        let chosen = agent.session().history(|history| history.latest_or(closed));
        let default = match self.chosen(agent) {
            SandboxMode::ReadOnly => Network::Off,
            SandboxMode::WorkspaceWrite if !config.allowed_domains.is_empty() => Network::Ask,
            _ => Network::On,
        };
        let network = config.network.unwrap_or(default);
        let mut set = chosen.unwrap_or(NetworkSet { network, domains: Vec::new() });
        set.domains.extend(config.allowed_domains.iter().cloned());
        set
    }
}
