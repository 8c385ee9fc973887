//! What the agent's processes and file tools can touch.

mod network;
mod outside_code;
mod report;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::network::*;
pub use self::outside_code::OutsideCode;
pub use self::report::*;
use super::tools::Execution;
use crate::core::agent::Agent;
use crate::kernel::{Bail, Context, Event, Parallel, Service};
use crate::log::{Record, SessionId};

/// The parameters by which a call asks for a wider sandbox, and says why.
pub const PERMISSIONS: &str = "sandbox_permissions";
pub const JUSTIFICATION: &str = "justification";

/// Ordered from narrow to wide.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

impl SandboxMode {
    pub fn title(self) -> &'static str {
        match self {
            Self::ReadOnly => "Read Only",
            Self::WorkspaceWrite => "Workspace Write",
            Self::DangerFullAccess => "Full access",
        }
    }
}

impl fmt::Display for SandboxMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Which mode each session is in.
pub trait SandboxPolicy: Send + Sync {
    /// The mode in force: the agent's choice, narrowed by any [`SandboxModeLimit`] and by its
    /// parent's mode.
    fn mode(&self, agent: &Agent) -> SandboxMode;

    fn chosen(&self, agent: &Agent) -> SandboxMode;

    /// The widest mode that an agent which is being opened will have. `wanted` is from its options.
    fn starting_mode(&self, agent: &Agent, wanted: Option<SandboxMode>) -> SandboxMode;

    /// Logs the switch. It holds from the next call on.
    fn switch(&self, agent: &Agent, mode: SandboxMode);

    /// The folder that `workspace-write` opens to the agent.
    fn workspace(&self, agent: &Agent) -> PathBuf;

    /// More folders that count as the workspace.
    fn added(&self, agent: &Agent) -> Vec<PathBuf>;

    /// Makes a folder one of those until this process ends, as `--add-dir` does.
    fn add(&self, folder: PathBuf);

    /// The session's choice or the default, with every domain that is allowed.
    fn network(&self, agent: &Agent) -> NetworkSet;

    /// For what a plugin does in `folder` while it loads: what a new session there would have, but
    /// for the network, since nobody could be asked about a host.
    fn confinement_without_session(&self, ctx: &Context, folder: &Path) -> Confinement;

    fn confinement(&self, agent: &Agent) -> Confinement {
        let is_offline = agent.ctx().bail(&IsOffline).is_some();
        Confinement {
            mode: self.mode(agent),
            workspace: self.workspace(agent),
            added: self.added(agent),
            network: if is_offline { Network::Off } else { self.network(agent).network },
            session: agent.session().id().clone(),
        }
    }

    /// The agent's own confinement, unless the user agreed to a wider mode for this call.
    fn confinement_of(&self, call: &Execution) -> Confinement {
        let own = self.confinement(call.agent());
        let granted_mode = call.scope.sandbox_granted();
        Confinement { mode: granted_mode.unwrap_or(own.mode), ..own }
    }
}

/// Asks whether the agent is held, for now, to a narrower mode than it chose.
#[derive(Serialize)]
pub struct SandboxModeLimit {
    pub session: SessionId,
}

impl Event for SandboxModeLimit {
    const NAME: &str = "sandbox/ceiling";
}

impl Bail for SandboxModeLimit {
    type Answer = SandboxMode;
}

/// An answer takes the network from commands, whatever the session has chosen or is told.
#[derive(Serialize)]
pub struct IsOffline;

impl Event for IsOffline {
    const NAME: &str = "sandbox/offline";
}

impl Bail for IsOffline {
    type Answer = ();
}

/// Commands have run outside any tool call, so nothing has yet looked at what they changed.
#[derive(Serialize)]
pub struct RanBetweenCalls {
    pub agent: Arc<Agent>,
    #[serde(skip)]
    pub within: Confinement,
    /// Whether changes to what runs outside the sandbox are to stay.
    #[serde(skip)]
    pub is_users_doing: bool,
}

impl Event for RanBetweenCalls {
    const NAME: &str = "sandbox/ran-between-calls";
}

impl Parallel for RanBetweenCalls {}

/// What one process is held to, for all of its life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confinement {
    pub mode: SandboxMode,
    pub workspace: PathBuf,
    pub added: Vec<PathBuf>,
    pub network: Network,
    /// The session in whose name the user is asked about a host.
    pub session: SessionId,
}

/// What the sandbox refused a call, or seems to have.
#[derive(Clone, Debug)]
pub enum Denial {
    Files(SandboxMode),
    Network(SandboxMode),
    /// Which host, and why.
    Host(String),
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(mode) => write!(f, "file access denied under {mode} mode"),
            Self::Network(mode) => write!(f, "network access denied under {mode} mode"),
            Self::Host(why) => f.write_str(why),
        }
    }
}

impl Service for dyn SandboxPolicy {
    const NAME: &str = "sandboxPolicy";
}

#[derive(Serialize, Deserialize)]
pub struct ModeSet {
    pub mode: SandboxMode,
}

impl Record for ModeSet {
    const TYPE: &str = "sandbox/mode";
}

/// The mechanism of the OS that holds a process to a mode.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Finds out, by running something under it, how much of the confined modes holds here.
    async fn probe(&self) -> Enforcement;
}

impl Service for dyn Sandbox {
    const NAME: &str = "sandbox";
}
