//! The files that hold long output.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::seams::retention::Belonging;
use crate::support::saved_output::{FOLDERS, PREFIX};

const DAY: Duration = Duration::from_hours(24);

/// Each process's own, and then the temp folder, where 0.1.0 kept its files.
fn folders(home: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.join(FOLDERS)).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).chain([std::env::temp_dir()]).collect()
}

/// Blocks.
pub fn remove(home: &Path, belongings: &BTreeSet<Belonging>) {
    let folders = folders(home);
    for belonging in belongings {
        if let Belonging::SavedOutput(name) = belonging {
            for folder in &folders {
                // It is in one of them at most.
                let _ = fs::remove_file(folder.join(name));
            }
        }
    }
}

/// Blocks. Removes the empty folders of processes that are long gone.
pub fn remove_empty_folders(home: &Path) {
    for entry in fs::read_dir(home.join(FOLDERS)).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|folder| folder.modified());
        if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > DAY)) {
            // This fails for one that holds a file.
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// Blocks. Returns the user's files that are older than `days`, or that the newer ones leave no room for.
pub fn beyond(home: &Path, days: u32, bytes: u64) -> BTreeSet<Belonging> {
    let user = rustix::process::getuid().as_raw();
    let mut files = Vec::new();
    for entry in folders(home).iter().flat_map(fs::read_dir).flatten().flatten() {
        if let Ok(name) = entry.file_name().into_string()
            && name.starts_with(PREFIX)
            && let Ok(file) = entry.metadata()
            && file.uid() == user
        {
            files.push((name, file));
        }
    }
    files.sort_unstable_by_key(|(_, file)| Reverse(file.mtime()));
    let mut total = 0;
    let mut surplus = BTreeSet::new();
    for (name, file) in files {
        total += file.len();
        let age = file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        // A running command may be writing to one that no log names yet.
        let is_settled = age > Duration::from_hours(1);
        if is_settled && (age > DAY * days || total > bytes) {
            surplus.insert(Belonging::SavedOutput(name));
        }
    }
    surplus
}
