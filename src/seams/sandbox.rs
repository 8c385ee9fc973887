//! What the agent's processes and file tools can touch.

use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::tools::Execution;
use crate::kernel::Service;
use crate::session::Record;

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

impl fmt::Display for SandboxMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Which mode each session is in.
pub trait SandboxPolicy: Send + Sync {
    fn mode(&self, agent: &Agent) -> SandboxMode;

    /// Logs the switch. It holds from the next call on.
    fn switch(&self, agent: &Agent, mode: SandboxMode);

    /// The folder that `workspace-write` opens to the agent.
    fn workspace(&self, agent: &Agent) -> PathBuf;

    fn confinement(&self, agent: &Agent) -> Confinement {
        Confinement { mode: self.mode(agent), workspace: self.workspace(agent) }
    }

    /// The agent's own, unless the user agreed to a wider one for this call.
    fn confinement_of(&self, call: &Execution) -> Confinement {
        let own = self.confinement(call.agent());
        Confinement { mode: call.notes.lock().sandbox.unwrap_or(own.mode), ..own }
    }
}

/// What one process is held to, for all of its life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confinement {
    pub mode: SandboxMode,
    pub workspace: PathBuf,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Enforcement {
    /// `gaps` says what gets through all the same, each in a few words.
    Enforced { backend: String, gaps: Vec<String> },
    /// The confined modes refuse to run anything.
    Unavailable { reason: String },
}
