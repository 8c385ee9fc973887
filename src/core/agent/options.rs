//! What one agent is opened with.

use crate::log::Effort;
use crate::seams::sandbox::{NetworkSet, SandboxMode};

/// Each that is set wins over the session's log and over the settings. The default sets none, so a
/// session comes back as it was left.
#[derive(Clone, Default)]
pub struct AgentOptions {
    /// `PROVIDER/MODEL` as typed.
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub mode: Option<String>,
    pub sandbox: Option<SandboxMode>,
    pub network: Option<NetworkSet>,
    /// It begins in plan mode.
    pub plan: bool,
}
