//! Merges a task's branch. The merge is worked out in the worktree, so the original only ever moves
//! forward to a finished commit, or stays as it is.

use anyhow::{Context as _, bail, ensure};

use super::branch::Branch;
use crate::seams::task_worktrees::Finished;
use crate::support::{file, task};

/// In `$DSH_HOME`. Two merges at once could each move the original, and one would be lost.
const LOCK_FOLDER: &str = "worktrees/.merging";
const ANY_MARKER: &str = "-G^(<{7}|>{7}) ";

pub struct Target {
    /// `None` is the original's detached HEAD.
    branch: Option<String>,
    pub commit: String,
    is_checked_out: bool,
}

impl Target {
    pub fn name(&self) -> &str {
        self.branch.as_deref().unwrap_or("the detached HEAD")
    }

    pub fn is_detached(&self) -> bool {
        self.branch.is_none()
    }

    /// What to give `git merge`, which also writes it after a conflict's last marker.
    fn revision(&self) -> String {
        self.branch.as_ref().map_or(self.commit.clone(), |name| format!("heads/{name}"))
    }
}

impl Branch<'_> {
    /// The branch that the task started from or, if that has gone, what the original has now.
    pub async fn target(&self) -> anyhow::Result<Target> {
        let current = self.original.branch().await?;
        if let Some(base) = &self.facts.base
            && let Some(commit) = self.original.commit_of(&format!("refs/heads/{base}")).await?
        {
            let branch = Some(base.clone());
            return Ok(Target { is_checked_out: branch == current, branch, commit });
        }
        let commit = self.original.commit_of("HEAD").await?;
        let commit = commit.context("the original has no commit checked out to merge into")?;
        Ok(Target { branch: current, commit, is_checked_out: true })
    }

    /// All of the work must have been committed on `branch`.
    pub async fn merge(&self, branch: &str) -> anyhow::Result<Finished> {
        let folder = self.home.join(LOCK_FOLDER);
        let _one_at_a_time = task::spawn_blocking(move || file::lock(&folder)).await??;
        let git = &self.worktree;
        let target = self.target().await?;
        let name = target.name();
        let head = git.run(&["rev-parse", "HEAD"]).await?;
        if git.is_ancestor(&head, &target.commit).await? {
            return Ok(Finished::Done(format!("{name} already has all that is on {branch}.")));
        }
        self.ensure_fit(&target).await?;
        let range = format!("{}..{head}", target.commit);
        let is_straight = git.is_ancestor(&target.commit, &head).await?
            && git.run(&["rev-list", "-1", "--merges", &range]).await?.is_empty();
        let mut merged = head.clone();
        if !is_straight {
            let conflicts = self.begin_merge(&target.commit).await?;
            let tree = git.ask(&["write-tree"]).await;
            if git.commit_of("MERGE_HEAD").await?.is_some() {
                git.run(&["merge", "--abort"]).await?;
            }
            git.accept_changes().await?;
            if !conflicts.is_empty() {
                return Ok(Finished::Conflict(conflicts));
            }
            let tree = tree?.context("git could not store the merged files")?;
            let message = format!("Merge branch '{branch}'");
            let commit = ["commit-tree", &tree, "-p", &target.commit, "-p", &head, "-m", &message];
            merged = git.run(&git.with_author(&commit).await?).await?;
        }
        self.advance(&target, &merged)
            .await
            .with_context(|| format!("nothing is merged, and the work is committed on {branch}"))?;
        Ok(Finished::Done(format!("Merged {branch} into {name}.")))
    }

    /// What is merely checked out, in place of the task's base, may be no home for its work.
    async fn ensure_fit(&self, target: &Target) -> anyhow::Result<()> {
        if target.branch.is_some() && target.branch == self.facts.base {
            return Ok(());
        }
        let git = &self.original;
        let way_on =
            "check out a branch that has it, or keep the task's branch and merge it yourself";
        for state in ["rebase-merge", "rebase-apply"] {
            let folder = git.run(&["rev-parse", "--git-path", state]).await?;
            let is_rebasing = git.holds(&["-C", &folder, "rev-parse"]).await?;
            ensure!(!is_rebasing, "the original is in the middle of a rebase; end that first");
        }
        // A branch that was taken up again began at a commit of its own.
        let has_start =
            !self.facts.is_new || git.is_ancestor(&self.facts.start, &target.commit).await?;
        let name = target.name();
        ensure!(has_start, "{name} lacks the commit that the task started from; {way_on}");
        Ok(())
    }

    /// Git checks that no uncommitted or ignored file is in the way before it changes any.
    async fn advance(&self, target: &Target, commit: &str) -> anyhow::Result<()> {
        let git = &self.original;
        if let Some(branch) = target.branch.as_ref().filter(|_| !target.is_checked_out) {
            let onto = format!("{commit}:refs/heads/{branch}");
            return git
                .run(&["fetch", "-q", "--no-recurse-submodules", ".", &onto])
                .await
                .map(drop);
        }
        let merge = ["merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-verify-signatures"];
        let printed =
            git.attempt(&[&merge[..], &["--no-squash", "--commit", commit]].concat()).await?;
        git.accept_changes().await?;
        ensure!(printed.succeeded, "in {}, git says: {}", git.folder(), printed.complaint());
        Ok(())
    }

    /// Starts to merge `revision` into the worktree, and returns the files that conflict.
    async fn begin_merge(&self, revision: &str) -> anyhow::Result<Vec<String>> {
        let git = &self.worktree;
        let merge = ["merge", "-q", "--no-commit", "--no-ff", "--no-verify-signatures", revision];
        let printed = git.attempt(&git.with_author(&merge).await?).await?;
        let conflicts = git.status(&[]).await?.into_iter().filter(|file| file.is_unmerged());
        let conflicts: Vec<_> = conflicts.map(|file| file.path).collect();
        if !printed.succeeded && conflicts.is_empty() {
            bail!("git cannot merge: {}", printed.complaint());
        }
        Ok(conflicts)
    }

    /// The conflicts that are left of a merge in the worktree. A text file whose markers are gone
    /// counts as resolved, whether or not it was staged.
    pub async fn unresolved(&self) -> anyhow::Result<Vec<String>> {
        let git = &self.worktree;
        // Git keeps no note of a stash that conflicted, but words its marker in one way.
        let mut files = self.differing("-G^<{7} Updated upstream$", "HEAD").await?;
        for theirs in ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"] {
            if git.commit_of(theirs).await?.is_some() {
                files = self.differing(ANY_MARKER, "HEAD").await?;
                // Markers that one side had already are part of the file, as in a test's data.
                let against_theirs = self.differing(ANY_MARKER, theirs).await?;
                files.retain(|file| against_theirs.contains(file));
            }
        }
        for file in git.status(&[]).await? {
            if !file.is_unmerged() || files.contains(&file.path) {
                continue;
            }
            let path = format!(":(literal){}", file.path);
            let had_markers = ["UU", "AA"].contains(&file.code.as_str())
                && git.holds(&["grep", "-q", "-I", "-e", "", "--", &path]).await?
                && !git.holds(&["grep", "-q", "-E", "^(<{7}|>{7}) ", "--", &path]).await?;
            if !had_markers {
                files.push(file.path);
            }
        }
        Ok(files)
    }

    /// The files in which a line that `search` finds differs from the commit.
    async fn differing(&self, search: &str, commit: &str) -> anyhow::Result<Vec<String>> {
        self.worktree
            .names(&["diff", "--name-only", "-z", "--no-renames", search, commit, "--"])
            .await
    }

    pub async fn hand_over(&self, files: &[String]) -> anyhow::Result<String> {
        let target = self.target().await?;
        let mut files = files.to_vec();
        if self.unresolved().await?.is_empty() {
            files = self.begin_merge(&target.revision()).await?;
            self.worktree.accept_changes().await?;
        }
        Ok(format!(
            "{} is being merged into this worktree, and these files of the repository conflict: \
            {}. Resolve each so that both sides' changes work, check the result, and `git add` it.",
            target.name(),
            files.join(", ")
        ))
    }
}
