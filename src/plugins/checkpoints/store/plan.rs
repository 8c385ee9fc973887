//! Works out what the files would be with some moves made in them. It changes none.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::compare::{Change, Changes, Lookup};
use super::coverage;
use super::disk::{self, Place};
use super::git_folder::GitFolder;
use super::git_index::stages_the_same;
use super::job::Job;
use super::listing::spell;
use super::repository::{Decisions, repository_of};
use super::tree::{Kind, Node, Snapshot};
use crate::plugins::checkpoints::protocol::Planned;
use crate::seams::checkpoints::{Checkpoint, Goal, Kept, Move};
use crate::support::words::counted;

const MOST_DOUBTS_NAMED: usize = 6;

pub struct Planner<'a> {
    pub job: &'a Job<'a>,
    pub goal: &'a Goal,
    now: &'a Snapshot,
    pub lookup: Lookup<'a>,
    /// Each change is from what is there now. This one spares what others did.
    pub careful: Changes,
    /// This one overwrites it.
    pub thorough: Changes,
    pub kept: BTreeMap<PathBuf, Kept>,
    pub git_roots: BTreeSet<PathBuf>,
    other_worktrees: BTreeSet<PathBuf>,
    left_out: BTreeMap<PathBuf, Kind>,
    /// What changed during a long command, and so may be the user's doing.
    doubtful: BTreeSet<PathBuf>,
    /// The same for the files of git.
    pub doubtful_in_git: BTreeSet<PathBuf>,
    /// Whether HEAD is no longer where it was at the point to go back to.
    pub has_head_moved: bool,
}

impl Job<'_> {
    pub fn plan(&self, goal: &Goal) -> anyhow::Result<Planned> {
        let now = self.scan()?;
        let present = self.checkpoint(&now)?;
        let head_move = goal.exactly.as_ref().and_then(|then| describe_head_move(then, &present));
        let mut planner = Planner {
            job: self,
            goal,
            now: &now,
            lookup: Lookup::new(self, &now),
            careful: Changes::new(),
            thorough: Changes::new(),
            kept: BTreeMap::new(),
            git_roots: now.git_roots.clone(),
            other_worktrees: (GitFolder::holding(&self.folder).iter())
                .flat_map(GitFolder::other_worktrees_files)
                .collect(),
            left_out: now.left_out.clone(),
            doubtful: BTreeSet::new(),
            doubtful_in_git: BTreeSet::new(),
            has_head_moved: head_move.is_some(),
        };
        let mut carried = Vec::new();
        for change in goal.moves.iter().filter(|change| change.from != change.to) {
            carried.push(planner.carry(change)?);
        }
        if let Some(state) = &goal.exactly {
            planner.aim_at(&self.load(&state.tree)?)?;
        }
        planner.leave_out_skipped()?;
        let git_clashes = planner.describe_git_clashes()?;
        let Decisions { careful: repositories, thorough: thorough_repositories } =
            planner.decide_repositories()?;
        planner.make_feasible()?;
        for changes in &carried {
            planner.spare_old_names(changes)?;
        }

        let base = Snapshot { git_roots: planner.git_roots.clone(), ..now.clone() };
        let mut careful = self.list(&base, &planner.careful)?;
        // Nobody would want only git's scratch files back.
        if careful.files.is_empty() && repositories.iter().all(|it| !it.is_included) {
            careful = self.list(&base, &Changes::new())?;
        }
        let does_more_in_git =
            thorough_repositories.iter().any(|it| it.is_included && !repositories.contains(it));
        let contested = planner.note_contested() || does_more_in_git;
        let thorough = contested.then(|| self.list(&base, &planner.thorough)).transpose()?;
        let mut caveats = Vec::from_iter(head_move);
        caveats.extend(git_clashes);
        let is_in_subfolder =
            GitFolder::holding(&self.folder).is_some_and(|git| git.top != self.folder);
        if is_in_subfolder && !repositories.is_empty() {
            caveats.push(
                "Not in the checkpoints: the repository's files outside this folder.".to_owned(),
            );
        }
        caveats.extend(planner.describe_doubts());
        caveats.extend(coverage::sentences(planner.left_out.iter()));
        let kept = planner.kept.iter().map(|(path, why)| (spell(path), *why)).collect();
        Ok(Planned { careful, thorough, kept, repositories, thorough_repositories, caveats })
    }
}

