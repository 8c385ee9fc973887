//! The composed rows, kept mounted as the settings change.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::outline::Outline;
use super::resolve::Resolved;
use super::settings::{Files, Stamps};
use crate::kernel::{Context, Row, Service, Tree};
use crate::seams::launch::{Launch, Notices};

pub struct Composition {
    pub(super) launch: Arc<Launch>,
    pub(super) notices: Arc<Notices>,
    /// Fixed for the life of the process: a `--patch` file may lie where the agent can write.
    pub(super) outline: Outline,
    /// Of the settings last applied. Held while others are being read and applied.
    pub(super) seen: tokio::sync::Mutex<Stamps>,
    /// The settings in use, which are not always those on disk.
    pub(super) files: Mutex<Files>,
    /// An agent's workspace has held the settings, so an edit to them may be the model's.
    pub(super) exposed: AtomicBool,
    pub(super) rows: Mutex<Vec<Row>>,
    root: Context,
    tree: Tree,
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
        outline: Outline,
    ) -> anyhow::Result<()> {
        let seen = Files::stamps(&launch.home);
        let files = Files::read(&launch.home)?;
        let resolved = outline.resolve(&files)?;
        let composition = Arc::new(Self {
            launch: Arc::new(launch),
            notices,
            outline,
            seen: seen.into(),
            files: files.into(),
            exposed: AtomicBool::new(false),
            rows: Mutex::default(),
            root: root.clone(),
            tree: Tree::new(root),
        });
        root.provide(composition.launch.clone())?;
        root.provide(composition.notices.clone())?;
        root.provide(composition.clone())?;
        composition.apply(resolved).await;
        Ok(())
    }

    pub(super) async fn apply(&self, Resolved { rows, remarks }: Resolved) {
        remarks.lines().for_each(|line| self.notices.post(line));
        self.tree.sync(&rows).await;
        *self.rows.lock() = rows;
        for problem in self.root.problems() {
            self.notices.post(problem);
        }
    }
}
