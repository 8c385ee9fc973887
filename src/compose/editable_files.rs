//! Which of the user's own files the model could have edited. Applying such an edit unasked would
//! let it widen its own sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::recipe::Recipe;
use super::settings::Files;
use super::sources::Sources;
use crate::core::trust::Claim;

pub struct EditableFiles {
    home: PathBuf,
    /// Of the agents that have run a tool which can write. What it started may still be running.
    workspaces: Mutex<BTreeSet<PathBuf>>,
    /// An agent's workspace has held the settings.
    settings: AtomicBool,
}

impl EditableFiles {
    pub fn new(recipe: &Recipe) -> Self {
        // So that `--trust-project` covers no edit.
        admits_edits(recipe, &Sources::default(), &Sources::default());
        let (workspaces, settings) = Default::default();
        Self { home: recipe.home().to_owned(), workspaces, settings }
    }

    pub fn note_step(&self, workspace: &Path) {
        if Files::lie_in(&self.home, workspace) {
            self.settings.store(true, Ordering::Relaxed);
        }
    }

    pub fn note_write(&self, workspace: PathBuf) {
        self.workspaces.lock().insert(workspace);
    }

    pub fn covers_settings(&self) -> bool {
        self.settings.load(Ordering::Relaxed)
    }

    /// A sandbox opens more than the workspace, so only the home is taken to be out of reach.
    pub fn covers(&self, path: &Path) -> bool {
        let workspaces = self.workspaces.lock().clone();
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let lies_in = |folder: PathBuf| path.ancestors().any(|it| real(it).starts_with(&folder));
        !workspaces.is_empty()
            && (!path.starts_with(&self.home) || workspaces.iter().map(|it| real(it)).any(lies_in))
    }
}

/// Whether the user agrees to what has changed between the two, all of it within reach.
pub fn admits_edits(recipe: &Recipe, before: &Sources, after: &Sources) -> bool {
    let files = after.contradicts(before).then(|| after.changes_since(before));
    recipe.trust.admits(Claim {
        name: "edits",
        folder: recipe.workspace.clone(),
        files: files.unwrap_or_default(),
        effects: vec!["applies an edit to files of yours that the model can write".to_owned()],
    })
}
