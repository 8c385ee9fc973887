//! Asking the user to agree to something. What cannot be asked is refused.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::sandbox::{Confinement, SandboxMode};
use super::tools::{Execution, Script, ToolError};
use crate::core::agent::{Agent, Step};
use crate::core::other_agents::{FileUse, RuleSpec};
use crate::kernel::{Context, Event, Parallel, Service, Waterfall};
use crate::log::{Body, CallId, Record};

/// The code of a call's error when its approval was [`Verdict::Unavailable`].
pub const NOBODY_TO_ASK: &str = "APPROVAL_UNAVAILABLE";
/// The code of a call's error when the user or the policy said no.
pub const REJECTED: &str = "APPROVAL_REJECTED";

#[async_trait]
pub trait Approvals: Send + Sync {
    /// Logs the question and its outcome.
    async fn request(&self, request: ApprovalRequest) -> Verdict;
}

impl Service for dyn Approvals {
    const NAME: &str = "approval";
}

/// Something that no tool call names, as when a plugin does it.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    File(&'a Path, FileUse),
    Run(&'a Script),
}

/// Where an [`Action`] is done. A plugin may act before any session is open.
pub struct Site {
    pub ctx: Context,
    /// The folder on this machine whose rules hold.
    pub project: PathBuf,
    /// As the execution world names it.
    pub workspace: PathBuf,
    pub within: Confinement,
    /// Opening a session is when the user hears of a file of rules that cannot be read.
    pub has_session: bool,
}

/// What the user has decided beforehand.
#[async_trait]
pub trait Rules: Send + Sync {
    /// Whether a rule with that subject would cover the call, or might. Its tool is not looked at.
    async fn may_describe(&self, spec: RuleSpec, call: &Execution) -> bool;

    /// For a call that is running, and is about to connect to `host`.
    fn admit_host(&self, call: &Execution, host: &str) -> Result<(), ToolError>;

    /// Only a `deny` rule that names a path or a command refuses it.
    async fn admit_action(&self, site: &Site, action: Action<'_>) -> Result<(), ToolError>;

    /// Whether the call may have that wider mode without a question. If so, it is logged.
    async fn widen(&self, call: &Execution, mode: SandboxMode) -> bool;

    /// Whether a rule names one of the call's commands, and gives it full access.
    async fn names_for_full_access(&self, call: &Execution) -> bool;

    /// Whether an `allow` rule names the call's tool, and nothing narrower.
    fn allows_tool(&self, call: &Execution) -> bool;

    /// Rules that would spare the user the question that the call has raised.
    async fn offers(&self, call: &Execution) -> Vec<RuleOffer>;

    /// Saves the offer's rules, which hold in the agent's workspace from now on.
    async fn save(&self, agent: &Agent, offer: RuleOffer) -> anyhow::Result<()>;

    /// The rules of the settings that hold in the agent's workspace.
    fn saved(&self, agent: &Agent) -> Vec<SavedRule>;

    /// Takes a rule out of the user's settings. One that a project's settings give is an `Err`.
    async fn remove(&self, agent: &Agent, rule: &SavedRule) -> anyhow::Result<()>;
}

#[derive(Clone)]
pub struct SavedRule {
    /// `allow`, `ask` or `deny`.
    pub list: &'static str,
    /// In the user's terms: `npm install ...`.
    pub covers: String,
    /// The folder that it is for, as the settings spell it. With none, it holds everywhere.
    pub workspace: Option<String>,
    pub rule: serde_json::Value,
}

impl Service for dyn Rules {
    const NAME: &str = "approvalRules";
}

#[derive(Clone, Serialize)]
pub struct RuleOffer {
    pub effect: Effect,
    /// In the user's terms: `npm install ...`.
    pub covers: String,
    pub rules: Vec<serde_json::Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Allow,
    Deny,
}

#[derive(Clone, Serialize)]
pub struct Question {
    /// Why the call cannot just run.
    pub reason: String,
    /// What "allow for this session" would cover, in the user's terms: `this command`.
    pub grant_label: String,
    /// A later question with the same key is covered by that grant.
    pub grant_key: String,
}

/// An app that can ask listens for this. The request is dropped if the turn is cancelled.
#[derive(Serialize)]
pub struct ApprovalRequest {
    pub call: Arc<Execution>,
    pub question: Question,
    /// The exact command or diff.
    pub preview: Option<Body>,
    /// For [`Rules::save`].
    pub offers: Vec<RuleOffer>,
}

impl Event for ApprovalRequest {
    const NAME: &str = "approval/request";
}

impl Waterfall for ApprovalRequest {
    type Output = Verdict;
}

/// Comes before an [`ApprovalRequest`] is put to anyone, and again after. The call waits for the
/// listeners.
#[derive(Serialize)]
pub struct ApprovalWait {
    pub step: Step,
    pub is_over: bool,
}

impl Event for ApprovalWait {
    const NAME: &str = "approval/wait";
}

impl Parallel for ApprovalWait {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    AllowedOnce,
    AllowedForSession,
    /// With what the user wants the model to know.
    Rejected(Option<String>),
    /// [`Policy::Never`] refused it without asking.
    Forbidden,
    Cancelled,
    /// There is nobody to ask.
    Unavailable,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    #[default]
    Ask,
    /// Rejects without asking.
    Never,
}

#[derive(Serialize, Deserialize)]
pub struct PolicySet {
    pub policy: Policy,
}

impl Record for PolicySet {
    const TYPE: &str = "approval/policy";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalAsked {
    pub id: String,
    pub tool_name: String,
    pub call_id: CallId,
    /// An imported log may have none.
    #[serde(default)]
    pub reason: String,
}

impl Record for ApprovalAsked {
    const TYPE: &str = "approval/asked";
}

#[derive(Serialize, Deserialize)]
pub struct Decided {
    pub id: String,
    pub outcome: ApprovalOutcome,
}

impl Record for Decided {
    const TYPE: &str = "approval/decided";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalOutcome {
    AllowedOnce,
    AllowedForSession,
    Rejected,
    Cancelled,
    Unavailable,
}

impl From<&Verdict> for ApprovalOutcome {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::AllowedOnce => Self::AllowedOnce,
            Verdict::AllowedForSession => Self::AllowedForSession,
            Verdict::Rejected(_) | Verdict::Forbidden => Self::Rejected,
            Verdict::Cancelled => Self::Cancelled,
            Verdict::Unavailable => Self::Unavailable,
        }
    }
}

impl ApprovalOutcome {
    pub fn is_allowed(&self) -> bool {
        matches!(self, Self::AllowedOnce | Self::AllowedForSession)
    }
}
