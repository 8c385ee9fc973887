//! The worktrees that tasks work in, each on a branch of its own, and how such a task is finished.
//!
//! A session in one still belongs to the original folder, whose settings and trust hold for it.

mod lock;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::lock::WorktreeLock;
use super::worktrees::TaskWorktree;
use crate::core::agent::{Agent, AgentOptions};
use crate::core::session::{Session, Start};
use crate::kernel::Service;
use crate::log::Record;
use crate::support::words::counted;

#[async_trait]
pub trait TaskWorktrees: Send + Sync {
    /// Moves an agent that is being opened into its worktree, if it is to have one. It holds that
    /// worktree until it closes. On `Err` the agent must not be used.
    async fn place(
        &self,
        agent: &Arc<Agent>,
        start: &Start,
        options: &AgentOptions,
    ) -> anyhow::Result<()>;

    /// Those of the repository that `dsh` was started in.
    async fn list(&self) -> anyhow::Result<Vec<ListedWorktree>>;

    /// An agent in that worktree which takes no turn and leaves no log. Close it afterwards.
    async fn visit(&self, name: &str) -> anyhow::Result<Arc<Agent>>;

    async fn work(&self, agent: &Arc<Agent>) -> anyhow::Result<Work>;

    /// After [`Finished::Done`], the worktree goes as its last agent closes. After anything else,
    /// the original is as it was. Not cancel safe.
    async fn finish(&self, agent: &Arc<Agent>, finish: &Finish) -> anyhow::Result<Finished>;

    /// Brings the conflicts in these files into the worktree, and returns a prompt that asks for
    /// them to be resolved there.
    async fn hand_over(&self, agent: &Arc<Agent>, files: &[String]) -> anyhow::Result<String>;
}

impl Service for dyn TaskWorktrees {
    const NAME: &str = "taskWorktrees";
}

/// What `--worktree` asks for.
#[derive(Clone, Debug)]
pub enum WantedWorktree {
    New,
    /// It is made unless it exists.
    Named(String),
}

impl WantedWorktree {
    /// The name may be given as its branch's.
    pub fn named(text: &str) -> Result<Self, &'static str> {
        let name = text.strip_prefix("dsh/").unwrap_or(text);
        let is_word = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it))
                && !part.ends_with('.')
                && !part.ends_with(".lock")
        };
        if name.len() > 100 || name.contains("..") || !name.split('/').all(is_word) {
            return Err("it names a branch, so use a few words joined by `-`, such as fix-login");
        }
        Ok(Self::Named(name.to_owned()))
    }
}

/// The session works in a worktree from here on.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorktreeEntered {
    pub id: String,
    pub name: String,
    /// There is none where there is no repository.
    pub branch: Option<String>,
    /// The workspace in the worktree.
    pub folder: PathBuf,
    /// The folder that the session belongs to.
    pub project: PathBuf,
}

impl Record for WorktreeEntered {
    const TYPE: &str = "worktree/entered";
}

impl WorktreeEntered {
    /// A fork in another folder, such as a way of a race, has its parent's record and not its worktree.
    pub fn of(session: &Session) -> Option<Self> {
        session.latest::<Self>().filter(|entered| entered.project == session.header().cwd)
    }
}

pub struct ListedWorktree {
    pub worktree: TaskWorktree,
    pub holds_work: bool,
    pub is_in_use: bool,
}

/// What a worktree has that the original lacks.
#[derive(Default)]
pub struct Work {
    pub name: String,
    /// The branch that is checked out in it.
    pub branch: Option<String>,
    /// The branch or the folder that it would be merged into.
    pub target: String,
    pub commits: usize,
    /// The files that are changed and not committed.
    pub files: Vec<String>,
    /// The files and folders that git ignores.
    pub ignored: Vec<String>,
    pub is_untouched: bool,
    /// Another `dsh` works in it too.
    pub is_shared: bool,
}

impl Work {
    /// Such as "2 commits and 1 changed file".
    pub fn summary(&self) -> String {
        let commits = counted(self.commits, ["commit", "commits"]);
        let files = counted(self.files.len(), ["changed file", "changed files"]);
        match (self.commits, self.files.len()) {
            (0, 0) => "nothing to merge".to_owned(),
            (0, _) => files,
            (_, 0) => commits,
            _ => format!("{commits} and {files}"),
        }
    }
}

#[derive(Clone)]
pub struct Finish {
    pub choice: FinishChoice,
    /// For the commit of what was not committed.
    pub message: Option<String>,
    /// Whether that commit goes without hooks and without a signature.
    pub skips_checks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FinishChoice {
    Merge,
    /// For a copy with no repository: where both have changed a file, the task's version wins.
    Overwrite,
    KeepBranch,
    Discard,
}

pub enum Finished {
    /// With a sentence for the user.
    Done(String),
    /// In these files.
    Conflict(Vec<String>),
    /// With what git or its hook printed.
    CommitRefused(String),
}