impl Planner<'_> {
    /// Returns all that the move changes, whether or not that can be done here.
    fn carry(&mut self, step: &Move) -> anyhow::Result<Changes> {
        let from = self.job.load(&step.from)?;
        let to = self.job.load(&step.to)?;
        let authorship = self.job.authorship(step, self.now)?;
        self.git_roots.extend(to.git_roots.iter().cloned());
        let changes = self.job.changes(&from, &to)?;
        let lost_unsaved = changes.values().any(|it| it.old.is_missing() && is_a_loss(it.new));
        let comes_back: HashSet<_> = changes.values().map(|change| change.new.digest).collect();
        for (path, change) in changes.clone() {
            let in_git = repository_of(&path, change, &self.git_roots).is_some();
            // A copy's repository is shared with the original, which did not ask for this.
            let is_shared = in_git && path.is_absolute() && to.folder != self.job.folder;
            let is_folder = change.old.is_folder() || change.new.is_folder();
            if is_shared
                || self.is_another_worktrees(&path, change)
                || (in_git && self.is_same_index(&path, change.old, change.new)?)
            {
                continue;
            }
            let deletes_content = !in_git
                && change.old.has_content()
                && change.new.is_missing()
                && !comes_back.contains(&change.old.digest);
            let is_last_copy = deletes_content
                && (lost_unsaved
                    || (authorship.was_moved_in(&self.job.real(&path))
                        && self.lookup.present(&path)?.digest == change.old.digest));
            let is_taken = |path: &Path| self.goal.take.contains(&spell(path));
            if change.old.is_left_out() || change.new.is_left_out() {
                self.note_unsaved(&path, change);
            } else if !is_folder && authorship.may_be_another_sessions(&path) && !is_taken(&path) {
                self.kept.entry(path).or_insert(Kept::OtherSession);
            } else if is_last_copy && !is_taken(&path) {
                self.careful.remove(&path);
                self.kept.insert(path, Kept::LastCopy);
            } else {
                let is_branch = || path.ancestors().any(|above| above.ends_with(".git/refs/heads"));
                if !is_folder && authorship.may_be_the_users(&path) {
                    if !in_git || is_branch() {
                        self.doubtful.insert(path.clone());
                    }
                    if in_git {
                        self.doubtful_in_git.insert(path.clone());
                    }
                }
                self.merge(path, change, in_git)?;
            }
        }
        self.left_out.extend(to.left_out);
        Ok(changes)
    }

    /// A renamed file whose new name is taken keeps its old one, or it would have neither.
    fn spare_old_names(&mut self, changes: &Changes) -> anyhow::Result<()> {
        let is_taken =
            |path: &PathBuf| matches!(self.kept.get(path), Some(Kept::Clash | Kept::BehindLink));
        if !changes.iter().any(|(path, change)| change.old.is_missing() && is_taken(path)) {
            return Ok(());
        }
        let mut renames = self.job.renames(&Vec::from_iter(changes))?;
        renames.retain(|new, _| is_taken(new));
        for old in renames.into_values() {
            if self.careful.remove(old).is_some_and(|change| change.old.has_content()) {
                self.kept.insert(old.clone(), Kept::Clash);
            }
        }
        // Their folders no longer end up empty.
        self.make_feasible()
    }

    /// Such a file only ever comes back: the user may be at work there.
    fn is_another_worktrees(&self, path: &Path, change: Change) -> bool {
        !self.other_worktrees.is_empty()
            && !change.old.is_missing()
            && self.other_worktrees.contains(&self.job.real(path))
    }

    fn note_unsaved(&mut self, path: &Path, Change { old, new }: Change) {
        if is_a_loss(old) || is_a_loss(new) {
            self.careful.remove(path);
            self.kept.insert(path.to_owned(), Kept::Unsaved);
        }
    }

    fn merge(&mut self, path: PathBuf, change: Change, in_git: bool) -> anyhow::Result<()> {
        let present = self.lookup.present(&path)?;
        if present.is_left_out() {
            self.kept.insert(path, Kept::Unsaved);
            return Ok(());
        }
        self.thorough.insert(path.clone(), Change { old: present, new: change.new });
        if matches!(self.kept.get(&path), Some(Kept::Clash | Kept::Unsaved)) {
            return Ok(());
        }
        let so_far = self.careful.get(&path).map_or(present, |planned| planned.new);
        let merged = if in_git && self.is_same_index(&path, so_far, change.old)? {
            Some(change.new)
        } else {
            self.job.store.merge(so_far, change)?
        };
        if let Some(new) = merged {
            self.careful.insert(path, Change { old: present, new });
        } else {
            self.careful.remove(&path);
            self.kept.insert(path, Kept::Clash);
        }
        Ok(())
    }

    /// Git rewrites its index whenever it looks at the files, with nothing staged or unstaged.
    fn is_same_index(&self, path: &Path, one: Node, other: Node) -> anyhow::Result<bool> {
        if !path.ends_with("index") || one.kind != Kind::File || other.kind != Kind::File {
            return Ok(false);
        }
        let store = self.job.store;
        Ok(stages_the_same(&store.get(one.digest)?, &store.get(other.digest)?))
    }

    /// Makes the thorough outcome that state.
    fn aim_at(&mut self, state: &Snapshot) -> anyhow::Result<()> {
        // A copy lacks what git ignores, as does a checkpoint of 0.1.0, and that must not be deleted.
        if state.folder != self.job.folder {
            return Ok(());
        }
        let mut covered = Lookup::new(self.job, state);
        for (path, change) in &mut self.thorough {
            if let Some(node) = covered.get(path)? {
                change.new = node.shallow();
            }
        }
        for (path, change) in self.job.changes(self.now, state)? {
            let is_covered = !change.old.is_left_out() && !change.new.is_left_out();
            if is_covered && !self.is_another_worktrees(&path, change) {
                self.thorough.insert(path, change);
            }
        }
        Ok(())
    }

    fn leave_out_skipped(&mut self) -> anyhow::Result<()> {
        if self.goal.skip.is_empty() {
            return Ok(());
        }
        let is_skipped =
            |path: &Path| path.ancestors().any(|it| self.goal.skip.contains(&spell(it)));
        // A renamed file whose old name is skipped keeps its new one, or it would have neither.
        let not_made: HashSet<_> = (self.careful.iter().chain(&self.thorough))
            .filter(|(path, change)| change.new.size > 0 && is_skipped(path))
            .map(|(_, change)| change.new.digest)
            .collect();
        let mut new_names = HashSet::new();
        for changes in [&self.careful, &self.thorough] {
            let renames = self.job.renames(&Vec::from_iter(changes))?.into_iter();
            new_names
                .extend(renames.filter(|(old, _)| is_skipped(old)).map(|(_, new)| new.clone()));
        }
        let stays = |path: &PathBuf, change: &mut Change| {
            let is_renamed = not_made.contains(&change.old.digest) || new_names.contains(path);
            is_skipped(path) || (change.new.is_missing() && is_renamed)
        };
        self.thorough.retain(|path, change| !stays(path, change));
        for (path, change) in self.careful.extract_if(.., stays) {
            if change.old != change.new && (change.old.has_content() || change.new.has_content()) {
                self.kept.insert(path, Kept::Skipped);
            }
        }
        Ok(())
    }

    fn make_feasible(&mut self) -> anyhow::Result<()> {
        let mut careful = std::mem::take(&mut self.careful);
        for blocked in self.drop_impossible(&mut careful)? {
            self.kept.insert(blocked, Kept::Clash);
        }
        let mut thorough = std::mem::take(&mut self.thorough);
        self.drop_impossible(&mut thorough)?;
        self.careful = careful;
        self.thorough = thorough;
        for (path, why) in &mut self.kept {
            if *why == Kept::Clash && self.job.link_above(path).is_some() {
                *why = Kept::BehindLink;
            }
        }
        Ok(())
    }

    /// A folder goes only if all in it does, and a file comes only into a folder. Returns the files
    /// that cannot come.
    fn drop_impossible(&mut self, changes: &mut Changes) -> anyhow::Result<Vec<PathBuf>> {
        changes.retain(|path, change| {
            let is_root = path.as_os_str().is_empty() || self.now.roots.contains_key(path);
            change.old != change.new && (change.new.is_folder() || !is_root)
        });
        let mut blocked = Vec::new();
        for (path, change) in changes.clone().into_iter().rev() {
            if change.old.is_folder() && !change.new.is_folder() && !self.ends_empty(&path, changes)
            {
                changes.remove(&path);
                blocked.extend((!change.new.is_missing()).then_some(path));
            }
        }
        for (path, change) in changes.clone() {
            if !change.new.is_missing() && !self.provide_parents(&path, changes)? {
                changes.remove(&path);
                blocked.push(path);
            }
        }
        Ok(blocked)
    }

    fn ends_empty(&self, folder: &Path, changes: &Changes) -> bool {
        let opened = Place::of(&self.job.real(folder)).and_then(|place| place.open_folder());
        let goes = |name| changes.get(&folder.join(name)).is_some_and(|it| it.new.is_missing());
        let names = opened.and_then(|opened| disk::names_in(opened, changes.len()));
        names.is_ok_and(|names| names.into_iter().all(goes))
    }

    /// Plans the folders above `path` that are missing. Returns `false` if a file is in the way.
    fn provide_parents(&mut self, path: &Path, changes: &mut Changes) -> anyhow::Result<bool> {
        let Some(parent) = path.parent() else { return Ok(true) };
        let present = self.lookup.present(parent)?;
        let planned = changes.get(parent).map_or(present, |change| change.new);
        if !planned.is_missing() {
            return Ok(planned.is_folder());
        }
        if !self.provide_parents(parent, changes)? {
            return Ok(false);
        }
        if present.is_folder() {
            changes.remove(parent);
        } else {
            changes.insert(parent.to_owned(), Change { old: present, new: Node::folder(0o755) });
        }
        Ok(true)
    }

    /// Adds the files in which the two outcomes differ to those that are kept, and says if any do.
    fn note_contested(&mut self) -> bool {
        let mut any = false;
        for (path, change) in self.thorough.iter().chain(&self.careful) {
            let differs = self.careful.get(path) != self.thorough.get(path);
            if differs && repository_of(path, *change, &self.git_roots).is_none() {
                any = true;
                if change.old.has_content() || change.new.has_content() {
                    self.kept.entry(path.clone()).or_insert(Kept::Others);
                }
            }
        }
        // What stays in a repository is told with the repository.
        let as_folder = Change { old: Node::folder(0), new: Node::MISSING };
        self.kept.retain(|path, _| repository_of(path, as_folder, &self.git_roots).is_none());
        any
    }

    fn describe_doubts(&self) -> Option<String> {
        let doubtful: Vec<_> =
            self.doubtful.iter().filter(|it| self.careful.contains_key(*it)).collect();
        let names: Vec<_> =
            doubtful.iter().take(MOST_DOUBTS_NAMED).map(|path| spell(path)).collect();
        let more = if doubtful.len() > names.len() { ", and more" } else { "" };
        let count = counted(doubtful.len(), ["file", "files"]);
        (!doubtful.is_empty()).then(|| {
            format!("{count} changed while a command ran, so leave out any that you saved then: {}{more}.", names.join(", "))
        })
    }
}

fn is_a_loss(node: Node) -> bool {
    node.is_left_out() && !matches!(node.kind, Kind::Irrelevant | Kind::Rebuildable)
}

fn describe_head_move(then: &Checkpoint, now: &Checkpoint) -> Option<String> {
    let describe = |state: &Checkpoint| {
        let commit = format!("{:.8}", &**state.commit.as_ref()?);
        Some(match &state.branch {
            Some(branch) => format!("{} at {commit}", branch.trim_start_matches("refs/heads/")),
            None => commit,
        })
    };
    // A worktree's copy of a branch is at the same commit, with no branch.
    let is_same = then.commit == now.commit && (then.branch.is_none() || then.branch == now.branch);
    let (then, now) = describe(then).zip(describe(now))?;
    (!is_same).then(|| format!("HEAD has moved since, from {then} to {now}."))
}
