//! The store of checkpoints. All of this runs in a worker of its own, on the machine that the tools
//! run on, and blocks.

mod cache;
mod collect;
mod compare;
mod coverage;
mod database;
mod disk;
mod doubtful_refs;
mod git;
mod git_compare;
mod git_folder;
mod git_index;
mod git_reader;
mod hunks;
mod job;
mod listing;
mod merge;
mod migration;
mod objects;
mod plan;
mod renames;
mod repository;
mod restore;
mod scan;
mod set_aside;
mod spans;
mod task_worktree;
mod tree;
mod verdict;
mod walk;
mod worktree;
mod worktree_git;
mod worktree_ignored;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::database::Store;
use self::git_reader::GitReader;
use self::job::Job;
pub use self::task_worktree::task_around;
use self::tree::Digest;
use self::worktree::Record;
use super::protocol::{Limits, Operation, Request, Task, TaskOperation, Workspace};
use crate::log::SessionId;
use crate::seams::checkpoints::{STORE_FOLDER as FOLDER, StoreServer};
use crate::seams::task_worktrees::WorktreeLock;
use crate::seams::worktrees::{Removal, Stage, TaskEnding};
use crate::support::path::{expand, real};
use crate::support::repository::checked_out;

pub const SERVER: StoreServer = StoreServer { answer, stop: restore::stop_restoring };

fn answer(request: &[u8]) -> anyhow::Result<Vec<u8>> {
    let Request { home, task } = serde_json::from_slice(request)?;
    let home = &real(&expand(&home));
    match task {
        Task::In(workspace, operation) => {
            let folder = real(&expand(&workspace.folder));
            Store::with(&store_of(home, &folder), |store| {
                let job = Job { store, home, workspace: &workspace, folder };
                job.recover()?;
                job.perform(operation)
            })
        }
        Task::RemoveWorktree { name, removal } => json(remove_worktree(home, &name, removal)?),
        Task::ListTasks(folder) => json(task_worktree::list(home, &real(&expand(&folder)))),
        Task::OnWorktree(id, operation) => {
            with_worktree(home, &id, |job, record| job.perform_on_task(record, operation))
        }
        Task::Branch(folder) => json(checked_out(&real(&expand(&folder)))),
        Task::Staging(folder) => {
            let folder = real(&expand(&folder));
            json(GitReader::of(&folder)?.staging(&folder)?)
        }
        Task::StagingOf(folder, paths) => {
            let folder = real(&expand(&folder));
            json(GitReader::of(&folder)?.staging_of(&folder, &paths)?)
        }
        Task::Forget { sessions, heirs } => json(collect::forget(home, &sessions, &heirs)?),
        Task::Collect { open, days, bytes } => json(collect::collect(home, &open, days, bytes)?),
    }
}

fn json(answer: impl Serialize) -> anyhow::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&answer)?)
}

fn store_of(home: &Path, workspace: &Path) -> PathBuf {
    if let Some(worktree) = Record::around(home, workspace) {
        return worktree.store;
    }
    let name = workspace.file_name().unwrap_or_default().to_string_lossy();
    let digest = Digest::of(workspace.as_os_str().as_bytes()).hex();
    home.join(FOLDER).join(format!("{name:.40}-{digest:.16}"))
}

impl Job<'_> {
    fn perform(&self, operation: Operation) -> anyhow::Result<Vec<u8>> {
        match operation {
            Operation::WarmUp => json(self.keep(&self.scan()?)?),
            Operation::Begin(taken) => json(self.begin(taken)?),
            Operation::Save { span, from, path } => json(self.save(span, from, &expand(&path))?),
            Operation::End { span, from } => json(self.end(span, from)?),
            Operation::Summarise(moves) => json(self.summarise(&moves)?),
            Operation::Plan(goal) => json(self.plan(&goal)?),
            Operation::Patch { change, file, excerpt } => {
                json(self.patch(&change, &file, &excerpt)?)
            }
            Operation::CompareWithGit(base) => json(self.compare_with_git(&base)?),
            Operation::Search { change, needle } => json(self.search(&change, &needle)?),
            Operation::Reversal { change, file, hunk } => {
                json(self.reversal(&change, &file, hunk)?)
            }
            Operation::ToggleStaged { change, file, hunk } => {
                json(self.toggle_staged(&change, &file, &hunk)?)
            }
            Operation::Restore(change) => json(self.restore(&change)?),
            Operation::RestoreAgain(change) => json(self.restore_again(&change)?),
            Operation::CreateWorktree(wanted) => {
                let record = self.create_worktree(&worktree::new_name(), &wanted)?;
                record.write(self.home)?;
                json((record.name, record.paths))
            }
            Operation::FindWorktree(name) => json(Record::read(self.home, &name)?.paths),
            Operation::WorktreeChanges(name) => {
                json(self.worktree_changes(&Record::read(self.home, &name)?)?)
            }
            Operation::WorktreeApplied(name, state) => {
                json(self.worktree_applied(Record::read(self.home, &name)?, &state)?)
            }
            Operation::CreateTask(naming, files) => json(self.create_task(&naming, &files)?),
        }
    }

    fn perform_on_task(
        &self,
        mut record: Record,
        operation: TaskOperation,
    ) -> anyhow::Result<Vec<u8>> {
        match operation {
            TaskOperation::Furnish(files) => json(self.furnish_task(record, &files)?),
            TaskOperation::MarkSetUp => json(self.advance_task(record, Stage::SetUp)?),
            TaskOperation::HoldsWork => json(self.task_holds_work(&record)?),
            TaskOperation::CountAsUntouched => {
                self.start_afresh(&mut record)?;
                json(record.write(self.home)?)
            }
            TaskOperation::SetAside => json(self.set_aside(&record)?),
            TaskOperation::End(ending) => json(self.end_task(&record, ending)?),
        }
    }
}

/// Returns its folder if it stays.
fn remove_worktree(home: &Path, name: &str, removal: Removal) -> anyhow::Result<Option<String>> {
    if !worktree::exists(home, name) {
        return Ok(None);
    }
    with_worktree(home, name, |job, record| {
        let stays = Some(record.paths.top.clone());
        // A task's work is the user's own, and goes only when they finish the task.
        if record.task.is_some() {
            if WorktreeLock::is_held(home, name) {
                return Ok(None);
            }
            let has_gone = job.end_task(&record, TaskEnding::IfUntouched)?;
            return Ok(stays.filter(|_| !has_gone));
        }
        // If there is no telling, it may hold work.
        if removal == Removal::IfSpent && job.holds_work(&record).unwrap_or(true) {
            return Ok(stays);
        }
        job.remove_worktree(&record).map(|()| None)
    })
}

/// Runs `work` in the store that the worktree shares with its original.
fn with_worktree<T>(
    home: &Path,
    name: &str,
    work: impl FnOnce(&Job, Record) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let Record { paths, store, .. } = Record::read(home, name)?;
    let workspace = Workspace {
        folder: paths.cwd,
        added: Vec::new(),
        session: SessionId(name.to_owned()),
        limits: Limits { max_files: u32::MAX.into(), ..Limits::default() },
        custom_folder: None,
        not_rebuildable: Vec::new(),
    };
    Store::with(&store, |store| {
        let job = Job { store, home, workspace: &workspace, folder: workspace.folder.clone() };
        // It may have changed while we waited for the store.
        work(&job, Record::read(home, name)?)
    })
}
