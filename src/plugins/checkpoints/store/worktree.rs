//! Copies of a workspace: a git worktree, or a plain copy where there is no repository. Those of
//! races and subagents have no branch, and their files come from a checkpoint, and so are exact.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, ensure};
use serde::{Deserialize, Serialize};

use super::compare::{Changes, Lookup};
use super::disk::Place;
use super::git_folder::GitFolder;
use super::job::Job;
use super::scan::is_no_project;
use super::task_worktree::TaskRecord;
use super::tree::{Kind, Node, Snapshot};
use super::worktree_ignored::{self, copy_from_disk};
use super::{git, worktree_git};
use crate::log::Millis;
use crate::plugins::checkpoints::protocol::{Listed, NewWorktree, Workspace};
use crate::seams::checkpoints::TreeId;
use crate::seams::worktrees::{Refs, WorktreePaths};
use crate::support::file;
use crate::support::path::{expand, real};

pub const FOLDER: &str = "worktrees";
const PREFIX: &str = "dsh-";

/// It lies in `$DSH_HOME/worktrees`, where no command can write.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub paths: WorktreePaths,
    /// The store of the original, which the copy shares so that its changes can be made there.
    pub store: PathBuf,
    /// The repository in which it is registered.
    git_folder: Option<PathBuf>,
    /// The copy of the workspace, and all of the copy, when its work was last applied.
    start: TreeId,
    whole_start: TreeId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskRecord>,
}

pub fn new_name() -> String {
    format!("{PREFIX}{:.12}", uuid::Uuid::new_v4().simple().to_string())
}

/// The repository that a copy of `folder` is a worktree of.
pub fn repository_of(folder: &Path) -> Option<GitFolder> {
    GitFolder::holding(folder).filter(|git| {
        let is_ignored = git::run(folder, &[&"check-ignore", &"-q", &"."]).is_ok();
        !is_no_project(&git.top) && !is_ignored
    })
}

pub fn is_name(name: &str) -> bool {
    name.strip_prefix(PREFIX)
        .is_some_and(|id| id.len() == 12 && id.bytes().all(|it| it.is_ascii_hexdigit()))
}

fn record_path(home: &Path, name: &str) -> PathBuf {
    home.join(FOLDER).join(format!("{name}.json"))
}

pub fn exists(home: &Path, name: &str) -> bool {
    is_name(name) && record_path(home, name).exists()
}

impl Record {
    pub fn read(home: &Path, name: &str) -> anyhow::Result<Self> {
        ensure!(exists(home, name), "its worktree has been removed");
        Ok(serde_json::from_slice(&fs::read(record_path(home, name))?)?)
    }

    pub fn all(home: &Path) -> Vec<Self> {
        let entries = fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten();
        let read = |entry: fs::DirEntry| {
            Self::read(home, entry.file_name().to_str()?.strip_suffix(".json")?).ok()
        };
        entries.filter_map(read).collect()
    }

    /// That of the worktree which `folder` lies in.
    pub fn around(home: &Path, folder: &Path) -> Option<Self> {
        let record = folder.iter().rev().find_map(|part| Self::read(home, part.to_str()?).ok())?;
        folder.starts_with(&record.paths.top).then_some(record)
    }

    pub fn write(&self, home: &Path) -> anyhow::Result<()> {
        Ok(file::replace(&record_path(home, &self.name), &serde_json::to_string(self)?)?)
    }

    pub fn remove(&self, home: &Path) -> anyhow::Result<()> {
        let holder = Path::new(&self.paths.top).parent().context("the record is damaged")?;
        remove_copy(holder, &self.name, self.git_folder.as_deref())?;
        Ok(fs::remove_file(record_path(home, &self.name))?)
    }
}

