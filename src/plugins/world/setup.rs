//! What a worker is told as it starts. A path may begin with `~`, which is the worker's own home.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seams::sandbox::Network;
use crate::support::secrets::EnvironmentRules;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WorkerSetup {
    /// The workspace, then the added folders.
    pub project: Vec<PathBuf>,
    /// With `None` the worker is not confined.
    pub limits: Option<WorkerLimits>,
    /// Whoever starts the worker applies these. With `None` it gets every variable.
    pub environment: Option<EnvironmentRules>,
    /// Open a PTY before confinement, which would otherwise have to allow everyone's.
    pub terminal: bool,
    /// It serves the checkpoints, and runs no command.
    pub store: bool,
}

impl WorkerSetup {
    pub fn has_proxy(&self) -> bool {
        self.limits.as_ref().is_some_and(|limits| limits.network == Network::Ask)
    }
}

/// All from `backend` on are the settings of the same names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WorkerLimits {
    /// Whether anything can be written.
    pub writes: bool,
    pub network: Network,
    /// `$DSH_HOME`
    pub own_home: PathBuf,
    /// The folders in it that hold the output which this process's sessions have saved.
    pub saved_output: Vec<PathBuf>,
    /// The scripts of hooks, servers and plugins.
    pub outside_code: Vec<PathBuf>,
    /// Use no more of Landlock than a kernel with this ABI has.
    pub highest_abi: Option<u8>,
    pub backend: Backend,
    pub temp_roots: Vec<PathBuf>,
    pub caches: bool,
    pub reads: Reads,
    pub hidden: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub protected: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Auto,
    Bubblewrap,
    Landlock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reads {
    All,
    Workspace,
}
