//! Whether a plugin's grants cover a path, and what to ask for if they do not.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::FileFailure;
use crate::support::path::{expand, real, trace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PathUse {
    /// Only whether it exists, and its kind, size and times.
    Look,
    Read,
    Write,
    MakeFolder,
    /// Takes the name away or gives it anew, and with it all that lies below.
    Replace,
}

impl PathUse {
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Look | Self::Read)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reach {
    pub workspace: PathBuf,
    /// Absolute, under `~`, or relative to the workspace.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// No grant opens it. Only a workspace that lies inside it can be reached.
    pub closed: Option<PathBuf>,
}

impl Reach {
    /// `path` has no links left in it.
    pub fn admit(&self, path: &Path, path_use: PathUse) -> Result<(), FileFailure> {
        let workspace = real(&expand(&self.workspace));
        if path_use == PathUse::Look && workspace.starts_with(path) {
            return Ok(());
        }
        if self.is_closed(&workspace, path, path_use) {
            return Err(FileFailure::Forbidden(why_closed(path)));
        }
        let is_write = path_use.is_write();
        let readable = if is_write { &[][..] } else { &self.read };
        // The folders on the way to what is granted can be seen, and made if they are missing.
        let may_lead_there = matches!(path_use, PathUse::Look | PathUse::MakeFolder);
        for entry in self.write.iter().chain(readable) {
            let root = root_of(&workspace, entry);
            if path.starts_with(&root) || (may_lead_there && root.starts_with(path)) {
                return Ok(());
            }
        }
        let entry = entry_for(&workspace, path, path_use).to_string_lossy().into_owned();
        Err(FileFailure::Ungranted { path: path.to_owned(), entry, is_write })
    }

    fn is_closed(&self, workspace: &Path, path: &Path, path_use: PathUse) -> bool {
        let Some(closed) = self.closed.as_deref().map(real) else { return false };
        let would_move_it = path_use == PathUse::Replace && closed.starts_with(path);
        would_move_it || lies_in_closed(&closed, workspace, path)
    }

    /// A grant leads where its links do, so a link on the way to one would turn it on any folder.
    /// `source` is what is about to be given the name `path`. Without one it is a new link.
    pub fn refuse_detour(&self, path: &Path, source: Option<&Path>) -> Result<(), FileFailure> {
        let workspace = real(&expand(&self.workspace));
        let mut waypoints = Vec::new();
        for entry in self.write.iter().chain(&self.read) {
            let written = workspace.join(expand(entry));
            waypoints.extend(written.ancestors().map(real));
            waypoints.extend(trace(&written).1);
        }
        let mut below = waypoints.iter().filter_map(|waypoint| waypoint.strip_prefix(path).ok());
        let has_link = |path: &Path| !trace(path).1.is_empty();
        if below.any(|rest| source.is_none_or(|source| has_link(&source.join(rest)))) {
            let why = format!("a link at {} would change where a grant leads", path.display());
            return Err(FileFailure::Forbidden(why));
        }
        Ok(())
    }
}

/// A workspace that lies inside the closed folder stays open. None of the paths has links in it.
pub fn lies_in_closed(closed: &Path, workspace: &Path, path: &Path) -> bool {
    let is_workspace_inside = workspace.starts_with(closed) && workspace != closed;
    path.starts_with(closed) && !(is_workspace_inside && path.starts_with(workspace))
}

pub fn why_closed(path: &Path) -> String {
    format!("no plugin may reach {}, where dsh keeps its files", path.display())
}

/// A link that came with the workspace must not widen a grant, though `/tmp` may be one.
fn root_of(workspace: &Path, entry: &Path) -> PathBuf {
    let written: PathBuf = workspace.join(expand(entry)).components().collect();
    if written.starts_with(workspace) && written.iter().all(|name| name != "..") {
        written
    } else {
        real(&written)
    }
}

/// Wide enough that the plugin need not ask for each file, and never a whole home unless that
/// itself is to be listed.
fn entry_for(workspace: &Path, path: &Path, path_use: PathUse) -> PathBuf {
    let home = real(&expand(Path::new("~")));
    if let Ok(inside) = path.strip_prefix(workspace)
        && !home.starts_with(workspace)
    {
        // A plugin that keeps its notes in a hidden folder need not write the user's code.
        let hidden = inside.iter().next().filter(|name| name.as_encoded_bytes().starts_with(b"."));
        return hidden.filter(|_| path_use.is_write()).unwrap_or(".".as_ref()).into();
    }
    let is_folder = path_use == PathUse::MakeFolder || path.is_dir();
    let holds_too_much = |folder: &Path| home.starts_with(folder) || workspace.starts_with(folder);
    let is_temp = |folder: &Path| folder == real(&std::env::temp_dir());
    let entry = match path.parent() {
        // Temporary names are new each time.
        Some(parent) if is_temp(parent) && path_use.is_write() => parent,
        Some(parent) if !is_folder && !holds_too_much(parent) => parent,
        _ => path,
    };
    match entry.strip_prefix(&home) {
        Ok(inside) => Path::new("~").join(inside).components().collect(),
        Err(_) => entry.to_owned(),
    }
}

pub fn resolve(path: &Path, follows_last_link: bool) -> PathBuf {
    let path = expand(path);
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !follows_last_link => real(parent).join(name),
        _ => real(&path),
    }
}
