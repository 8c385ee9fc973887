//! `dsh worktree`: lists and finishes the worktrees of tasks.

use std::path::PathBuf;

use anyhow::bail;
use async_trait::async_trait;
use serde::Serialize;

use super::{Command, Invocation};
use crate::seams::launch::{Exit, Notices};
use crate::seams::task_worktrees::{Finish, FinishChoice, Finished, ListedWorktree, TaskWorktrees};
use crate::support::table::table;
use crate::support::task;
use crate::support::text::visible;

/// List the worktrees of this repository's tasks, and merge, keep or discard their work
#[derive(clap::Args)]
pub struct WorktreeCommand {
    #[command(subcommand)]
    verb: WorktreeVerb,
}

#[derive(clap::Subcommand)]
enum WorktreeVerb {
    /// List them
    List,
    /// Commit what is left in one, merge it into the branch that it started from, and remove it
    Merge {
        #[command(flatten)]
        commit: CommitOptions,
        /// In a folder with no repository: where both changed a file, use the task's version
        #[arg(long)]
        overwrite: bool,
    },
    /// Commit what is left in one and remove it, but keep its branch
    Keep(CommitOptions),
    /// Remove one and its branch, with all of their work
    Discard { name: String },
}

#[derive(clap::Args)]
struct CommitOptions {
    name: String,
    /// The message for that commit
    #[arg(short, long)]
    message: Option<String>,
    /// Commit without hooks, and without a signature
    #[arg(long)]
    no_verify: bool,
}

/// A worktree as `--json` prints it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    branch: Option<String>,
    base: Option<String>,
    folder: PathBuf,
    holds_work: bool,
    in_use: bool,
}

#[async_trait]
impl Command for WorktreeCommand {
    const WORD: &str = "worktree";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let (options, choice) = match self.verb {
            WorktreeVerb::List => return list(with).await,
            WorktreeVerb::Merge { commit, overwrite: false } => (commit, FinishChoice::Merge),
            WorktreeVerb::Merge { commit, overwrite: true } => (commit, FinishChoice::Overwrite),
            WorktreeVerb::Keep(commit) => (commit, FinishChoice::KeepBranch),
            WorktreeVerb::Discard { name } => {
                (CommitOptions { name, message: None, no_verify: false }, FinishChoice::Discard)
            }
        };
        finish(with, options, choice).await
    }
}

async fn finish(
    with: &Invocation,
    CommitOptions { name, message, no_verify }: CommitOptions,
    choice: FinishChoice,
) -> anyhow::Result<Exit> {
    let worktrees = with.need::<dyn TaskWorktrees>()?;
    let agent = worktrees.visit(&name).await?;
    let finish = Finish { choice, message, skips_checks: no_verify };
    let (done, outcome) = tokio::sync::oneshot::channel();
    let finishing = task::spawn(async move {
        let finished = worktrees.finish(&agent, &finish).await;
        agent.close().await;
        drop(done.send(finished));
    });
    // A signal drops this command, and the merge must then still come to its end.
    with.ctx.defer(async move { drop(finishing.await) });
    match outcome.await?? {
        Finished::Done(news) => with.print(format!("{}\n", visible(&news))).await?,
        Finished::Conflict(files) => bail!(
            "nothing is merged, since these files conflict: {}\nTo have the agent resolve them, \
            open `dsh --worktree={name}` and type /finish",
            files.join(", ")
        ),
        Finished::CommitRefused(complaint) => bail!(
            "git refused to commit the work; `--no-verify` commits it without hooks or a \
            signature\n{complaint}"
        ),
    }
    Ok(Exit::Success)
}

async fn list(with: &Invocation) -> anyhow::Result<Exit> {
    let row = |ListedWorktree { worktree, holds_work, is_in_use }| Row {
        name: worktree.name,
        base: worktree.branch.as_ref().and_then(|branch| branch.base.clone()),
        branch: worktree.branch.map(|branch| branch.name),
        folder: worktree.paths.cwd,
        holds_work,
        in_use: is_in_use,
    };
    let rows: Vec<_> =
        with.need::<dyn TaskWorktrees>()?.list().await?.into_iter().map(row).collect();
    if with.launch.flags.json {
        with.print(serde_json::to_string(&rows)? + "\n").await?;
        return Ok(Exit::Success);
    }
    if rows.is_empty() {
        with.need::<Notices>()?.post("no task has a worktree here; `dsh --worktree` starts one");
    }
    let cells = |row: Row| {
        let state = match (row.in_use, row.holds_work) {
            (true, _) => "in use",
            (false, true) => "holds work",
            (false, false) => "untouched",
        };
        let branch = row.branch.unwrap_or_else(|| "-".to_owned());
        [row.name, branch, state.to_owned(), with.launch.abbreviate(&row.folder)]
    };
    with.print(table(["NAME", "BRANCH", "STATE", "FOLDER"], rows.into_iter().map(cells))).await?;
    Ok(Exit::Success)
}
