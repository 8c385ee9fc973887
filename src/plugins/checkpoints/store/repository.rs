//! Decides which changes to each `.git` a plan makes, unless the user says otherwise.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::compare::Change;
use super::listing::spell;
use super::plan::Planner;
use super::tree::below;
use super::verdict::Verdict;
use crate::seams::checkpoints::{Kept, RepositoryChange};

/// The names at the top of a git folder that matter here. A submodule's folder has them again.
const PARTS: [&str; 10] = [
    "HEAD",
    "index",
    "packed-refs",
    "refs",
    "logs",
    "objects",
    "lfs",
    "reftable",
    "config",
    "hooks",
];
const MOST_EFFECTS: usize = 6;

/// The git folder that `path` lies in. A `.git` that is a file only points to one, and is not it.
pub fn repository_of(
    path: &Path,
    change: Change,
    git_roots: &BTreeSet<PathBuf>,
) -> Option<PathBuf> {
    if let Some(root) = git_roots.iter().find(|root| below(path, root).is_some()) {
        return Some(root.clone());
    }
    let outermost = path.ancestors().filter(|above| above.ends_with(".git")).last()?;
    let is_pointer = outermost == path && !change.old.is_folder() && !change.new.is_folder();
    (!is_pointer).then(|| outermost.to_owned())
}

/// Splits a path into the git folder or submodule's folder that it belongs to, and the rest.
pub fn split<'a>(path: &'a Path, repository: &Path) -> Option<(&'a Path, &'a Path)> {
    let is_part = |above: &&Path| PARTS.iter().any(|part| above.ends_with(part));
    let inside = path.ancestors().take_while(|above| *above != repository);
    let folder = inside.filter(is_part).last()?.parent()?;
    Some((folder, path.strip_prefix(folder).ok()?))
}

/// What is to be done to the repositories, in the careful outcome and in the thorough one.
pub struct Decisions {
    pub careful: Vec<RepositoryChange>,
    pub thorough: Vec<RepositoryChange>,
}

