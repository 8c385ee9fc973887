//! The rows of the running process, and the ways to change them from inside it.

use async_trait::async_trait;
use serde::Serialize;

use crate::kernel::{Context, Emit, Event, Service};

#[async_trait]
pub trait Loader: Send + Sync {
    /// The ids of the rows that are written but disabled.
    fn disabled(&self) -> Vec<String>;

    /// Enables or disables every row with this id, now and at later starts.
    async fn switch(&self, id: &str, enabled: bool) -> anyhow::Result<()>;

    /// Applies any edits, then unloads and loads the row that `from` sees by this id.
    async fn reload(&self, from: &Context, id: &str) -> anyhow::Result<()>;
}

impl Service for dyn Loader {
    const NAME: &str = "loader";
}

/// An edit to a plugin, a patch or a preset has been applied.
#[derive(Default, Serialize)]
pub struct Swapped {
    /// The ids of the rows that are new or have changed.
    pub loaded: Vec<String>,
    pub unloaded: Vec<String>,
}

impl Event for Swapped {
    const NAME: &str = "loader/swapped";
}

impl Emit for Swapped {}
