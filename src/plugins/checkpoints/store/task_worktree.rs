//! The worktrees of tasks: their names, their branches and their records.
//!
//! Checking files out may run a filter that the repository names, so that is left to the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use serde::{Deserialize, Serialize};

use super::git_folder::GitFolder;
use super::job::Job;
use super::worktree::{self, Record, repository_of};
use super::{git, worktree_git, worktree_ignored};
use crate::plugins::checkpoints::protocol::NewWorktree;
use crate::seams::worktrees::{
    Naming, Refs, Stage, TaskBranch, TaskEnding, TaskWorktree, WorktreePaths,
};
use crate::support::file;
use crate::support::path::real;

/// What a task's [`Record`] has besides.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskRecord {
    name: String,
    pub branch: Option<TaskBranch>,
    stage: Stage,
}

/// The worktrees of the repository that holds `folder`, each with its own copy of that folder.
pub fn list(home: &Path, folder: &Path) -> Vec<TaskWorktree> {
    let present = records(home, folder).into_iter().filter(is_on_disk);
    let mut all: Vec<_> = present.filter_map(|record| describe(record, folder)).collect();
    all.sort_by(|one, other| one.name.cmp(&other.name));
    all
}

/// If `folder` lies in a task's worktree: that worktree's name, and what the folder is a copy of.
pub fn task_around(home: &Path, folder: &Path) -> Option<(String, PathBuf)> {
    let Record { task, paths, .. } = Record::around(home, folder)?;
    let original = Path::new(&paths.original).join(folder.strip_prefix(&paths.top).ok()?);
    // A folder that the task made has no counterpart.
    let nearest = original.ancestors().find(|above| above.is_dir())?;
    let name = task?.name;
    nearest.starts_with(&paths.original).then(|| (name, nearest.components().collect()))
}

fn records(home: &Path, folder: &Path) -> Vec<Record> {
    let top = repository_of(folder).map_or(folder.to_owned(), |git| git.top);
    let mut records = Record::all(home);
    records.retain(|record| record.task.is_some() && Path::new(&record.paths.original) == top);
    records
}

fn is_on_disk(record: &Record) -> bool {
    Path::new(&record.paths.top).is_dir()
}

fn describe(record: Record, folder: &Path) -> Option<TaskWorktree> {
    let TaskRecord { name, branch, stage } = record.task?;
    let top = Path::new(&record.paths.top);
    let below = folder.strip_prefix(&record.paths.original).ok()?;
    let mut cwd: PathBuf = top.iter().chain(below).collect();
    // A command may have removed the folder, or put a link to somewhere else in its place.
    if !cwd.is_dir() || real(&cwd) != cwd {
        cwd = top.to_owned();
    }
    let paths = WorktreePaths { cwd, ..record.paths };
    Some(TaskWorktree { id: record.name, name, paths, branch, stage })
}

