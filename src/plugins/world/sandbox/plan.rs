//! A worker's limits as rules about this machine's paths. Every backend enforces the same plan.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::masked_files::MaskedFile;
use super::plan_builder::SandboxPlanBuilder;
use crate::plugins::world::protocol::{WorkerSetup, expand};
use crate::seams::fs::Restricted;
pub use crate::support::path::{real, trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PathRights {
    Write,
    Read,
    /// Read-only, inside something writable.
    Guarded,
    /// Commands can write it, since git may have to, and any other change is put back afterwards.
    Restored,
    Secret,
    /// A socket, or a folder of them.
    Service,
    /// Beyond what confined reads reach.
    Outside,
}

impl PathRights {
    pub fn is_hidden(self) -> bool {
        matches!(self, Self::Secret | Self::Service | Self::Outside)
    }
}

/// No path in it goes through a link, unless it says so. A path need not exist.
#[derive(Default, Serialize, Deserialize)]
pub struct SandboxPlan {
    pub is_confined: bool,
    /// The deepest rule above a path holds. Where there is none, reading is allowed.
    pub rules: BTreeMap<PathBuf, PathRights>,
    /// The workspace and the added folders.
    pub project: Vec<PathBuf>,
    /// Where a socket that was made outside may be connected to.
    pub sockets: Vec<PathBuf>,
    /// The links that lead to what has been opened.
    pub links: Vec<PathBuf>,
    /// These keep their links. The rules are out of date once one of them is another file.
    pub watched: Vec<PathBuf>,
    /// Files that must stay missing. No mount can ensure that, so they are removed.
    pub forbidden: Vec<PathBuf>,
    /// What runs outside the sandbox, where it lies in a writable folder. These keep their links.
    /// The files of git's own folders are not among them, since commands make more of those.
    pub controls: BTreeSet<PathBuf>,
    /// What the user's settings hide.
    pub hidden: Vec<PathBuf>,
    pub masked: Vec<MaskedFile>,
    /// The rules are out of date once one of these has changed.
    pub mixed_files: Vec<PathBuf>,
    /// Such as GPUs.
    pub devices: Vec<PathBuf>,
    /// For commands. `None` removes one.
    pub variables: BTreeMap<String, Option<String>>,
    /// The links to make in the private caches, each with its target.
    pub cache_links: Vec<(PathBuf, PathBuf)>,
}

impl SandboxPlan {
    pub fn new(setup: &WorkerSetup) -> Self {
        let project = setup.project.iter().map(|folder| real(&expand(folder))).collect();
        let mut plan = Self { project, is_confined: setup.limits.is_some(), ..Self::default() };
        match &setup.limits {
            Some(limits) => SandboxPlanBuilder::new(&mut plan, &setup.project, limits).complete(),
            None => {
                plan.rules.insert("/".into(), PathRights::Write);
            }
        }
        plan
    }

    pub fn access(&self, path: &Path) -> PathRights {
        path.ancestors().find_map(|path| self.rules.get(path).copied()).unwrap_or(PathRights::Read)
    }

    /// Of the rules for `folder` and for what is below it, removes those that are `chosen`.
    pub fn remove_rules_within(
        &mut self,
        folder: &Path,
        chosen: impl Fn(&Path, PathRights) -> bool,
    ) {
        // Paths sort by component, so all that is in a folder comes straight after it.
        let onwards = self.rules.range(folder.to_owned()..);
        let within = onwards.take_while(|(path, _)| path.starts_with(folder));
        let removed = within.filter(|(path, rights)| chosen(path, **rights));
        for path in Vec::from_iter(removed.map(|(path, _)| path.clone())) {
            self.rules.remove(&path);
        }
    }

    /// The rule that would hold at `path` if it had none of its own.
    #[cfg(target_os = "linux")]
    pub fn around(&self, path: &Path) -> PathRights {
        path.parent().map_or(PathRights::Read, |parent| self.access(parent))
    }

    /// Parents come before their children.
    #[cfg(target_os = "linux")]
    pub fn existing(&self) -> impl Iterator<Item = (&Path, PathRights)> {
        let rules = self.rules.iter().map(|(path, access)| (path.as_path(), *access));
        rules.filter(|(path, access)| {
            // A rule that restricts is kept even where there is no telling if its path exists.
            let restricts = !matches!(access, PathRights::Read | PathRights::Write);
            path.exists() || (restricts && is_barred(path))
        })
    }

    /// Whether the path leads into a writable folder, whatever rule it has itself.
    pub fn is_writable(&self, path: &Path) -> bool {
        self.lies_in_writable(&real(path))
    }

    /// The same, for a path that is taken as it is.
    pub fn lies_in_writable(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.rules.get(above) == Some(&PathRights::Write))
    }

    pub fn masked_copy_of(&self, path: &Path) -> Option<&Path> {
        let path = real(path);
        self.masked.iter().find(|masked| masked.original == path)?.copy.as_deref()
    }

    pub fn is_in_project(&self, path: &Path) -> bool {
        self.project.iter().any(|folder| path.starts_with(folder))
    }

    pub fn restricted(&self) -> Vec<Restricted> {
        let restricted = |(path, rights): (&PathBuf, &PathRights)| {
            let path = path.strip_prefix(self.project.first()?).unwrap_or(path).to_owned();
            let is_hidden = rights.is_hidden();
            let is_guarded = matches!(rights, PathRights::Guarded | PathRights::Restored);
            (is_hidden || is_guarded).then_some(Restricted { path, is_hidden })
        };
        self.rules.iter().filter_map(restricted).collect()
    }

    pub fn remove_forbidden(&self) {
        for path in &self.forbidden {
            // This nearly always fails, because the file is missing as it should be.
            let _ = fs::remove_file(path);
        }
    }
}

/// Whether a folder on the way is closed, so that there is no telling if it exists.
pub fn is_barred(path: &Path) -> bool {
    path.try_exists().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}
