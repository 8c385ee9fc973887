//! An agent: a session, a scope of its own and an inbox. Every app drives it through this handle.

mod events;
mod hand_over;
mod inbox;
mod options;
mod per_agent;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, Serializer};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::events::*;
pub use self::hand_over::{AgentWork, HandOver};
use self::inbox::Inbox;
pub use self::inbox::{InboxSpliced, Queue};
pub use self::options::AgentOptions;
pub use self::per_agent::PerAgent;
use crate::core::session::{Session, Start};
use crate::kernel::{Context, Service};
use crate::log::{EndReason, History, Message, Record, StepId, ToolCall, ToolSchema, TurnStart};
use crate::seams::machine::RemoteMachine;
use crate::seams::tools::ToolError;

/// How many turns [`Agent::wake`] may start between two messages from the user.
const MOST_WAKES: u32 = 3;

#[async_trait]
pub trait Agents: Send + Sync {
    /// The agent lives until [`Agent::close`], or until its provider unloads.
    async fn open(&self, start: Start, options: AgentOptions) -> anyhow::Result<Arc<Agent>>;

    /// It starts in its parent's mode, and is never less confined.
    async fn open_under(&self, parent: Arc<Agent>, start: Start) -> anyhow::Result<Arc<Agent>>;
}

impl Service for dyn Agents {
    const NAME: &str = "agents";
}

/// Decides what happens within a turn. The turn's start and end are logged around it, and whatever
/// it leaves open is closed.
#[async_trait]
pub trait AgentLoop: Send + Sync {
    /// `Ok` is a completed turn. `input` has been claimed and is not yet logged as messages.
    async fn run(&self, turn: &Turn, input: Vec<Message>) -> Result<(), EndReason>;
}

impl Service for dyn AgentLoop {
    const NAME: &str = "agentLoop";
}

/// What a loop from another family is built of.
#[async_trait]
pub trait Steps: Send + Sync {
    /// Logs `input`, asks the model with the tools that `offer` leaves, and runs the calls in its reply.
    async fn take(
        &self,
        step: &Step,
        input: Vec<Message>,
        offer: &(dyn Fn(Vec<Arc<ToolSchema>>) -> Vec<Arc<ToolSchema>> + Sync),
    ) -> Result<Vec<ToolCall>, EndReason>;
}

impl Service for dyn Steps {
    const NAME: &str = "agentSteps";
}

#[derive(Clone)]
pub struct Turn {
    pub agent: Arc<Agent>,
    pub number: u32,
    pub cancel: CancellationToken,
}

/// One request and the calls in its reply. Most events of a turn carry one.
#[derive(Clone, Serialize)]
pub struct Step {
    pub agent: Arc<Agent>,
    #[serde(flatten)]
    pub at: StepId,
    #[serde(skip)]
    pub cancel: CancellationToken,
}

impl Step {
    /// For a tool's work that is cancel safe.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, ToolError> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(ToolError::aborted)
    }
}

