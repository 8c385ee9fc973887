//! Agents that work for another. Each has a session of its own, even if another program does the work.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::cost::{Dollars, Tally};
use super::tools::ToolError;
use crate::core::agent::{Agent, AgentLoop};
use crate::kernel::{Context, Emit, Event, Registry, Service};
use crate::log::{EndReason, Millis, Record, SessionId, WholeText};

/// Tells a `dsh` that another has started how far down it is.
pub const DEPTH_VARIABLE: &str = "DSH_DELEGATION_DEPTH";

#[derive(Default)]
pub struct Subagents {
    pub providers: Registry<SubagentProvider>,
    /// Each is in its parent's scope.
    pub children: Registry<Arc<Child>>,
}

impl Service for Subagents {
    const NAME: &str = "subagents";
}

impl Subagents {
    /// Each child followed by its own, with how many agents are between it and `parent`.
    pub fn below(&self, parent: &Context) -> Vec<(usize, Arc<Child>)> {
        let mut descendants = Vec::new();
        for child in self.children.all(parent).into_values() {
            let lower = self.below(child.agent.ctx());
            descendants.push((0, child));
            for (depth, descendant) in lower {
                descendants.push((depth + 1, descendant));
            }
        }
        descendants
    }
}

/// Lets another family hand work to subagents, within the same limits as the model. Only those that
/// work in this process can be had, since any other needs the user's approval of a call.
#[async_trait]
pub trait Delegation: Send + Sync {
    /// It is at work when this returns. Not cancel safe.
    async fn assign(&self, parent: &Arc<Agent>, task: Assignment) -> Result<SessionId, ToolError>;

    /// Waits for one that is not in the background, and stops it first if `cancel` fires. The
    /// caller of [`Self::assign`] must call this once.
    async fn report(
        &self,
        parent: &Agent,
        child: &SessionId,
        cancel: &CancellationToken,
    ) -> Result<Value, ToolError>;

    /// Gives it more to do. The report goes to the parent as a message.
    fn follow_up(&self, parent: &Agent, child: &SessionId, text: &str) -> Result<(), ToolError>;
}

impl Service for dyn Delegation {
    const NAME: &str = "subagentDelegation";
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub provider: String,
    pub title: String,
    pub prompt: String,
    /// `PROVIDER/MODEL` as typed.
    pub model: Option<String>,
    /// Added to its system prompt.
    pub persona: Option<String>,
    /// The only tools that it has.
    pub allow: Option<Vec<String>>,
    #[serde(default)]
    pub deny: Vec<String>,
    /// What its answer must fit.
    pub schema: Option<Value>,
    pub max_depth: Option<u32>,
    /// Its report goes to the parent as a message.
    pub in_background: bool,
}

#[derive(Clone)]
pub enum SubagentProvider {
    /// In this process, with no history.
    Spawn,
    /// In this process, with the parent's history up to its last finished turn.
    Fork,
    /// This loop hands each turn to another program.
    Outside(Arc<dyn AgentLoop>),
}

pub struct Child {
    /// `agent-2`, or `agent-2.1` for the first of that one's own.
    pub id: String,
    pub title: String,
    /// The workflow and the phase that it belongs to.
    pub group: Option<String>,
    pub agent: Arc<Agent>,
    pub progress: Mutex<SubagentProgress>,
}

#[derive(Clone, Default)]
pub struct SubagentProgress {
    pub began: Millis,
    pub ended: Option<(Millis, EndReason)>,
    pub tally: Tally,
    /// Its newest few calls, the last at the end.
    pub acts: Vec<String>,
    pub answer: String,
    pub whole_text: WholeText,
}

impl SubagentProgress {
    pub fn state(&self) -> SubagentState {
        SubagentState::of(self.ended.as_ref().map(|(_, reason)| reason))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SubagentState {
    Running,
    Done,
    Stopped,
    Failed,
}

impl SubagentState {
    /// Of an agent whose turn ended for that reason, or has not ended.
    pub fn of(ended: Option<&EndReason>) -> Self {
        match ended {
            None => Self::Running,
            Some(EndReason::Completed) => Self::Done,
            Some(EndReason::Aborted { .. }) => Self::Stopped,
            Some(_) => Self::Failed,
        }
    }
}

impl std::fmt::Display for SubagentState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Some child's [`SubagentProgress`] has changed.
#[derive(Serialize)]
pub struct Progressed;

impl Event for Progressed {
    const NAME: &str = "subagent/progress";
}

impl Emit for Progressed {}

/// The agent definition that a subagent was made from, in the subagent's own log.
#[derive(Serialize, Deserialize)]
pub struct Role {
    pub name: String,
}

impl Role {
    /// What Claude Code calls a subagent that has no definition.
    pub const USUAL: &str = "general-purpose";
}

impl Record for Role {
    const TYPE: &str = "subagent/role";
}

/// A subagent has been given a task. This is in the parent's log, as are [`ChildActed`] and
/// [`ChildFinished`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChildStarted {
    pub agent: String,
    pub child_session_id: SessionId,
    pub provider: String,
    pub title: String,
}

impl Record for ChildStarted {
    const TYPE: &str = "subagent/started";
}

/// The worktree that a subagent was given. Its work can be applied after a resume.
#[derive(Serialize, Deserialize)]
pub struct ChildWorktree {
    pub agent: String,
    pub worktree: String,
}

impl Record for ChildWorktree {
    const TYPE: &str = "subagent/worktree";
}

/// A call that a subagent, or one below it, has made.
#[derive(Serialize, Deserialize)]
pub struct ChildActed {
    pub agent: String,
    pub act: String,
}

impl Record for ChildActed {
    const TYPE: &str = "subagent/acted";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChildFinished {
    pub agent: String,
    pub child_session_id: SessionId,
    pub outcome: SubagentState,
    pub steps: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<Dollars>,
}

impl Record for ChildFinished {
    const TYPE: &str = "subagent/finished";
}
