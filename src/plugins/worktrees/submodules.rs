//! A worktree's submodules. Each is a clone of the original's, so neither way needs the network.

use anyhow::ensure;

use super::git::Git;
use crate::seams::worktrees::WorktreePaths;

const SAVING: &str = "refs/dsh/saving";

struct Submodule {
    git: Git,
    /// The one that its parent records.
    commit: String,
}

async fn listed_in(parent: &Git) -> anyhow::Result<Vec<Submodule>> {
    let read = |entry: &String| {
        let (facts, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        let commit = facts.split(' ').next()?.to_owned();
        Some(Submodule { git: parent.in_submodule(path), commit })
    };
    Ok(parent.names(&["ls-files", "-z", "--stage"]).await?.iter().filter_map(read).collect())
}

/// In the empty folder of a submodule that is not checked out, git finds the repository above.
async fn is_checked_out(git: &Git, folder: &str) -> anyhow::Result<bool> {
    let prefix = git.ask(&["-C", folder, "rev-parse", "--show-prefix"]).await?;
    Ok(prefix.is_some_and(|prefix| prefix.is_empty()))
}

/// Checks out those that the original has checked out. Returns what went wrong with each other.
pub async fn check_out(top: &Git, paths: &WorktreePaths) -> anyhow::Result<Vec<String>> {
    let mut problems = Vec::new();
    let mut waiting = listed_in(top).await?;
    while let Some(submodule) = waiting.pop() {
        let source = paths.outward(&submodule.git.folder());
        if !is_checked_out(top, &source).await? {
            continue;
        }
        match clone(top, &source, &submodule).await {
            Ok(()) => waiting.extend(listed_in(&submodule.git).await?),
            Err(error) => problems.push(format!(
                "the submodule {} is not checked out in the worktree; run `git submodule update \
                --init` there ({error:#})",
                submodule.git.below.display()
            )),
        }
    }
    Ok(problems)
}

async fn clone(top: &Git, source: &str, submodule: &Submodule) -> anyhow::Result<()> {
    let Submodule { git, commit } = submodule;
    let folder = git.folder();
    top.run(&["clone", "-q", "--shared", "--no-checkout", "--template=", source, &folder]).await?;
    if let Some(url) = top.ask(&["-C", source, "config", "remote.origin.url"]).await? {
        git.run(&["config", "--", "remote.origin.url", &url]).await?;
    }
    git.run(&["checkout", "-q", "--detach", commit]).await.map(drop)
}

/// Those that are checked out, each before the one that holds it.
pub async fn checked_out_in(top: &Git) -> anyhow::Result<Vec<Git>> {
    let mut found = Vec::new();
    let mut waiting = listed_in(top).await?;
    while let Some(Submodule { git, .. }) = waiting.pop() {
        if is_checked_out(top, &git.folder()).await? {
            waiting.extend(listed_in(&git).await?);
            found.push(git);
        }
    }
    found.reverse();
    Ok(found)
}

/// Commits that were made in a submodule would go with the worktree, so the original's own clone
/// of it gets them, on branches whose names start with `branch`.
pub async fn save_commits(worktree: &Git, original: &Git, branch: &str) -> anyhow::Result<()> {
    for own in checked_out_in(worktree).await? {
        let path = own.below.to_string_lossy();
        let theirs = original.in_submodule(&path);
        let tips = tips_of(&own).await?;
        if !is_checked_out(original, &theirs.folder()).await? {
            let mut unpushed = vec!["rev-list", "-1"];
            unpushed.extend(tips.iter().map(String::as_str).chain(["--not", "--remotes"]));
            ensure!(
                own.run(&unpushed).await?.is_empty(),
                "{path} is a repository of its own, with commits that only the worktree has; push \
                them, or remove its .git, and finish again"
            );
            continue;
        }
        for commit in tips {
            if theirs.commit_of(&commit).await?.is_none() {
                // Only a ref can be fetched, and an older stash has none.
                own.run(&["update-ref", SAVING, &commit]).await?;
                let onto = format!("{SAVING}:refs/heads/{branch}-{commit:.7}");
                let fetch =
                    ["fetch", "-q", "--no-tags", "--no-recurse-submodules", &own.folder(), &onto];
                theirs.reaching(&worktree.folder()).run(&fetch).await?;
            }
        }
    }
    Ok(())
}

/// The commits of HEAD, of each branch and of each stash.
async fn tips_of(git: &Git) -> anyhow::Result<Vec<String>> {
    let branches = git.run(&["rev-parse", "HEAD", "--branches"]).await?;
    let stashes = git.run(&["stash", "list", "--format=%H"]).await?;
    Ok(branches.lines().chain(stashes.lines()).map(str::to_owned).collect())
}
