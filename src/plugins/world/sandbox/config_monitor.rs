//! Notices changes to git's and agents' configuration that the backend could not prevent: no mount
//! covers a path that is missing, and Landlock cannot close a part of a writable folder.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::plan::SandboxPlan;
use super::watch::{CompareBy, PathWatch};

/// How many entries of one folder are watched, so that a huge one does not delay a command.
const MOST_ENTRIES: usize = 200;

pub struct ConfigMonitor {
    plan: Arc<SandboxPlan>,
    watch: PathWatch,
}

impl ConfigMonitor {
    pub fn set(plan: Arc<SandboxPlan>) -> Self {
        let paths = plan.controls.iter().flat_map(|control| {
            let entries = fs::read_dir(control).into_iter().flatten().flatten();
            entries.take(MOST_ENTRIES).map(|entry| entry.path()).chain([control.clone()])
        });
        Self { watch: PathWatch::new(paths, CompareBy::Entries), plan }
    }

    /// What has changed since, as a list for the user to read.
    pub fn tripped(&self) -> String {
        let changed = Vec::from_iter(self.watch.changed());
        let mut controls = Vec::from_iter(&self.plan.controls);
        controls.retain(|control| changed.iter().any(|path| path.starts_with(control)));
        controls.dedup_by(|later, earlier| later.starts_with(earlier));
        let workspace = self.plan.project.first().map_or(Path::new(""), |it| it);
        let names = controls.iter().map(|path| path.strip_prefix(workspace).unwrap_or(path));
        Vec::from_iter(names.map(Path::to_string_lossy)).join(", ")
    }
}
