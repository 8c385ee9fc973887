//! What the process was started with, and how it ends. Boot provides these before any row loads.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::cost::Dollars;
use super::task_worktrees::WantedWorktree;
use crate::core::agent::AgentOptions;
use crate::core::session::Start;
use crate::kernel::{Emit, Event, Service};
use crate::support::path::expand;
use crate::support::text::printable;

#[derive(Default)]
pub struct Launch {
    /// `$DSH_HOME`, absolute. It may not exist yet.
    pub home: PathBuf,
    /// The workspace, canonical.
    pub cwd: PathBuf,
    pub env: Environment,
    pub flags: Flags,
}

impl Service for Launch {
    const NAME: &str = "launch";
}

impl Launch {
    /// Blocks. The user's instruction file: the first that there is, so that none comes twice.
    pub fn own_instructions(&self) -> Option<PathBuf> {
        let files = [
            self.home.join("AGENTS.md"),
            self.claude_home().join("CLAUDE.md"),
            self.codex_home().join("AGENTS.md"),
        ];
        files.into_iter().map(crate::support::project::overriding).find(|path| path.is_file())
    }

    /// The folder that `variable` names, or else that one in the user's home.
    pub fn home_of(&self, variable: &str, usual: &str) -> PathBuf {
        let chosen = self.env.in_process(variable).map(PathBuf::from);
        expand(&chosen.unwrap_or_else(|| Path::new("~").join(usual)))
    }

    pub fn claude_home(&self) -> PathBuf {
        self.home_of("CLAUDE_CONFIG_DIR", ".claude")
    }

    pub fn codex_home(&self) -> PathBuf {
        self.home_of("CODEX_HOME", ".codex")
    }

    /// `path` as people write it, with `~` for their home.
    pub fn abbreviate(&self, path: &Path) -> String {
        match self.env.get("HOME").and_then(|home| path.strip_prefix(home).ok()) {
            Some(inside) => format!("~/{}", inside.display()).trim_end_matches('/').to_owned(),
            None => path.display().to_string(),
        }
    }
}

/// Each flag is read by the plugin that it concerns.
#[derive(Default)]
pub struct Flags {
    /// The positional words, joined by spaces.
    pub task: Option<String>,
    pub start: Start,
    /// `--resume` with no id.
    pub pick_session: bool,
    /// For the session that the command line names, and for new ones.
    pub agent: AgentOptions,
    /// Canonical.
    pub add_dirs: Vec<PathBuf>,
    pub max_cost: Option<Dollars>,
    pub max_steps: Option<NonZeroU64>,
    /// The first message is a goal. A check or a number of rounds implies it.
    pub goal: bool,
    pub check: Option<String>,
    pub max_rounds: Option<NonZeroU64>,
    pub output_schema: Option<PathBuf>,
    /// A session may go on although its tools ran on another machine.
    pub any_machine: bool,
    pub worktree: Option<WantedWorktree>,
    pub json: bool,
    pub plain: bool,
    pub opening: Opening,
    /// The flags that a task gets if it is started from this one.
    pub inherited: Vec<String>,
}

/// Who is there when the interface starts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Opening {
    /// The user, at the terminal that it was started in.
    #[default]
    Terminal,
    /// A client that is about to attach.
    ForClient,
    /// The same, but only to see the board.
    ForBoard,
    /// Nobody: `--detach`.
    Detached,
}

impl Opening {
    /// Whether it may open with questions, such as whether to trust the folder.
    pub fn asks_at_start(self) -> bool {
        matches!(self, Self::Terminal | Self::ForClient)
    }
}

/// The process's variables over those of the `.env` files, which never enter the real environment.
#[derive(Default)]
pub struct Environment {
    pub process: HashMap<String, String>,
    /// The home's `.env`.
    pub files: HashMap<String, String>,
    /// The workspace's `.env`. It may have come with a clone, so it gives API keys and nothing else.
    pub project: HashMap<String, String>,
}

impl Environment {
    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.in_process(name).or_else(|| self.in_files(name))
    }

    pub fn in_process(&self, name: &str) -> Option<&str> {
        self.process.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn in_files(&self, name: &str) -> Option<&str> {
        self.files.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// An API key from the home's `.env`, or else the workspace's. Whoever owns a key can often
    /// read what is sent with it, so one that came with a clone never replaces the user's own.
    pub fn key_in_files(&self, name: &str) -> Option<&str> {
        self.in_files(name).or_else(|| self.project.get(name).map(String::as_str))
    }
}

/// Things that the user should know and the model need not. Each is told once, and waits for the
/// app if none is running yet.
#[derive(Default)]
pub struct Notices {
    state: Mutex<NoticeState>,
    /// By topic, what was last passed to [`Self::post_current`].
    standing: Mutex<HashMap<&'static str, Vec<String>>>,
    posted: Notify,
}

#[derive(Default)]
struct NoticeState {
    /// What has been posted already, and so is not posted again.
    told: HashSet<String>,
    /// What the app has yet to take.
    waiting: Vec<String>,
}

impl Service for Notices {
    const NAME: &str = "notices";
}

impl Notices {
    pub fn post(&self, text: impl Into<String>) {
        let text = text.into();
        let mut state = self.state.lock();
        let is_new = state.told.insert(text.clone());
        if is_new {
            state.waiting.push(text);
            self.posted.notify_one();
        }
    }

    /// For what has just happened, and needs telling each time that it does.
    pub fn post_again(&self, text: String) {
        self.state.lock().told.remove(&text);
        self.post(text);
    }

    /// Someone new is listening, so whatever is posted again is told again.
    pub fn forget_told(&self) {
        let NoticeState { told, waiting } = &mut *self.state.lock();
        told.retain(|text| waiting.contains(text));
    }

    /// Posts what is wrong at present. A problem that was mended is told again if it comes back.
    pub fn post_current(&self, topic: &'static str, problems: impl IntoIterator<Item = String>) {
        let problems = Vec::from_iter(problems);
        let before = self.standing.lock().insert(topic, problems.clone());
        for earlier in before.unwrap_or_default() {
            let is_mended = !problems.contains(&earlier);
            if is_mended {
                self.state.lock().told.remove(&earlier);
            }
        }
        for problem in problems {
            self.post(problem);
        }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().waiting)
    }

    /// Returns when [`Self::take`] may have something.
    pub async fn posted(&self) {
        self.posted.notified().await;
    }

    /// For an app whose standard output is a protocol's. Never returns.
    pub async fn relay_to_stderr<T>(&self) -> T {
        loop {
            self.posted().await;
            let mut text = String::new();
            for notice in self.take() {
                text += &format!("dsh: {}\n", printable(&notice));
            }
            // Notices that nobody reads are no reason to stop.
            let _ = tokio::io::stderr().write_all(text.as_bytes()).await;
        }
    }
}

/// The one row that the process exists to run.
#[async_trait]
pub trait App: Send + Sync {
    /// `stop` fires on SIGINT, SIGTERM or SIGHUP: end the turn and return promptly. Boot then
    /// exits with 128 plus the signal. An `Err` is printed, and is status 1.
    async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<Exit>;
}

impl Service for dyn App {
    const NAME: &str = "app";
}

/// The app has ended by itself and not for a signal. The rows are about to unload.
#[derive(Serialize)]
pub struct CleanExit;

impl Event for CleanExit {
    const NAME: &str = "app/clean-exit";
}

impl Emit for CleanExit {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    /// Standard output was closed: what a shell reports for SIGPIPE.
    BrokenPipe = 141,
}
