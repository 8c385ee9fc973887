//! The composed rows, kept mounted as their files change.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::editable_files::EditableFiles;
use super::outline::Outline;
use super::recipe::{ComposedOutline, Recipe};
use super::resolve::ResolvedRows;
use super::settings::Files;
use super::sources::Stamps;
use crate::core::agent::Agents;
use crate::kernel::{Context, Service, Tree};
use crate::seams::launch::{App, Launch, Notices};
use crate::seams::loader::{Loader, Swapped};
use crate::seams::presets::Presets;
use crate::seams::sandbox::OutsideCode;
use crate::seams::settings::Settings;
use crate::support::task;

/// Open agents hold on to these, or could not undo their loss. What they stand on stays loaded.
pub const VITAL: &[&str] = &[
    <dyn App>::NAME,
    <dyn Agents>::NAME,
    <dyn Presets>::NAME,
    <dyn Settings>::NAME,
    <dyn Loader>::NAME,
];

pub struct Composition {
    pub(super) launch: Arc<Launch>,
    pub(super) notices: Arc<Notices>,
    pub(super) recipe: Recipe,
    pub(super) reach: EditableFiles,
    /// Of the files last read. Held while others are being read and applied.
    pub(super) seen: tokio::sync::Mutex<Stamps>,
    pub(super) root: Context,
    outside_code: Arc<OutsideCode>,
    in_use: Mutex<Arc<Revision>>,
    /// The patches of the bundles whose plugin has failed.
    pub(super) withdrawn: Mutex<Vec<PathBuf>>,
    pub(super) tree: Tree,
}

/// One state of the user's files, which is not always the one on disk, and the rows that it makes.
pub(super) struct Revision {
    pub outline: Arc<Outline>,
    pub settings: Files,
    pub resolved: ResolvedRows,
}

impl Service for Composition {
    const NAME: &str = "composition";
}

impl Composition {
    /// Checks every config, then mounts the rows in `root`. A row that does not load is a notice.
    pub async fn mount(
        root: &Context,
        launch: Launch,
        notices: Arc<Notices>,
        ComposedOutline { outline, recipe, mut stamps }: ComposedOutline,
    ) -> anyhow::Result<()> {
        let settings = Files::read_noting(&launch.home, &mut stamps)?;
        let resolved = outline.resolve(&settings, &launch)?;
        let revision = Arc::new(Revision { outline: Arc::new(outline), settings, resolved });
        let composition = Arc::new(Self {
            launch: Arc::new(launch),
            notices,
            reach: EditableFiles::new(&recipe),
            recipe,
            seen: stamps.into(),
            root: root.clone(),
            outside_code: Arc::default(),
            in_use: revision.clone().into(),
            withdrawn: Mutex::default(),
            tree: Tree::new(root).with_vital_services(VITAL),
        });
        root.provide(composition.launch.clone())?;
        root.provide(composition.notices.clone())?;
        root.provide(composition.recipe.trust.clone())?;
        root.provide(composition.outside_code.clone())?;
        root.provide(composition.clone())?;
        composition.apply(revision).await;
        Ok(())
    }

    pub(super) fn in_use(&self) -> Arc<Revision> {
        self.in_use.lock().clone()
    }

    /// Mounts what `revise` comes to, if anything. It may block. All this is a task of its own, so
    /// that a caller who is cancelled cannot leave the rows half changed.
    pub(super) async fn update(
        self: &Arc<Self>,
        revise: impl FnOnce(&Self, &mut Stamps) -> anyhow::Result<Option<Revision>> + Send + 'static,
    ) -> anyhow::Result<()> {
        let this = self.clone();
        let task = task::spawn(async move {
            let mut seen = this.seen.lock().await;
            let (shared, mut stamps) = (this.clone(), seen.clone());
            let revising = move || revise(&shared, &mut stamps).map(|it| (it, stamps));
            let (revision, stamps) = task::spawn_blocking(revising).await??;
            if let Some(revision) = revision.map(Arc::new) {
                let before = this.in_use();
                this.apply(revision.clone()).await;
                this.announce(&before, &revision);
            }
            *seen = stamps;
            Ok(())
        });
        task.await?
    }

    async fn apply(self: &Arc<Self>, revision: Arc<Revision>) {
        self.notices.post_current("remarks", revision.resolved.remarks.lines());
        // The sandbox knows the home's own files by their names.
        let files = revision.own_files().into_iter();
        self.outside_code.add(files.filter(|file| !file.starts_with(&self.launch.home)));
        let revision = self.mount_what_works(revision).await;
        *self.in_use.lock() = revision;
        self.notices.post_current("rows", self.root.problems());
    }

    /// A change to the settings alone is not news.
    fn announce(&self, before: &Revision, after: &Revision) {
        if after.outline.is_made_like(&before.outline) {
            return;
        }
        let (old, new, live) = (&before.resolved.rows, &after.resolved.rows, self.root.rows());
        let status = |id: &str| live.iter().find(|it| it.id == id);
        let loaded = new.iter().filter(|row| {
            !old.contains(row) && status(&row.id).is_some_and(|it| it.problem.is_none())
        });
        let unloaded = old.iter().filter(|row| status(&row.id).is_none());
        self.root.emit(&Swapped {
            loaded: loaded.map(|row| row.id.clone()).collect(),
            unloaded: unloaded.map(|row| row.id.clone()).collect(),
        });
    }
}
