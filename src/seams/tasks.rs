//! Tasks: the sessions that run in hosts, on this machine and on others.
//!
//! The user's client watches every host and tells the one that it is attached to, so the board is
//! known only to a host that has a terminal. Every text in it came from another process.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::sandbox::NetworkSet;
use crate::kernel::{Emit, Event, Serial, Service};
use crate::log::SessionId;

/// Provided only in a host. What asks something of the client fails while there is none.
#[async_trait]
pub trait Tasks: Send + Sync {
    /// Marked as changed only when something in it has.
    fn board(&self) -> watch::Receiver<Arc<Board>>;

    /// Something that [`DescribeTask`] would be told has changed. It is cheap, and never waits.
    fn changed(&self);

    /// Starts a task in a host of its own, and returns once it can be opened.
    async fn start(&self, task: NewTask) -> anyhow::Result<TaskId>;

    /// Sends the user's terminal to that task, which first gets `arrival`. This one goes on.
    async fn open(&self, task: &TaskId, arrival: Option<Order>) -> anyhow::Result<()>;

    /// Gives the task that was [opened](Self::open) all that the user has typed on the way, in the
    /// place of any [`Order::Type`] that it was to get. It counts until the terminal is let go of.
    fn pass_on_typing(&self, sent: Vec<String>, draft: String);

    async fn order(&self, task: &TaskId, order: Order) -> anyhow::Result<()>;

    /// Ends the task's host, as `dsh kill` does, and returns once it has gone.
    async fn end(&self, task: &TaskId) -> anyhow::Result<()>;

    /// For a host that was reached from another machine, and so [sees no board](Board::is_far).
    /// Sends the user's terminal to a host on their own machine, with the board open. The tasks that
    /// are started there get `limits`.
    async fn leave_for_board(&self, limits: Limits) -> anyhow::Result<()>;
}

impl Service for dyn Tasks {
    const NAME: &str = "tasks";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    /// The task that is told.
    pub own: Option<TaskId>,
    /// Every live task, that one included.
    pub tasks: Vec<Task>,
    /// Those in the settings, and the one named by `--ssh`.
    pub machines: Vec<Machine>,
    /// How many of the other tasks wait for an answer.
    pub others_waiting: usize,
    /// The terminal is on another machine. That tells this one nothing of the others but the count,
    /// and does what [`Tasks`] asks only for the tasks of this one.
    pub is_far: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskId {
    /// As the user names it. `None` is the machine that the terminal is on.
    pub machine: Option<String>,
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    /// `Err` says, in a few words, why the host tells nothing: it is stopped, or dead.
    pub status: Result<HostStatus, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    pub state: MachineState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MachineState {
    Connecting,
    Up,
    /// With the cause.
    Down(String),
}

/// What a host says of its task. `dsh ps --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostStatus {
    pub id: String,
    pub pid: u32,
    pub version: String,
    pub cwd: PathBuf,
    /// None until something has been said in it.
    pub session: Option<SessionId>,
    pub attached: bool,
    pub busy: Vec<String>,
    // A host that outlived an upgrade may say none of what follows.
    pub title: Option<String>,
    pub branch: Option<String>,
    pub machine: Option<String>,
    pub state: Option<TaskState>,
    /// When it came to that state, in milliseconds since 1970.
    pub since: Option<i64>,
    /// The top folder of its repository. For a worktree, that of the original.
    pub repository: Option<PathBuf>,
    #[serde(default, flatten)]
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    Working,
    /// For the user's answer.
    Waiting,
    Done,
    Failed,
    /// It has had no turn, or the last one was interrupted.
    Idle,
}

impl TaskState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Idle => "idle",
        }
    }
}

/// The part of a task's status that its interface knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// What it is doing now, or why it failed.
    pub action: Option<String>,
    pub changes: Option<ChangeCount>,
    /// In dollars.
    pub cost: Option<f64>,
    pub question: Option<OpenQuestion>,
    /// The name of its worktree, if it has one that can be finished.
    pub worktree: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeCount {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

/// What a task waits for the user to answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenQuestion {
    /// No two of one host's are the same, so an answer that comes late cannot fit the next.
    pub number: u64,
    pub title: String,
    /// All that the user would read in the task itself.
    pub text: String,
    /// Empty if it can be answered only in the task itself.
    pub choices: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTask {
    pub machine: Option<String>,
    /// On that machine. `None` is the folder that the machine's settings name, or else its home.
    pub cwd: Option<PathBuf>,
    pub prompt: Option<String>,
    pub resume: Option<SessionId>,
    pub in_worktree: bool,
    /// As `--model`, `--effort` and `--mode` take them.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<String>,
    /// Starts it in Read Only. It is never started in a wider mode than the settings give.
    pub read_only: bool,
    pub network: Option<NetworkSet>,
    #[serde(default)]
    pub plan: bool,
}

/// What a task on another machine passes on to those that the user starts next. It only narrows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    pub read_only: bool,
    pub offline: bool,
    #[serde(default)]
    pub plan: bool,
}

/// What the user asks of a task from the board.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Rename(String),
    Interrupt,
    /// With the place of one of its choices.
    Answer {
        question: u64,
        choice: usize,
    },
    /// Runs the interface's command that has this id.
    Command(String),
    /// What the user typed on their way to the task: prompts that they sent, and then a draft.
    Type {
        sent: Vec<String>,
        draft: String,
    },
    /// Opens the board, and goes back to that task if it is left with nothing chosen.
    ShowBoard {
        from: Option<TaskId>,
    },
}

/// Asks for this host's [`Progress`]. It is dispatched in the root scope, from any thread.
#[derive(Default, Serialize)]
pub struct DescribeTask {
    #[serde(skip)]
    pub progress: Mutex<Progress>,
}

impl Event for DescribeTask {
    const NAME: &str = "host/describe";
}

impl Emit for DescribeTask {}

/// An order has come for this host's task. It is dispatched in the root scope. Whoever carries it
/// out answers, with `Err` in words for the user.
#[derive(Serialize)]
pub struct Ordered {
    #[serde(skip)]
    pub order: Order,
}

impl Event for Ordered {
    const NAME: &str = "host/order";
}

impl Serial for Ordered {
    type Answer = Result<(), String>;
}
