//! Copies of a workspace in the execution world: git worktrees, where there is a repository.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::checkpoints::{Checkpoint, Move, RestoreOutcome};
use super::tools::{Guard, ToolError};
use crate::core::agent::Agent;
use crate::kernel::Service;

#[async_trait]
pub trait Worktrees: Send + Sync {
    /// A copy of `folder` in that state, or as it is now, without what git ignores or the sandbox
    /// hides from `maker`. Not cancel safe.
    async fn create(
        &self,
        maker: &Arc<Agent>,
        folder: &Path,
        state: Option<Checkpoint>,
        refs: Refs,
    ) -> anyhow::Result<Arc<dyn Worktree>>;

    /// A copy of the agent's folder that an earlier process made.
    async fn reopen(&self, agent: &Arc<Agent>, name: &str) -> anyhow::Result<Arc<dyn Worktree>>;

    /// The worktrees that tasks have of the repository which holds `folder`.
    async fn tasks(&self, folder: &Path) -> anyhow::Result<Vec<TaskWorktree>>;

    /// Makes one, unless another process just has. `hidden` is what the sandbox hides in `folder`.
    async fn create_task(
        &self,
        folder: &Path,
        naming: Naming,
        hidden: Vec<PathBuf>,
    ) -> anyhow::Result<TaskWorktree>;

    /// For one whose files have been checked out: gives it the ignored files that the project names.
    async fn furnish_task(&self, id: &str, hidden: Vec<PathBuf>) -> anyhow::Result<()>;

    async fn mark_set_up(&self, id: &str) -> anyhow::Result<()>;

    /// Whether a file in it has changed, or its HEAD has moved.
    async fn task_holds_work(&self, id: &str) -> anyhow::Result<bool>;

    /// Its files as they are now no longer count as work.
    async fn count_as_untouched(&self, id: &str) -> anyhow::Result<()>;

    /// Copies the new and changed files that git does not track to where they outlive the worktree.
    /// Returns a sentence for the user, if there are any.
    async fn set_aside_untracked(&self, id: &str) -> anyhow::Result<Option<String>>;

    /// Returns whether it has gone.
    async fn end_task(&self, id: &str, ending: TaskEnding) -> anyhow::Result<bool>;
}

impl Service for dyn Worktrees {
    const NAME: &str = "worktrees";
}

#[async_trait]
pub trait Worktree: Send + Sync {
    fn name(&self) -> &str;

    fn place(&self) -> &WorktreePaths;

    /// What has changed in it and was not yet applied. The move can be a goal in the original, even
    /// after removal.
    async fn changes(&self) -> anyhow::Result<RestoreOutcome>;

    /// All of that move, from [`Self::changes`], has been made in the original.
    async fn mark_applied(&self, change: &Move) -> anyhow::Result<()>;

    /// Close the agents that work in it first. Returns whether it has gone.
    async fn remove(&self, removal: Removal) -> bool;
}

/// Whose branches and tags a worktree has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Refs {
    /// The original's, with none of them checked out.
    Shared,
    /// One branch of its own, named as the original's was. Nothing done there reaches the original.
    Own,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Removal {
    /// Nobody asked for it, so a worktree that holds work stays.
    IfSpent,
    EvenWithWork,
}

/// A worktree that outlives its process, and that the user knows by name.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskWorktree {
    /// What [`Worktree::name`] would give.
    pub id: String,
    pub name: String,
    pub paths: WorktreePaths,
    /// A plain copy has none.
    pub branch: Option<TaskBranch>,
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TaskBranch {
    pub name: String,
    /// The branch that the original had checked out when this one was made.
    pub base: Option<String>,
    /// The commit that the worktree began at.
    pub start: String,
    /// Whether the branch was made for this worktree, and not kept from an earlier one.
    pub is_new: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Git knows of it, but it has no files yet.
    Registered,
    Filled,
    /// The set-up command has succeeded in it.
    SetUp,
}

/// Which worktree a task is to have.
#[derive(Clone, Serialize, Deserialize)]
pub enum Naming {
    /// The one of that name, or else a new one, on the branch of that name if there is one.
    Given(String),
    /// A new one on a new branch. If the name is taken, it gets a number.
    Suggested(String),
    /// The one that a session had. If that has gone, it is made again in the same place.
    Again { id: String, name: String },
}

impl Naming {
    pub fn name(&self) -> &str {
        match self {
            Self::Given(name) | Self::Suggested(name) | Self::Again { name, .. } => name,
        }
    }

    /// Whether it stands for the worktree that has this id and name.
    pub fn means(&self, id: &str, name: &str) -> bool {
        match self {
            Self::Given(wanted) => wanted == name,
            Self::Suggested(_) => false,
            Self::Again { id: wanted, .. } => wanted == id,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskEnding {
    /// Nobody asked for it. The branch goes too if it was made for the worktree.
    IfUntouched,
    KeepingBranch,
    WithBranch,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WorktreePaths {
    /// The top folder of the original's repository, and that of the copy.
    pub original: String,
    pub top: String,
    /// The copy of the folder that was asked for.
    pub cwd: PathBuf,
}

impl WorktreePaths {
    /// `text` with the original's paths made the copy's.
    pub fn inward(&self, text: &str) -> String {
        swap(text, &self.original, &self.top)
    }

    pub fn outward(&self, text: &str) -> String {
        swap(text, &self.top, &self.original)
    }

    /// For each agent that works in the copy. It comes under the rules of `project`, and is refused
    /// writes that name the original, as its history may tempt it to. The sandbox does not stop
    /// those with full access, or in a workspace under the temp folder.
    pub fn hold(&self, agent: &Agent, project: &Path) {
        agent.set_project(project);
        let place = self.clone();
        agent.ctx().on_bail(move |Guard(call): &Guard| {
            let Self { original, top, .. } = &place;
            let arguments = call.arguments.to_string().replace(top, "");
            if !call.access.writes() {
                return None;
            }
            let names_the_original = place.inward(&arguments) != arguments;
            if !names_the_original {
                return None;
            }
            let message = format!("not run: you work in {top} now; use that for {original}");
            Some(ToolError::new("OUTSIDE_WORKTREE", message))
        });
    }
}

/// Replaces a folder's path wherever it is not part of another's.
fn swap(text: &str, old: &str, new: &str) -> String {
    let continues = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let mut swapped = String::new();
    let mut done = 0;
    for (at, _) in text.match_indices(old) {
        let before = &text[..at];
        let after = &text[at + old.len()..];
        // In JSON, a path at the start of a line follows the letter of an escape.
        let escaped = before.ends_with("\\n") || before.ends_with("\\t");
        let starts_a_path = escaped || !before.ends_with(continues);
        let name_goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(continues);
        if starts_a_path && !name_goes_on {
            swapped.push_str(&text[done..at]);
            swapped.push_str(new);
            done = at + old.len();
        }
    }
    swapped + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::swap;

    #[test]
    fn only_whole_paths_are_swapped() {
        let text = r"cd /app; ls /app/src /apple /app.old /usr/app '/app'\n/app is /app.";
        let swapped = r"cd /x; ls /x/src /apple /app.old /usr/app '/x'\n/x is /x.";
        assert_eq!(swap(text, "/app", "/x"), swapped);
    }
}
