//! Refs that moved while a long command ran. The user, or another task, may have moved them, so by
//! default a rewind takes nothing from them.

use std::path::{Path, PathBuf};

use super::git_folder::GitFolder;
use super::plan::Planner;
use super::tree::below;
use super::verdict::{LossKind, RefLoss, Side, Verdict};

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
            self.careful.remove(&loss.folder.join("logs").join(&loss.name));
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
        // To undo a rewrite is what a rewind is for, but the other branches of a repository that
        // this folder only shares are those that the user works on.
        let is_anothers = |git: GitFolder| {
            let (_, own_branch) = git.head();
            git.own != git.common && own_branch.as_ref() != Some(&loss.name)
        };
        Ok(loss.kind != LossKind::Rewrite
            || GitFolder::holding(&self.job.folder).is_some_and(is_anothers))
    }

    /// An index that went back while its branch stayed would undo commits at the next commit.
    fn spare_checkouts_of(&mut self, branch: &str, repository: &Path) -> anyhow::Result<()> {
        let is_of_checkout = |path: &&PathBuf| {
            below(path, repository).is_some() && (path.ends_with("HEAD") || path.ends_with("index"))
        };
        let files = self.careful.keys().filter(is_of_checkout);
        let folders: Vec<_> = files.filter_map(|path| path.parent().map(Path::to_owned)).collect();
        for folder in folders {
            let head = self.read(&folder.join("HEAD"), Side::Present)?;
            if head.trim_end().strip_prefix("ref: ") == Some(branch) {
                for name in ["HEAD", "index", "logs/HEAD"] {
                    self.careful.remove(&folder.join(name));
                }
            }
        }
        Ok(())
    }
}
