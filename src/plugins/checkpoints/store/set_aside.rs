//! The ignored files that a finished task made or changed. No commit has them and its worktree is
//! about to go, so they are kept for as long as checkpoints are.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::git;
use super::job::Job;
use super::listing::spell;
use super::worktree::{self, Record};
use super::worktree_ignored::copy_from_disk;
use crate::support::file;
use crate::support::words::counted;

const MOST_NAMED: usize = 3;

fn folder(home: &Path) -> PathBuf {
    home.join(worktree::FOLDER).join(".ignored")
}

impl Job<'_> {
    /// All else must have been committed. Returns a sentence for the user, if there are such files.
    pub fn set_aside(&self, record: &Record) -> anyhow::Result<Option<String>> {
        let top = Path::new(&record.paths.top);
        let listed = git::run(top, &[&"ls-files", &"-z", &"--recurse-submodules"])?;
        let names = listed.split(|byte| *byte == 0);
        let tracked: HashSet<_> = names.map(|name| Path::new(OsStr::from_bytes(name))).collect();
        let mut work = self.whole_work(record)?;
        work.retain(|path, change| {
            let is_gits = path.is_absolute() || path.iter().any(|part| part == ".git");
            change.new.has_content() && !is_gits && !tracked.contains(path.as_path())
        });
        if work.is_empty() {
            return Ok(None);
        }
        // A session that is continued gets its worktree again, under the same name.
        let place = folder(self.home).join(worktree::new_name());
        file::create_folder(&place)?;
        for path in work.keys() {
            copy_from_disk(&top.join(path), &place.join(path))?;
        }
        let names: Vec<_> = work.keys().take(MOST_NAMED).map(|path| spell(path)).collect();
        let more = if work.len() > names.len() { ", and more" } else { "" };
        Ok(Some(format!(
            "{} that git ignores went to {}: {}{more}.",
            counted(work.len(), ["file", "files"]),
            place.display(),
            names.join(", ")
        )))
    }
}

pub fn remove_older_than(home: &Path, days: u32) {
    let limit = Duration::from_hours(24) * days;
    for entry in fs::read_dir(folder(home)).into_iter().flatten().flatten() {
        let made = entry.metadata().and_then(|it| it.modified());
        if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > limit)) {
            // The next collection tries again.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
