//! Files by name: the oldest first, and those that git ignores after all others.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::{DirEntry, WalkState};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::super::may_read;
use super::pattern::Pattern;
use super::walk::{SearchWalk, is_folder};
use super::{FirstSorted, Searched, found, shown};
use crate::plugins::world::sandbox::SandboxPlan;
use crate::seams::fs::Search;
use crate::support::walk::builder;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GlobMatch {
    is_ignored: bool,
    modified: Option<SystemTime>,
    path: PathBuf,
}

pub fn glob(
    cwd: &Path,
    search: &Search,
    plan: &SandboxPlan,
    stop: &CancellationToken,
) -> Searched<String> {
    let mut walk = SearchWalk::new(cwd, search, plan, stop)?;
    let pattern = &Pattern::new(&walk.root, &search.pattern)?;
    walk.root.clone_from(&pattern.base);
    let outside = may_read(plan, &walk.root)?;
    let (listed, ignored_folders) = (FirstSorted::new(search.limit), &Mutex::new(Vec::new()));
    let list = &|file: DirEntry, is_ignored| {
        let modified = file.metadata().ok().and_then(|it| it.modified().ok());
        listed.add(GlobMatch { is_ignored, modified, path: file.into_path() });
    };
    if walk.root.exists() {
        // The ignore rules are asked only about folders and matches, which are few.
        let rules = builder(&walk.root);
        walk.run(builder(&walk.root).standard_filters(false), || {
            let mut rules = rules.build_matchers();
            move |entry: DirEntry| {
                let mut is_ignored = |is_folder| {
                    let path = pattern.below_base(entry.path());
                    rules.iter_mut().any(|it| it.matched(path, is_folder).is_ignore())
                };
                if !is_folder(&entry) {
                    if pattern.matches(entry.path()) {
                        let is_ignored = is_ignored(false);
                        list(entry, is_ignored);
                    }
                } else if !pattern.reaches_into(entry.path()) {
                    return WalkState::Skip;
                } else if is_ignored(true) {
                    ignored_folders.lock().push(entry.into_path());
                    return WalkState::Skip;
                }
                WalkState::Continue
            }
        })?;
    }
    let mut folders = std::mem::take(&mut *ignored_folders.lock());
    if let Some(first) = folders.pop().filter(|_| !listed.ends_at(|last| !last.is_ignored)) {
        let mut ignored = builder(&first);
        for folder in folders {
            ignored.add(folder);
        }
        walk.run(ignored.standard_filters(false), || {
            move |entry: DirEntry| {
                if is_folder(&entry) {
                    if !pattern.reaches_into(entry.path()) {
                        return WalkState::Skip;
                    }
                } else if pattern.matches(entry.path()) {
                    list(entry, true);
                }
                WalkState::Continue
            }
        })?;
    }
    let paths = listed.kept.into_inner().into_iter().map(|it| shown(cwd, &it.path));
    Ok((found(paths, search.limit, walk.skipped()), outside))
}
