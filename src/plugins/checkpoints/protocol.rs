//! What `dsh` asks of the worker that keeps the checkpoints, and what it answers. Both are JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::log::SessionId;
use crate::seams::changes::{ChangeKind, Excerpt, Hunk, LineCounts};
use crate::seams::checkpoints::{Checkpoint, Goal, Kept, Move, RepositoryChange, TreeId};
use crate::seams::worktrees::{Naming, Refs, Removal, TaskEnding};

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// `$DSH_HOME` on the worker's machine. It may start with `~`.
    pub home: PathBuf,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    In(Box<Workspace>, Operation),
    /// Answered by the worktree's folder if it stays.
    RemoveWorktree {
        name: String,
        removal: Removal,
    },
    /// Answered by the worktrees that tasks have of that folder's repository.
    ListTasks(PathBuf),
    /// For the task's worktree that has this id.
    OnWorktree(String, TaskOperation),
    /// Gives the name of what is checked out in the folder.
    Branch(PathBuf),
    /// Gives the files of which something is staged, and how much, named from the folder.
    Staging(PathBuf),
    /// The same for those of these files that are uncommitted, staged or not.
    StagingOf(PathBuf, Vec<String>),
    /// Drops the sessions' checkpoints, but for those that an heir's log names too.
    Forget {
        sessions: Vec<SessionId>,
        heirs: Vec<(SessionId, TreeId)>,
    },
    /// Drops what is beyond the bounds, unless one of the `open` sessions has it.
    Collect {
        open: Vec<SessionId>,
        days: u32,
        bytes: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Workspace {
    pub folder: PathBuf,
    /// The folders that the user added to it.
    pub added: Vec<PathBuf>,
    /// What is stored stays for as long as this session does.
    pub session: SessionId,
    pub limits: Limits,
    /// The `folder` setting.
    pub custom_folder: Option<PathBuf>,
    /// Folders that are part of the project, though they look as if they could be made again.
    #[serde(skip)]
    pub not_rebuildable: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    pub max_file_bytes: u64,
    pub max_files: u64,
    pub max_bytes: u64,
    pub timeout_ms: u64,
    /// Whether folders that look as if they could be made again are covered all the same.
    pub with_rebuildable: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Operation {
    /// Reads the files, so that the next checkpoint has little left to read.
    WarmUp,
    /// Opens a span with a new checkpoint, or with one that was taken just now. Gives [`Begun`].
    Begin(Option<Checkpoint>),
    /// A file tool is about to change `path`. Gives the span's start, with that file in it.
    Save { span: i64, from: TreeId, path: PathBuf },
    /// Gives [`Ended`]. Without a span it only looks.
    End { span: Option<i64>, from: TreeId },
    /// All that the moves did, as [`Listed`].
    Summarise(Vec<Move>),
    /// Gives [`Planned`].
    Plan(Goal),
    /// Gives the hunks of one file of a [`Listed`].
    Patch { change: Move, file: ListedFile, excerpt: Excerpt },
    /// The files as they are against a commit, as [`Listed`], and the name of the base branch.
    CompareWithGit(GitBase),
    /// Gives the files of a [`Listed`] that have a changed line with the text in it.
    Search { change: Move, needle: String },
    /// Gives the move that takes back one file of a [`Listed`], or one hunk of it.
    Reversal { change: Move, file: ListedFile, hunk: Option<Hunk> },
    /// Gives whether the hunk is now in git's index.
    ToggleStaged { change: Move, file: ListedFile, hunk: Hunk },
    /// Makes a planned change, and gives the move to log for it.
    Restore(Move),
    /// The same after the worker was lost, which may have come too late to stop the change.
    RestoreAgain(Move),
    /// Gives the worktree's name and paths.
    CreateWorktree(NewWorktree),
    /// Gives the paths of the worktree of that name.
    FindWorktree(String),
    /// What the worktree of that name has that was not yet applied, as [`Listed`].
    WorktreeChanges(String),
    /// The worktree's work up to that state is in the workspace.
    WorktreeApplied(String, TreeId),
    /// Gives the task's worktree.
    CreateTask(Naming, NewWorktree),
}

/// Each is the method of [`Worktrees`](crate::seams::worktrees::Worktrees) with such a name.
#[derive(Serialize, Deserialize)]
pub enum GitBase {
    Head,
    /// Where HEAD left that branch, or else the main one.
    Branch(Option<String>),
}

#[derive(Serialize, Deserialize)]
pub enum TaskOperation {
    Furnish(NewWorktree),
    MarkSetUp,
    HoldsWork,
    CountAsUntouched,
    SetAside,
    End(TaskEnding),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NewWorktree {
    /// Without it, the files are copied as they are now.
    pub state: Option<Checkpoint>,
    pub refs: Refs,
    pub copy_ignored: Vec<String>,
    pub hidden: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Begun {
    pub checkpoint: Checkpoint,
    pub span: i64,
    /// Sentences on what the budget left out.
    pub missed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub change: Move,
    pub checkpoint: Checkpoint,
    pub missed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub change: Move,
    pub files: Vec<ListedFile>,
    pub caveats: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedFile {
    pub path: String,
    pub kind: ChangeKind,
    pub lines: Option<LineCounts>,
    /// Stands for both of its states.
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Planned {
    pub careful: Listed,
    pub thorough: Option<Listed>,
    pub kept: BTreeMap<String, Kept>,
    pub repositories: Vec<RepositoryChange>,
    pub thorough_repositories: Vec<RepositoryChange>,
    pub caveats: Vec<String>,
}