impl Planner<'_> {
    /// Takes out of both outcomes what is not to be done to a repository.
    pub fn decide_repositories(&mut self) -> anyhow::Result<Decisions> {
        for repository in self.changed_repositories() {
            self.spare_later_work(&repository);
        }
        let (careful, _) = self.decide(|verdict| verdict.recovers || !verdict.drops_commits)?;

        // The user's own work in git is in the way of this outcome, so by default it goes further
        // than the careful one only to bring back what is lost, and at the cost of nothing.
        let careful_changes =
            std::mem::replace(&mut self.careful, std::mem::take(&mut self.thorough));
        let (mut thorough, included) = self
            .decide(|verdict| verdict.recovers && !verdict.drops_commits && !verdict.drops_stash)?;
        self.thorough = std::mem::replace(&mut self.careful, careful_changes);
        for (path, change) in &self.careful {
            if repository_of(path, *change, &self.git_roots)
                .is_some_and(|it| !included.contains(&it))
            {
                self.thorough.insert(path.clone(), *change);
            }
        }
        for row in careful.iter().filter(|row| row.is_included) {
            if !included.iter().any(|repository| spell(repository) == row.path) {
                thorough.retain(|other| other.path != row.path);
                thorough.push(row.clone());
            }
        }
        Ok(Decisions { careful, thorough })
    }

    /// Sentences on the refs that stay because they have been moved since, with where each was.
    pub fn describe_git_clashes(&self) -> anyhow::Result<Vec<String>> {
        let mut sentences = Vec::new();
        for (path, _) in self.kept.iter().filter(|(_, why)| **why == Kept::Clash) {
            if let Some(change) = self.thorough.get(path).filter(|change| change.new.has_content())
                && let Some(repository) = repository_of(path, *change, &self.git_roots)
                && let Some((_, name)) = split(path, &repository)
                && (name.starts_with("refs/heads") || name == "refs/stash")
            {
                let id = self.job.store.get(change.new.digest)?;
                sentences.push(format!(
                    "{} in {} has moved since, so it stays unless you go back exactly, with git's \
                    history. It was at {:.12}.",
                    spell(name),
                    spell(&repository),
                    String::from_utf8_lossy(&id)
                ));
            }
        }
        sentences.truncate(MOST_EFFECTS);
        Ok(sentences)
    }

    fn changed_repositories(&mut self) -> BTreeSet<PathBuf> {
        self.careful.retain(|_, change| change.old != change.new);
        let changes = self.careful.iter();
        changes.filter_map(|(path, change)| repository_of(path, *change, &self.git_roots)).collect()
    }

    /// Decides for the changes in `self.careful`. Also returns the repositories that are included.
    fn decide(
        &mut self,
        by_default: fn(&Verdict) -> bool,
    ) -> anyhow::Result<(Vec<RepositoryChange>, BTreeSet<PathBuf>)> {
        let mut told = Vec::new();
        let mut included = BTreeSet::new();
        for repository in self.changed_repositories() {
            let verdict = self.judge(&repository)?;
            let is_included = self.goal.history.unwrap_or(by_default(&verdict));
            let is_by_default = is_included && self.goal.history.is_none();
            if is_by_default && self.spare_doubtful_refs(&repository, &verdict)? {
                let done = self.judge(&repository)?.effects;
                let mut spared = verdict.effects;
                spared.retain(|effect| !done.contains(effect));
                told.extend(row(&repository, done, true));
                told.extend(row(&repository, spared, false));
            } else {
                told.extend(row(&repository, verdict.effects, is_included));
            }
            if is_included {
                included.insert(repository);
            }
        }
        let goes = |repository: &&PathBuf| {
            self.careful.get(*repository).is_some_and(|change| change.new.is_missing())
        };
        let removed: BTreeSet<_> = included.iter().filter(goes).collect();
        self.careful.retain(|path, change| match repository_of(path, *change, &self.git_roots) {
            None => true,
            Some(repository) if removed.contains(&repository) => true,
            Some(repository) => {
                included.contains(&repository) && !must_stay(path, *change, &repository)
            }
        });
        Ok((told, included))
    }

    /// Where the user has committed or switched since, HEAD and the index stay with what they did.
    fn spare_later_work(&mut self, repository: &Path) {
        let is_ref = |path: &Path| {
            split(path, repository).is_some_and(|(_, rest)| {
                rest == "HEAD" || rest == "packed-refs" || rest.starts_with("refs/heads")
            })
        };
        let inside = |path: &&PathBuf| below(path, repository).is_some();
        let clashing = self.kept.iter().filter(|(_, why)| **why != Kept::Skipped);
        let has_clash = clashing.map(|(path, _)| path).filter(inside).any(|path| is_ref(path));
        let moves_a_ref = self.careful.keys().filter(inside).any(|path| is_ref(path));
        let is_own = repository == ".git" || repository.is_absolute();
        let has_head_moved = is_own && self.has_head_moved;
        let was_moved_by_others = has_clash || (has_head_moved && !moves_a_ref);
        if !was_moved_by_others {
            // An index that stayed behind as HEAD went back would undo commits at the next commit.
            let index = repository.join("index");
            if has_head_moved
                && self.kept.get(&index) == Some(&Kept::Clash)
                && let Some(change) = self.thorough.get(&index)
            {
                self.careful.insert(index, *change);
            }
            return;
        }
        let would_go = self.careful.get(repository).is_some_and(|change| change.new.is_missing());
        self.careful.retain(|path, _| {
            if below(path, repository).is_none() {
                return true;
            }
            let rest = split(path, repository).map(|(_, rest)| rest);
            !would_go && !rest.is_some_and(|rest| rest == "HEAD" || rest == "index")
        });
    }
}

/// `None` if there is nothing to tell.
fn row(repository: &Path, mut effects: Vec<String>, is_included: bool) -> Option<RepositoryChange> {
    if effects.len() > MOST_EFFECTS {
        let more = effects.split_off(MOST_EFFECTS - 1).len();
        effects.push(format!("{more} more"));
    }
    (!effects.is_empty()).then(|| RepositoryChange {
        path: spell(repository),
        effects,
        is_included,
    })
}

/// An object may be needed by what the user did since, and a remote's refs say what is true there.
/// So these only ever come back.
fn must_stay(path: &Path, change: Change, repository: &Path) -> bool {
    let Some((_, rest)) = split(path, repository) else { return false };
    let is_object = rest.starts_with("objects") || rest.starts_with("lfs");
    let is_remote = rest.starts_with("refs/remotes") || rest.starts_with("logs/refs/remotes");
    (is_object && change.new.is_missing()) || (is_remote && !change.old.is_missing())
}