pub fn remove_copy(holder: &Path, name: &str, git_folder: Option<&Path>) -> anyhow::Result<()> {
    if holder.exists() && fs::remove_dir_all(holder).is_err() {
        Command::new("chmod").args(["-R", "u+rwX"]).arg(holder).output()?;
        fs::remove_dir_all(holder)
            .with_context(|| format!("cannot remove {}", holder.display()))?;
    }
    if let Some(registered) = git_folder.map(|folder| folder.join("worktrees")) {
        // The repository may have gone, and other worktrees may still be registered in it.
        let _ = fs::remove_dir_all(registered.join(name));
        let _ = fs::remove_dir(registered);
    }
    Ok(())
}

/// What is copied, and from where.
struct Source<'a> {
    top: &'a Path,
    /// Paths from the top.
    skipped: HashSet<PathBuf>,
    has_repository: bool,
}

impl Job<'_> {
    /// The caller writes the record.
    pub fn create_worktree(&self, name: &str, wanted: &NewWorktree) -> anyhow::Result<Record> {
        let repository = repository_of(&self.folder);
        let holder = self.create_holder(name)?;
        let made = self.fill(name, &holder, repository.as_ref(), wanted);
        if made.is_err() {
            remove_copy(&holder, name, repository.as_ref().map(|git| &*git.common))?;
        }
        made
    }

    /// The folder that the copy lies in, so that the copy can have the original's name.
    pub fn create_holder(&self, name: &str) -> anyhow::Result<PathBuf> {
        let usual = self.home.join(FOLDER);
        file::create_folder(&usual)?;
        let parent = self.workspace.custom_folder.as_deref().map_or(usual, expand);
        let holder = real(&parent).join(name);
        file::create_folder(&holder)?;
        Ok(holder)
    }

    /// Those of the workspace's paths that lie below `top`, as seen from there.
    pub fn paths_from(&self, top: &Path, paths: &[PathBuf]) -> HashSet<PathBuf> {
        let from_top = |path| Some(self.folder.join(path).strip_prefix(top).ok()?.to_owned());
        paths.iter().filter_map(from_top).collect()
    }

    fn fill(
        &self,
        name: &str,
        holder: &Path,
        repository: Option<&GitFolder>,
        wanted: &NewWorktree,
    ) -> anyhow::Result<Record> {
        let NewWorktree { state, refs, hidden, .. } = wanted;
        let top = repository.map_or(&*self.folder, |git| &git.top);
        let prefix = self.folder.strip_prefix(top)?;
        let copy = holder.join(top.file_name().unwrap_or("workspace".as_ref()));
        let whole = self.scan_folder(top)?;
        let own = match state {
            Some(state) => Lookup::new(self, &self.load(&state.tree)?).get("".as_ref())?,
            None => Lookup::new(self, &whole).get(prefix)?,
        };
        let own = own.filter(|node| node.has_listing());
        let own = own.context("no checkpoint covers the workspace, so it cannot be copied")?;

        let mut skipped = self.paths_from(top, hidden);
        if let Some(original) = repository {
            skipped.extend(worktree_git::ignored_in(top)?);
            match refs {
                Refs::Shared => {
                    worktree_git::link(original, &holder.join(name), &copy, state.as_ref())?
                }
                Refs::Own => worktree_git::borrow(original, &copy, state.as_ref())?,
            }
        }
        let copies_rebuildable = whole.left_out.iter().any(|(path, why)| {
            *why == Kind::Rebuildable && !path.ancestors().any(|above| skipped.contains(above))
        });
        let source = Source { top, skipped, has_repository: repository.is_some() };
        let cwd: PathBuf = copy.join(prefix).components().collect();
        fs::create_dir_all(&cwd)?;
        self.copy_folder(own, prefix, &copy, &source)?;
        if cwd != copy {
            let skipped = source.skipped.into_iter().chain([prefix.to_owned()]).collect();
            let rest = Source { skipped, ..source };
            self.copy_folder(whole.roots[Path::new("")], "".as_ref(), &copy, &rest)?;
        }
        if copies_rebuildable && repository.is_some() {
            // A folder that one walk has covered stays covered, so work in these is noticed.
            self.scan_copy(&copy, true)?;
        }
        worktree_ignored::copy(top, &copy, &self.folder, wanted)?;
        self.record_of(name, top, &copy, cwd, repository)
    }

    /// For a copy of `top` that holds no work as it is now.
    pub fn record_of(
        &self,
        name: &str,
        top: &Path,
        copy: &Path,
        cwd: PathBuf,
        repository: Option<&GitFolder>,
    ) -> anyhow::Result<Record> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let paths = WorktreePaths { original: text(top), top: text(copy), cwd };
        let (start, whole_start) = self.keep_copy(name, &paths)?;
        Ok(Record {
            name: name.to_owned(),
            start,
            whole_start,
            paths,
            store: self.store.folder.clone(),
            git_folder: repository.map(|git| git.common.clone()),
            task: None,
        })
    }

    /// From here on, only later changes count as work.
    pub fn start_afresh(&self, record: &mut Record) -> anyhow::Result<()> {
        (record.start, record.whole_start) = self.keep_copy(&record.name, &record.paths)?;
        Ok(())
    }

    /// Stores the copy of the workspace, and all of the copy.
    fn keep_copy(&self, name: &str, paths: &WorktreePaths) -> anyhow::Result<(TreeId, TreeId)> {
        let keep = |folder: &Path| self.keep_for(name, &self.scan_copy(folder, false)?);
        let own = keep(&paths.cwd)?;
        let is_whole = paths.cwd == Path::new(&paths.top);
        Ok((own.clone(), if is_whole { own } else { keep(paths.top.as_ref())? }))
    }

    pub fn remove_worktree(&self, record: &Record) -> anyhow::Result<()> {
        record.remove(self.home)?;
        self.store.unpin(&record.name, Millis::MAX)?;
        self.store.uncache_all(record.paths.top.as_ref())?;
        Ok(())
    }

    fn copy_folder(
        &self,
        folder: Node,
        path: &Path,
        copy: &Path,
        source: &Source,
    ) -> anyhow::Result<()> {
        for (name, node) in self.store.listing(folder)? {
            let path = path.join(&name);
            let target = copy.join(&path);
            if name == ".git" || source.skipped.contains(&path) {
                continue;
            }
            match node.kind {
                Kind::File | Kind::Link => self.write_node(node, &Place::of(&target)?, None)?,
                Kind::Folder => {
                    fs::create_dir_all(&target)?;
                    self.copy_folder(node, &path, copy, source)?;
                    fs::set_permissions(&target, fs::Permissions::from_mode(node.mode.into()))?;
                }
                // Git does not ignore it, so it is part of the project.
                Kind::Rebuildable if source.has_repository => {
                    copy_if_there(source, &path, &target)?
                }
                Kind::TooLarge | Kind::OverBudget | Kind::Unread => {
                    copy_if_there(source, &path, &target)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whatever is made in a copy exists nowhere else, so no file in it is too large to keep.
    pub fn scan_copy(&self, folder: &Path, with_rebuildable: bool) -> anyhow::Result<Snapshot> {
        let mut workspace = self.workspace.clone();
        workspace.limits.max_file_bytes = u64::MAX;
        workspace.limits.max_bytes = u64::MAX / 2;
        workspace.limits.timeout_ms = u64::MAX;
        workspace.limits.with_rebuildable = with_rebuildable;
        Job { workspace: &workspace, folder: folder.to_owned(), ..*self }.scan_folder(folder)
    }

    /// All that has changed in the copy, by paths from its top.
    pub fn whole_work(&self, record: &Record) -> anyhow::Result<Changes> {
        Ok(self.work_since(&record.whole_start, record.paths.top.as_ref())?.1)
    }

    fn work_since(&self, start: &TreeId, folder: &Path) -> anyhow::Result<(Snapshot, Changes)> {
        let start = self.load(start)?;
        let mut now = self.scan_copy(folder, false)?;
        ensure!(now.roots.values().all(|root| root.is_folder()), "{} is gone", folder.display());
        let mut changes = self.changes(&start, &now)?;
        let not_rebuildable = new_folders_with_work(folder, &changes);
        if !not_rebuildable.is_empty() {
            let workspace = Workspace { not_rebuildable, ..self.workspace.clone() };
            let job = Job { workspace: &workspace, folder: self.folder.clone(), ..*self };
            now = job.scan_copy(folder, false)?;
            changes = self.changes(&start, &now)?;
        }
        let is_chaff = |node: Node| matches!(node.kind, Kind::Irrelevant | Kind::Rebuildable);
        changes.retain(|path, change| {
            path != ".git" && !is_chaff(change.old) && !is_chaff(change.new)
        });
        Ok((now, changes))
    }

    /// The move ends in a snapshot that has all of the copy, for [`Self::worktree_applied`].
    pub fn worktree_changes(&self, record: &Record) -> anyhow::Result<Listed> {
        let (now, changes) = self.work_since(&record.start, &record.paths.cwd)?;
        self.list(&now, &changes)
    }

    pub fn worktree_applied(&self, mut record: Record, state: &TreeId) -> anyhow::Result<()> {
        let state = Snapshot { singles: Default::default(), ..self.load(state)? };
        record.start = self.keep_for(&record.name, &state)?;
        if record.paths.cwd == Path::new(&record.paths.top) {
            record.whole_start = record.start.clone();
        }
        record.write(self.home)
    }

    /// Whether anything in it has not been applied.
    pub fn holds_work(&self, record: &Record) -> anyhow::Result<bool> {
        let WorktreePaths { top, cwd, .. } = &record.paths;
        if !cwd.exists() {
            return Ok(Path::new(top).exists());
        }
        let prefix = cwd.strip_prefix(top)?;
        let (_, own) = self.work_since(&record.start, cwd)?;
        let whole = self.whole_work(record)?;
        let rest = whole.keys().filter(|path| !path.starts_with(prefix));
        // `git status` rewrites the index of a submodule.
        let has_files = own.keys().chain(rest).any(|path| !path.ends_with(".git/index"));
        Ok(has_files || worktree_git::has_stranded_commits(top.as_ref())?)
    }
}

/// The new folders that were left out as rebuildable, though git tracks files in them, or files have
/// been moved there from another of that name.
fn new_folders_with_work(copy: &Path, changes: &Changes) -> Vec<PathBuf> {
    let mut left_out = Vec::new();
    let mut gone = Vec::new();
    for (path, change) in changes {
        if change.new.kind == Kind::Rebuildable && change.old.kind != Kind::Rebuildable {
            left_out.push(path);
        } else if change.old.has_content() && change.new.is_missing() {
            gone.push(path);
        }
    }
    if left_out.is_empty() {
        return Vec::new();
    }
    // A plain copy has no repository, and so nothing that is tracked.
    let tracked =
        worktree_git::paths_in(&git::run(copy, &[&"ls-files", &"-z"]).unwrap_or_default());
    let holders: HashSet<_> = tracked.iter().flat_map(|file| file.ancestors()).collect();
    let has_moved_to = |folder: &Path, file: &Path| {
        let mut namesakes = file.ancestors().filter(|it| it.file_name() == folder.file_name());
        let below = namesakes.find_map(|it| file.strip_prefix(it).ok());
        below.is_some_and(|below| copy.join(folder).join(below).is_file())
    };
    left_out.retain(|folder| {
        holders.contains(folder.as_path()) || gone.iter().any(|file| has_moved_to(folder, file))
    });
    left_out.into_iter().map(|path| copy.join(path)).collect()
}

fn copy_if_there(source: &Source, path: &Path, target: &Path) -> anyhow::Result<()> {
    let from = source.top.join(path);
    let holds_skipped = source.skipped.iter().any(|skipped| skipped.starts_with(path));
    if from.exists() && !holds_skipped && real(&from) == from {
        copy_from_disk(&from, target)
    } else {
        Ok(())
    }
}
