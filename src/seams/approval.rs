//! Asking the user to agree to something. What cannot be asked is refused.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::tools::Execution;
use crate::kernel::{Event, Service, Waterfall};
use crate::session::{Body, Record};

/// The code of a call's error when its approval was [`Verdict::Unavailable`].
pub const NOBODY_TO_ASK: &str = "APPROVAL_UNAVAILABLE";

#[async_trait]
pub trait Approvals: Send + Sync {
    /// Logs the question and its outcome.
    async fn request(&self, request: ApprovalRequest) -> Verdict;
}

impl Service for dyn Approvals {
    const NAME: &str = "approval";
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
}

impl Event for ApprovalRequest {
    const NAME: &str = "approval/request";
}

impl Waterfall for ApprovalRequest {
    type Output = Verdict;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    AllowedOnce,
    AllowedForSession,
    /// With what the user wants the model to know.
    Rejected(Option<String>),
    /// By [`Policy::Never`].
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
