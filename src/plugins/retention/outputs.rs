//! The files in the temp folder that hold long output.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use crate::seams::retention::Belonging;
use crate::support::file::OUTPUT_PREFIX;

const DAY: Duration = Duration::from_hours(24);

/// Blocks.
pub fn remove(belongings: &BTreeSet<Belonging>) {
    for belonging in belongings {
        if let Belonging::SavedOutput(name) = belonging {
            // A reboot may have taken it.
            let _ = fs::remove_file(std::env::temp_dir().join(name));
        }
    }
}

/// Blocks. Returns the user's files that are older than `days`, or that the newer ones leave no room for.
pub fn beyond(days: u32, bytes: u64) -> BTreeSet<Belonging> {
    let user = rustix::process::getuid().as_raw();
    let mut files = Vec::new();
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if let Ok(name) = entry.file_name().into_string()
            && name.starts_with(OUTPUT_PREFIX)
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