impl Job<'_> {
    /// `files` says what a plain copy gets. Nothing is checked out in a git worktree yet.
    pub fn create_task(
        &self,
        naming: &Naming,
        files: &NewWorktree,
    ) -> anyhow::Result<TaskWorktree> {
        // Tasks that start at once must not choose one name, whichever stores they use.
        let _naming = file::lock(&self.home.join(worktree::FOLDER))?;
        let mut others = Vec::new();
        for record in records(self.home, &self.folder) {
            let Some(name) = record.task.as_ref().map(|task| task.name.clone()) else { continue };
            if !naming.means(&record.name, &name) {
                others.push(name);
            } else if is_on_disk(&record) {
                return describe(record, &self.folder).context("its record is damaged");
            } else {
                // The user has deleted the folder, and its branch may still hold their work.
                ensure_nothing_was_moved_aside(&record)?;
                remember_base(&record)?;
                record.remove(self.home)?;
            }
        }
        let repository = repository_of(&self.folder);
        let is_branch = |name: &str| {
            repository.as_ref().is_some_and(|git| tip_of(&git.top, &branch_for(name)).is_some())
        };
        let mut name = naming.name().to_owned();
        let mut may_take_branch = !matches!(naming, Naming::Suggested(_));
        let mut number = 1;
        while others.contains(&name) || (!may_take_branch && is_branch(&name)) {
            number += 1;
            name = format!("{}-{number}", naming.name());
            may_take_branch = false;
        }
        let id = match naming {
            Naming::Again { id, .. }
                if worktree::is_name(id) && !worktree::exists(self.home, id) =>
            {
                id.clone()
            }
            _ => worktree::new_name(),
        };
        let head = repository.as_ref().and_then(|git| worktree_git::commit_of(git, None));
        let record = match repository.zip(head) {
            Some((original, head)) => self.add_branch(&id, name, &original, head, &files.hidden)?,
            None => {
                let files = NewWorktree { refs: Refs::Own, ..files.clone() };
                let mut record = self.create_worktree(&id, &files)?;
                record.task = Some(TaskRecord { name, branch: None, stage: Stage::Filled });
                record
            }
        };
        record.write(self.home)?;
        describe(record, &self.folder).context("its record is damaged")
    }

    fn add_branch(
        &self,
        id: &str,
        name: String,
        original: &GitFolder,
        head: String,
        hidden: &[PathBuf],
    ) -> anyhow::Result<Record> {
        let top = &original.top;
        let branch_name = branch_for(&name);
        let earlier = tip_of(top, &branch_name);
        let branch = TaskBranch {
            base: git::line(top, &[&"config", &base_key(&branch_name)])
                .or_else(|| checked_out_in(top)),
            is_new: earlier.is_none(),
            start: earlier.unwrap_or(head),
            name: branch_name,
        };
        let holder = self.create_holder(id)?;
        let copy = holder.join(top.file_name().unwrap_or("workspace".as_ref()));
        let hidden: Vec<_> = self.paths_from(top, hidden).into_iter().collect();
        let adding = || {
            if branch.is_new {
                git::run(top, &[&"branch", &"--no-track", &branch.name, &branch.start])?;
            }
            worktree_git::link_to(original, &holder.join(id), &copy, &[&branch.name])?;
            worktree_git::leave_out(&copy, &hidden)?;
            let cwd: PathBuf = copy.iter().chain(self.folder.strip_prefix(top)?).collect();
            fs::create_dir_all(&cwd)?;
            self.record_of(id, top, &copy, cwd, Some(original))
        };
        match adding() {
            Ok(mut record) => {
                record.task =
                    Some(TaskRecord { name, branch: Some(branch), stage: Stage::Registered });
                Ok(record)
            }
            Err(error) => {
                worktree::remove_copy(&holder, id, Some(&original.common))?;
                if branch.is_new {
                    // It may be the branch that could not be made.
                    let _ = git::run(top, &[&"branch", &"-D", &branch.name]);
                }
                Err(error)
            }
        }
    }

    /// Its files have been checked out, so it gets the ignored ones and is then untouched.
    pub fn furnish_task(&self, mut record: Record, files: &NewWorktree) -> anyhow::Result<()> {
        let WorktreePaths { original, top, cwd } = record.paths.clone();
        let folder = Path::new(&original).join(cwd.strip_prefix(&top)?);
        fs::create_dir_all(&cwd)?;
        // All that is there is tracked, even a `node_modules`. A folder that one walk has covered
        // stays covered, so work in those is noticed.
        self.scan_copy(top.as_ref(), true)?;
        let copied = worktree_ignored::copy(original.as_ref(), top.as_ref(), &folder, files)?;
        if !copied.is_empty() {
            // The original may ignore them by a line that is not committed, and then they would be.
            git::run(top.as_ref(), &[&"clean", &"-q", &"-f", &"-d"])?;
            fs::create_dir_all(&cwd)?;
        }
        self.start_afresh(&mut record)?;
        self.advance_task(record, Stage::Filled)
    }

    pub fn advance_task(&self, mut record: Record, stage: Stage) -> anyhow::Result<()> {
        record.task.as_mut().context("it is not a task's worktree")?.stage = stage;
        record.write(self.home)
    }

    pub fn task_holds_work(&self, record: &Record) -> anyhow::Result<bool> {
        let task = record.task.as_ref().context("it is not a task's worktree")?;
        if task.stage == Stage::Registered {
            return Ok(false);
        }
        if let Some(branch) = &task.branch {
            let top = Path::new(&record.paths.top);
            let is_where_it_began = checked_out_in(top).as_ref() == Some(&branch.name)
                && tip_of(top, &branch.name).as_ref() == Some(&branch.start);
            if !is_where_it_began {
                return Ok(true);
            }
        }
        self.holds_work(record)
    }

    /// Returns whether the worktree has gone.
    pub fn end_task(&self, record: &Record, ending: TaskEnding) -> anyhow::Result<bool> {
        // If there is no telling, it may hold work.
        if ending == TaskEnding::IfUntouched && self.task_holds_work(record).unwrap_or(true) {
            return Ok(false);
        }
        if ending == TaskEnding::KeepingBranch {
            remember_base(record)?;
        }
        self.remove_worktree(record)?;
        let Some(branch) = record.task.as_ref().and_then(|task| task.branch.as_ref()) else {
            return Ok(true);
        };
        let original = Path::new(&record.paths.original);
        let tip = tip_of(original, &branch.name);
        let goes = match ending {
            TaskEnding::IfUntouched => branch.is_new && tip.as_ref() == Some(&branch.start),
            TaskEnding::KeepingBranch => false,
            TaskEnding::WithBranch => tip.is_some(),
        };
        if goes && let Err(error) = git::run(original, &[&"branch", &"-D", &branch.name]) {
            bail!("its branch {} stays: {error:#}", branch.name);
        }
        Ok(true)
    }
}

/// Removing a worktree takes the folder that holds it, with whatever the user has renamed it to.
fn ensure_nothing_was_moved_aside(record: &Record) -> anyhow::Result<()> {
    let top = Path::new(&record.paths.top);
    let mut beside = top.parent().map(fs::read_dir).into_iter().flatten().flatten().flatten();
    match beside.next() {
        None => Ok(()),
        Some(entry) => bail!(
            "{} has gone, and {} is beside it; rename that back, or move it elsewhere",
            top.display(),
            entry.path().display()
        ),
    }
}

/// For a branch that outlives its worktree. Git drops the setting along with the branch.
fn remember_base(record: &Record) -> anyhow::Result<()> {
    let original = Path::new(&record.paths.original);
    if let Some(TaskRecord { branch: Some(branch), .. }) = &record.task
        && let Some(base) = &branch.base
        && tip_of(original, &branch.name).is_some()
    {
        git::run(original, &[&"config", &"--", &base_key(&branch.name), base])?;
    }
    Ok(())
}

fn base_key(branch: &str) -> String {
    format!("branch.{branch}.dshBase")
}

fn branch_for(name: &str) -> String {
    format!("dsh/{name}")
}

fn tip_of(folder: &Path, branch: &str) -> Option<String> {
    git::line(folder, &[&"rev-parse", &"-q", &"--verify", &format!("refs/heads/{branch}")])
}

fn checked_out_in(folder: &Path) -> Option<String> {
    let reference = git::line(folder, &[&"symbolic-ref", &"-q", &"HEAD"])?;
    reference.strip_prefix("refs/heads/").map(str::to_owned)
}
