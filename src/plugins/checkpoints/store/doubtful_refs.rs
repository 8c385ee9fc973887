//! Refs that moved while a long command ran. The user, or another task, may have moved them, so by
//! default a rewind takes nothing from them.

use std::path::{Path, PathBuf};

use super::compare::Change;
use super::git_folder::GitFolder;
use super::plan::Planner;
use super::tree::{Node, below};
use super::verdict::{LossKind, RefLoss, STASH, Side, Verdict, logged_id};

impl Planner<'_> {
    /// Takes those refs out of `self.careful`. Returns whether there were any.
    pub fn spare_doubtful_refs(
        &mut self,
        repository: &Path,
        verdict: &Verdict,
    ) -> anyhow::Result<bool> {
        let mut has_spared = false;
        for loss in &verdict.losses {
            if !self.is_to_be_spared(loss)? {
                continue;
            }
            has_spared = true;
            self.careful.remove(&loss.folder.join(&loss.name));
            let log = loss.folder.join("logs").join(&loss.name);
            if loss.name == STASH {
                self.join_stashes(log)?;
                continue;
            }
            self.careful.remove(&log);
            if loss.kind != LossKind::Name {
                self.spare_checkouts_of(&loss.name, repository)?;
            }
        }
        Ok(has_spared)
    }

    fn is_to_be_spared(&mut self, loss: &RefLoss) -> anyhow::Result<bool> {
        let file = loss.folder.join(&loss.name);
        // One that has been packed since has no file of its own, so it cannot be left out alone.
        if !self.doubtful_in_git.contains(&file) || self.read(&file, Side::Present)?.is_empty() {
            return Ok(false);
        }
        // Git cannot have both `feat` and `feat/x`, and the one that was lost comes first.
        let is_in_the_way_of = |(path, change): (&PathBuf, &Change)| {
            let is_nested = *path != file && (file.starts_with(path) || path.starts_with(&file));
            is_nested && change.new.has_content()
        };
        if self.careful.iter().any(is_in_the_way_of) {
            return Ok(false);
        }
        // To undo a rewrite is what a rewind is for, but the other branches of a repository that
        // this folder only shares are those that the user works on.
        let is_anothers = |git: GitFolder| {
            let (_, own_branch) = git.head();
            git.own != git.common && own_branch.as_ref() != Some(&loss.name)
        };
        Ok(loss.kind != LossKind::Rewrite
            || GitFolder::holding(&self.job.folder).is_some_and(is_anothers))
    }

    /// The stashes are the lines of a log, so those that were lost go below those that are there.
    fn join_stashes(&mut self, log: PathBuf) -> anyhow::Result<()> {
        let present = self.read(&log, Side::Present)?;
        let planned = self.read(&log, Side::Planned)?;
        let is_there = |line: &str| present.lines().any(|it| logged_id(it) == logged_id(line));
        let lost: String = planned.split_inclusive('\n').filter(|line| !is_there(line)).collect();
        if let Some(Change { old, .. }) = self.careful.remove(&log).filter(|_| !lost.is_empty()) {
            let joined = chained(&(lost + &present));
            let digest = self.job.store.put(joined.as_bytes())?;
            let new = Node { size: joined.len() as u64, digest, ..old };
            self.careful.insert(log, Change { old, new });
        }
        Ok(())
    }

    /// An index that went back while its branch stayed would undo commits at the next commit.
    fn spare_checkouts_of(&mut self, branch: &str, repository: &Path) -> anyhow::Result<()> {
        let is_of_checkout = |path: &&PathBuf| {
            below(path, repository).is_some() && (path.ends_with("HEAD") || path.ends_with("index"))
        };
        let files = self.careful.keys().filter(is_of_checkout);
        let folders: Vec<_> = files.filter_map(|path| path.parent().map(Path::to_owned)).collect();
        for folder in folders {
            for side in [Side::Present, Side::Planned] {
                let head = self.read(&folder.join("HEAD"), side)?;
                if head.trim_end().strip_prefix("ref: ") == Some(branch) {
                    self.careful
                        .retain(|path, _| !path.strip_prefix(&folder).is_ok_and(is_checkout_state));
                }
            }
        }
        Ok(())
    }
}

/// Git finds `stash@{1}` as where the newest line moved from, so each must start where the last ended.
fn chained(log: &str) -> String {
    let mut whole = String::new();
    let mut previous = None;
    for line in log.split_inclusive('\n') {
        match previous.zip(line.split_once(' ')) {
            Some((from, (_, rest))) => whole += &format!("{from} {rest}"),
            None => whole += line,
        }
        previous = logged_id(line);
    }
    whole
}

/// For a path in a git folder: HEAD, the index, and what tells of a merge or the like in progress.
fn is_checkout_state(path: &Path) -> bool {
    let first = path.iter().next().unwrap_or_default().to_string_lossy();
    path == "logs/HEAD"
        || ["index", "AUTO_MERGE", "sequencer"].contains(&&*first)
        || first.ends_with("HEAD")
        || first.starts_with("MERGE_")
        || first.starts_with("rebase-")
}
