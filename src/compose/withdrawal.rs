//! A bundle whose plugin fails takes its patch with it, so that no row is left relying on that plugin.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::catalog;
use super::composition::{Composition, Revision};
use super::entry::{self, Entry, EntryKind};
use super::guards::all_entries;
use super::outline::{A_PATCH, Outline, for_each_named};
use super::project::Project;
use super::safety;
use super::sources::Stamps;
use crate::kernel::{FiberState, Row};
use crate::support::file::Fault;
use crate::support::task;
use crate::support::yaml::Node;

const WITHDRAWN: &str = "this bundle's plugin has not loaded, so its patch is left out";

impl Outline {
    pub(super) fn apply_bundle(&mut self, patch: &Node) -> Result<(), Fault> {
        self.bundle_patches.push(patch.file().to_owned());
        if !self.withdrawn.iter().any(|it| it == patch.file()) {
            return self.apply(patch);
        }
        // Its scripts stay, so that they say what is wrong and can load once that is mended.
        for change in patch.items(A_PATCH)? {
            let Some(rows) = change.get("insert") else { continue };
            let mut rows = Entry::list(&rows, &mut self.remarks)?;
            keep_scripts(&mut rows);
            let Some(group) = entry::id_in(&change)? else {
                self.entries.extend(rows);
                continue;
            };
            for_each_named(&mut self.entries, &group, &mut |entry| {
                if entry.kind != EntryKind::Plugin {
                    entry.children.extend(rows.clone());
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn keep_scripts(rows: &mut Vec<Entry>) {
    rows.retain(|row| row.kind != EntryKind::Plugin || catalog::find(&row.name).is_none());
    for row in rows {
        keep_scripts(&mut row.children);
    }
}

impl Composition {
    /// Mounts the rows, and returns the revision that is in force.
    pub(super) async fn mount_what_works(self: &Arc<Self>, whole: Arc<Revision>) -> Arc<Revision> {
        // A row that has failed and is unchanged is not tried again, so its patch need not return.
        let before = self.in_use();
        let known = self.failed_bundles(&whole, &|row| before.resolved.rows.contains(row));
        let mut in_force = self.without(&whole, &known).await;
        self.tree.sync(&in_force.resolved.rows).await;
        let failed = self.failed_bundles(&whole, &|_| true);
        if failed != known {
            in_force = self.without(&whole, &failed).await;
            self.tree.sync(&in_force.resolved.rows).await;
        }
        self.notices.post_current("remarks", in_force.resolved.remarks.lines());
        *self.withdrawn.lock() = failed;
        in_force
    }

    /// A grant can make a plugin load while no file changes.
    pub(super) fn has_a_bundle_recovered(&self) -> bool {
        let withdrawn = self.withdrawn.lock().clone();
        !withdrawn.is_empty() && self.failed_bundles(&self.in_use(), &|_| true) != withdrawn
    }

    /// The patches with a script that is missing, or whose row is stuck and `counts`.
    fn failed_bundles(&self, revision: &Revision, counts: &dyn Fn(&Row) -> bool) -> Vec<PathBuf> {
        let Revision { outline, resolved, .. } = revision;
        if outline.bundle_patches.is_empty() {
            return Vec::new();
        }
        let mut stuck = self.root.rows();
        stuck.retain(|row| matches!(row.state, FiberState::Failed | FiberState::Pending));
        let has_failed = |entry: &Entry| match &entry.script {
            None => false,
            Some(script) if script.code.is_err() => !resolved.disabled.contains(&entry.id),
            Some(_) => {
                stuck.iter().any(|row| row.id == entry.id)
                    && resolved.rows.iter().any(|row| row.id == entry.id && counts(row))
            }
        };
        let mut failed = all_entries(&outline.entries);
        failed.retain(|entry| has_failed(entry));
        let has_one = |patch: &&PathBuf| failed.iter().any(|entry| entry.origin.file() == *patch);
        outline.bundle_patches.iter().filter(has_one).cloned().collect()
    }

    async fn without(
        self: &Arc<Self>,
        whole: &Arc<Revision>,
        patches: &[PathBuf],
    ) -> Arc<Revision> {
        if patches.is_empty() {
            return whole.clone();
        }
        let this = self.clone();
        let revision = whole.clone();
        let patches = patches.to_vec();
        let composing = task::spawn_blocking(move || this.compose_without(&revision, &patches));
        let reduced = async { anyhow::Ok(composing.await??) };
        reduced.await.unwrap_or_else(|error| {
            self.notices.post(format!("cannot leave out a failed plugin's patch: {error:#}"));
            whole.clone()
        })
    }

    /// The outline stays whole, so that the next revision starts from what is written. It blocks.
    fn compose_without(
        &self,
        whole: &Arc<Revision>,
        patches: &[PathBuf],
    ) -> Result<Arc<Revision>, Fault> {
        let Revision { outline, settings, .. } = &**whole;
        let project = Project::Exactly(outline.project.as_ref());
        let stamps = &mut Stamps::default();
        let reduced =
            self.recipe.outline_without(patches.to_vec(), &outline.own, project, stamps)?;
        let mut resolved = reduced.resolve(settings, &self.launch)?;
        if resolved.rows == whole.resolved.rows {
            return Ok(whole.clone());
        }
        for patch in patches {
            // Going on without a limit that the patch set would be failing open.
            let fault = Fault::new(patch, None, WITHDRAWN);
            resolved.remarks.note_ignored(fault, bears_on_safety(outline, patch));
        }
        Ok(Arc::new(Revision { outline: outline.clone(), settings: settings.clone(), resolved }))
    }
}

fn bears_on_safety(outline: &Outline, patch: &Path) -> bool {
    let is_touched =
        |it: &&Entry| it.origin.file() == patch || it.patched_by.iter().any(|by| by == patch);
    let mut touched = all_entries(&outline.entries).into_iter().filter(is_touched);
    touched.any(|entry| entry.script.is_none() && safety::mentions_safety(&entry.name))
}
