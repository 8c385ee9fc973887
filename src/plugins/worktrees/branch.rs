//! Finishes a task that has a branch: commits what is left, and then merges, keeps or discards.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;

use super::git::{FileStatus, Git};
use super::lease::Lease;
use super::{WorktreesPlugin, submodules};
use crate::core::agent::{Agent, AgentOptions};
use crate::seams::sandbox::ModeSet;
use crate::seams::task_worktrees::{Finish, FinishChoice, Finished, Work};
use crate::seams::worktrees::{TaskBranch, TaskEnding, TaskWorktree};

pub struct Branch<'a> {
    pub facts: &'a TaskBranch,
    pub worktree: Git,
    pub original: Git,
    /// `$DSH_HOME`
    pub home: PathBuf,
}

impl WorktreesPlugin {
    pub(super) fn branch_of<'a>(
        &self,
        agent: &Arc<Agent>,
        worktree: &TaskWorktree,
        facts: &'a TaskBranch,
    ) -> anyhow::Result<Branch<'a>> {
        // An agent that only visits has no mode of its own.
        let is_visitor = agent.session().latest::<ModeSet>().is_none();
        let options =
            if is_visitor { self.launch.flags.agent.clone() } else { AgentOptions::default() };
        let within = self.confinement(agent, &options);
        Ok(Branch {
            facts,
            worktree: Git::at(agent, &within, &worktree.paths.top)?,
            original: Git::at(agent, &within, &worktree.paths.original)?,
            home: self.launch.home.clone(),
        })
    }
}

impl Branch<'_> {
    pub async fn work(&self) -> anyhow::Result<Work> {
        let target = self.target().await?;
        let range = format!("{}..HEAD", target.commit);
        let mut work = Work {
            branch: Some(self.worktree.branch().await?.unwrap_or_else(|| self.facts.name.clone())),
            target: target.name().to_owned(),
            commits: self.worktree.run(&["rev-list", "--count", &range]).await?.parse()?,
            ..Work::default()
        };
        for FileStatus { code, path } in self.worktree.status(&["--ignored=matching"]).await? {
            if code == "!!" {
                work.ignored.push(path);
            } else {
                work.files.push(path);
            }
        }
        Ok(work)
    }

    pub async fn finish(&self, finish: &Finish, lease: &Lease) -> anyhow::Result<Finished> {
        let own = &self.facts.name;
        if finish.choice == FinishChoice::Discard {
            let tip = self.worktree.commit_of(&format!("refs/heads/{own}")).await?;
            let with_commits = tip.filter(|tip| !self.facts.is_new || *tip != self.facts.start);
            let mut news = format!("Discarded {own}.");
            if let Some(tip) = with_commits {
                news += &format!(" `git branch {own} {tip:.10}` brings its commits back.");
            }
            let on_no_branch = ["rev-list", "-1", "HEAD", "--not", "--branches", "--remotes"];
            if let Some(head) = self.worktree.ask(&on_no_branch).await?.filter(|it| !it.is_empty())
            {
                news += &format!(
                    " `git branch {own}-detached {head:.10}` brings back those that were on no branch."
                );
            }
            lease.end_with(TaskEnding::WithBranch);
            return Ok(Finished::Done(news));
        }
        // The agent may have moved to a branch of its own choosing, and its work is then there.
        let current = self.worktree.branch().await?.with_context(|| {
            format!(
                "the worktree is on no branch, as during a rebase; end that, or run `git switch -C \
                {own}` there, and finish again"
            )
        })?;
        let unresolved = self.unresolved().await?;
        if !unresolved.is_empty() {
            return Ok(Finished::Conflict(unresolved));
        }
        let message = match finish.message.as_deref().map(str::trim) {
            Some(message) if !message.is_empty() => message.to_owned(),
            _ => lease.worktree.name.replace('-', " "),
        };
        let committed = self.commit_everywhere(&message, finish.skips_checks).await;
        self.worktree.inspect_changes().await?;
        if let Some(complaint) = committed? {
            return Ok(Finished::CommitRefused(complaint));
        }
        submodules::save_commits(&self.worktree, &self.original, own).await?;

        let finished = if finish.choice == FinishChoice::KeepBranch {
            Finished::Done(format!("The work is on the branch {current}."))
        } else {
            self.merge(&current).await?
        };
        if matches!(finished, Finished::Done(_)) {
            // What was merged into a detached HEAD is on no other branch.
            let has_no_home =
                finish.choice == FinishChoice::KeepBranch || self.target().await?.is_detached();
            let is_kept = has_no_home && current == *own;
            let is_spare = self.worktree.is_ancestor(&format!("refs/heads/{own}"), "HEAD").await?;
            let stays = is_kept || !is_spare;
            lease.end_with(if stays { TaskEnding::KeepingBranch } else { TaskEnding::WithBranch });
        }
        Ok(finished)
    }

    /// Returns why a commit was refused, if one was.
    async fn commit_everywhere(
        &self,
        message: &str,
        skips_checks: bool,
    ) -> anyhow::Result<Option<String>> {
        let mut repositories = submodules::checked_out_in(&self.worktree).await?;
        repositories.push(self.worktree.clone());
        for git in repositories {
            if let Some(complaint) = commit(&git, message, skips_checks).await? {
                return Ok(Some(complaint));
            }
        }
        Ok(None)
    }
}

/// Returns why it was refused, if it was.
async fn commit(git: &Git, message: &str, skips_checks: bool) -> anyhow::Result<Option<String>> {
    git.run(&["add", "--all"]).await?;
    let mut arguments = if git.commit_of("MERGE_HEAD").await?.is_some() {
        vec!["commit", "-q", "--no-edit", "--cleanup=strip"]
    } else if git.holds(&["diff", "--cached", "--quiet", "--ignore-submodules=none"]).await? {
        return Ok(None);
    } else {
        vec!["commit", "-q", "-m", message]
    };
    let printed = if skips_checks {
        arguments.push("--no-gpg-sign");
        git.attempt(&git.with_author(&arguments).await?).await?
    } else {
        git.with_hooks(&git.with_author(&arguments).await?).await?
    };
    Ok((!printed.succeeded).then(|| printed.complaint()))
}