impl Turn {
    pub fn step(&self, step: u32) -> Step {
        let at = StepId { turn: self.number, step };
        Step { agent: self.agent.clone(), at, cancel: self.cancel.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentStatus {
    Idle,
    Running,
}

/// Appending this moves the place where relative paths and commands start. The workspace stays.
#[derive(Serialize, Deserialize)]
pub struct FolderEntered {
    pub cwd: PathBuf,
    /// The workspace at the time. A fork may have another, such as a worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
}

impl Record for FolderEntered {
    const TYPE: &str = "session/working-directory";
}

pub struct Agent {
    ctx: Context,
    session: Session,
    parent: Option<Arc<Agent>>,
    own_loop: OnceLock<Arc<dyn AgentLoop>>,
    /// How many [`Hold`]s there are.
    holds: watch::Sender<usize>,
    elsewhere: Option<Arc<RemoteMachine>>,
    project: OnceLock<PathBuf>,
    worktree: OnceLock<PathBuf>,
    label: OnceLock<String>,
    state: Mutex<AgentState>,
    status: watch::Sender<AgentStatus>,
}

/// Work that will yet bring its agent news. Drop it after that has been sent.
pub struct Hold(Arc<Agent>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.send_modify(|count| *count -= 1);
    }
}

#[derive(Default)]
struct AgentState {
    inbox: Inbox,
    turn: CancellationToken,
    /// The ids of the messages that came by [`Agent::wake`] since the last turn began.
    alarms: Vec<String>,
    /// How many turns those have started since the user last spoke.
    wakes: u32,
    stateful_plugins: HashSet<String>,
    concluded: bool,
    closing: bool,
}

impl AgentState {
    /// Only a prompt from the user or news from [`Agent::wake`] starts a turn. Other messages from
    /// plugins wait for the next one.
    fn needs_turn(&self) -> bool {
        let has_news = self.alarms.iter().any(|id| self.inbox.holds(id));
        let may_wake = self.wakes < MOST_WAKES && !self.closing;
        self.inbox.has_prompt() || (has_news && may_wake)
    }
}

impl Agent {
    pub fn new(ctx: Context, session: Session) -> Self {
        let elsewhere = ctx.get();
        Self {
            ctx,
            session,
            parent: None,
            own_loop: OnceLock::new(),
            holds: watch::Sender::new(0),
            elsewhere,
            project: OnceLock::new(),
            worktree: OnceLock::new(),
            label: OnceLock::new(),
            state: Mutex::default(),
            status: watch::Sender::new(AgentStatus::Idle),
        }
    }

    pub fn under(self, parent: Option<Arc<Self>>) -> Self {
        if let Some(parent) = &parent {
            self.set_project(parent.project());
            if let Some(worktree) = parent.worktree()
                && self.session.header().cwd == parent.local_cwd()
            {
                self.set_worktree(worktree.to_owned());
            }
        }
        Self { parent, ..self }
    }

    /// The agent that it works for.
    pub fn parent(&self) -> Option<&Arc<Self>> {
        self.parent.as_ref()
    }

    /// Itself, its parent, and so on up to the agent that the user talks to.
    pub fn lineage(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |agent| agent.parent())
    }

    pub fn root(self: &Arc<Self>) -> &Arc<Self> {
        self.lineage().last().unwrap_or(self)
    }

    /// The loop is looked up for each turn, so it can be swapped under a live agent.
    pub fn agent_loop(&self) -> Option<Arc<dyn AgentLoop>> {
        self.own_loop.get().cloned().or_else(|| self.ctx.get())
    }

    /// Only the first call counts.
    pub fn set_loop(&self, own: Arc<dyn AgentLoop>) {
        self.own_loop.get_or_init(|| own);
    }

    /// Its own scope. Its events are dispatched here, and its mode's rows are mounted here.
    pub fn ctx(&self) -> &Context {
        &self.ctx
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Its folder in the execution world.
    pub fn cwd(&self) -> &Path {
        match (self.worktree(), &self.elsewhere) {
            (Some(worktree), _) => worktree,
            (None, Some(machine)) => machine.counterpart(self.session_folder()),
            (None, None) => self.session_folder(),
        }
    }

    /// Its folder in the execution world, if that lies in a task's worktree.
    pub fn worktree(&self) -> Option<&Path> {
        self.worktree.get().map(PathBuf::as_path)
    }

    /// For an agent that is being opened. Only the first call counts.
    pub fn set_worktree(&self, folder: PathBuf) {
        self.worktree.get_or_init(|| folder);
    }

    /// Where its relative paths and its commands start.
    pub fn here(&self) -> PathBuf {
        let Some(entered) = self.session.latest::<FolderEntered>() else {
            return self.cwd().to_owned();
        };
        let Some(earlier) = entered.workspace.filter(|it| it != self.cwd()) else {
            return entered.cwd;
        };
        // In a copy of the workspace, a relative path must not lead back into the original.
        let below = entered.cwd.strip_prefix(earlier).unwrap_or(Path::new(""));
        self.cwd().iter().chain(below).collect()
    }

    pub fn has_moved(&self) -> bool {
        self.here() != self.cwd()
    }

    /// Changes [`Self::here`] to an absolute path in the execution world.
    pub fn enter(&self, folder: PathBuf) {
        if folder != self.here() {
            let workspace = Some(self.cwd().to_owned());
            self.session.append(&FolderEntered { cwd: folder, workspace });
        }
    }

    /// The `workdir` for a command of the user's, which starts in the workspace wherever the model
    /// has gone.
    pub fn users_workdir(&self) -> Option<String> {
        self.has_moved().then(|| self.cwd().display().to_string())
    }

    /// The folder on this machine that its session belongs to, and is listed in.
    pub fn session_folder(&self) -> &Path {
        &self.session.header().cwd
    }

    /// The folder on this machine that it works in, or that stands for the one on another.
    pub fn local_cwd(&self) -> &Path {
        if self.elsewhere.is_some() { self.session_folder() } else { self.cwd() }
    }

    /// The folder whose settings hold for it: its own, or the one that its own is a copy of.
    pub fn project(&self) -> &Path {
        self.project.get().map_or(self.session_folder(), PathBuf::as_path)
    }

    /// Only the first call counts.
    pub fn set_project(&self, folder: &Path) {
        self.project.get_or_init(|| folder.to_owned());
    }

    /// What people call it, if it works beside the agent that they talk to.
    pub fn label(&self) -> Option<&str> {
        self.label.get().map(String::as_str)
    }

    /// Only the first call counts.
    pub fn set_label(&self, label: String) {
        self.label.get_or_init(|| label);
    }

    /// The name of the machine that its tools run on, if not this one.
    pub fn machine(&self) -> Option<&str> {
        self.elsewhere.as_ref().map(|machine| machine.name.as_str())
    }

    pub fn status(&self) -> watch::Receiver<AgentStatus> {
        self.status.subscribe()
    }

    /// Listeners hear of what `change` logged after the lock is released, so they may use the agent.
    fn change_state<T>(&self, change: impl FnOnce(&mut AgentState) -> T) -> T {
        let before = self.session.history(History::next_seq);
        let result = change(&mut self.state.lock());
        if self.session.history(History::next_seq) != before {
            self.session.publish();
        }
        result
    }

    /// Queues a message. One from the user wakes the agent if it is idle.
    pub fn send(&self, queue: Queue, message: Message) {
        self.change_state(|state| {
            state.inbox.push(&self.session, queue, message);
            if state.inbox.has_prompt() {
                state.wakes = 0;
                self.status.send_replace(AgentStatus::Running);
            }
        });
    }

    /// Queues a plugin's news. It joins the running turn, or else starts one; but only a few times
    /// in a row, so that an agent cannot keep itself going with nobody there.
    pub fn wake(&self, news: Message) {
        self.change_state(|state| {
            state.alarms.push(news.id.clone());
            state.inbox.push(&self.session, Queue::NextStep, news);
            if state.needs_turn() {
                self.status.send_replace(AgentStatus::Running);
            }
        });
    }

    /// Like [`Self::wake`] with no limit, for work that has limits of its own.
    pub fn prompt(&self, message: Message) {
        self.state.lock().wakes = 0;
        self.wake(message);
    }

    /// From a tool: the model is not asked again once this step's calls are done.
    pub fn conclude_turn(&self) {
        self.state.lock().concluded = true;
    }

    /// For the loop: whether a tool has concluded the turn since it last asked.
    pub fn take_conclusion(&self) -> bool {
        std::mem::take(&mut self.state.lock().concluded)
    }

    /// Takes a message back and returns it, unless it has been claimed.
    pub fn retract(&self, id: &str) -> Option<Message> {
        self.change_state(|state| state.inbox.remove_last(&self.session, |it| it.id == id))
    }

    /// Takes back the user's newest message that has not been claimed.
    pub fn withdraw(&self) -> Option<Message> {
        self.change_state(|state| state.inbox.withdraw(&self.session))
    }

    /// Stops the turn, and returns the user's messages that were waiting, oldest first.
    pub fn cancel(&self) -> Vec<Message> {
        let mut waiting = Vec::new();
        self.change_state(|state| {
            state.turn.cancel();
            state.alarms.clear();
            while let Some(message) = state.inbox.withdraw(&self.session) {
                waiting.push(message);
            }
        });
        waiting.reverse();
        self.ctx.emit(&Cancelled);
        waiting
    }

    pub fn hold(self: &Arc<Self>) -> Hold {
        self.holds.send_modify(|count| *count += 1);
        Hold(self.clone())
    }

    pub fn is_held(&self) -> bool {
        *self.holds.borrow() > 0
    }

    pub fn is_idle(&self) -> bool {
        *self.status.borrow() == AgentStatus::Idle
    }

    /// Returns once it is idle and has no [`Hold`].
    pub async fn settled(&self) {
        // The holds are checked first, because work sends its news before it drops its hold.
        while self.is_held() || !self.is_idle() {
            let _ = self.holds.subscribe().wait_for(|count| *count == 0).await;
            self.idle().await;
        }
    }

    /// Returns once no turn runs and nothing waits.
    pub async fn idle(&self) {
        // The sender is a field of `self`, so the channel cannot close.
        let _ = self.status().wait_for(|status| *status == AgentStatus::Idle).await;
    }

    /// Ends any turn, unloads the agent's rows and lets go of the session.
    pub async fn close(&self) {
        self.state.lock().closing = true;
        self.cancel();
        self.idle().await;
        self.ctx.close().await;
    }

    /// The plugins whose newest message must stay in the model's sight: see [`PreStep::state`].
    pub fn stateful_plugins(&self) -> HashSet<String> {
        self.state.lock().stateful_plugins.clone()
    }

    /// For the loop: the messages sent since the last step.
    pub fn claim_steering(&self) -> Vec<Message> {
        self.change_state(|state| state.inbox.claim(&self.session, Queue::NextStep))
    }

    /// For the driver: logs the start of that turn and claims its input, or goes idle if nothing
    /// waits.
    pub fn claim_turn(&self, number: u32) -> Option<(CancellationToken, Vec<Message>)> {
        self.change_state(|state| {
            if !state.needs_turn() {
                self.status.send_replace(AgentStatus::Idle);
                return None;
            }
            if !state.inbox.has_prompt() {
                state.wakes += 1;
            }
            state.alarms.clear();
            state.concluded = false;
            self.session.stage(&TurnStart { turn: number });
            state.turn = CancellationToken::new();
            let mut input = state.inbox.claim(&self.session, Queue::NextStep);
            input.extend(state.inbox.claim(&self.session, Queue::NextTurn));
            Some((state.turn.clone(), input))
        })
    }
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("id", self.session.id())])
    }
}
