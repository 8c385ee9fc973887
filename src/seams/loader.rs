//! The rows of the running process, and the ways to change them from inside it.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::Serialize;

use crate::kernel::{Context, Definition, Emit, Event, Row, Service};

#[async_trait]
pub trait Loader: Send + Sync {
    /// The ids of the rows that are written but disabled.
    fn disabled(&self) -> Vec<String>;

    /// Enables or disables every row with this id, now and at later starts.
    async fn switch(&self, id: &str, enabled: bool) -> anyhow::Result<()>;

    /// Applies any edits, then unloads and loads the row that `from` sees by this id.
    async fn reload(&self, from: &Context, id: &str) -> anyhow::Result<()>;

    /// The plugins that a row can name without installing anything.
    fn built_in(&self) -> Vec<Definition>;

    /// A preset's rows as YAML, without any config that is not built in: it may hold a key.
    fn rows_of(&self, preset: &str) -> Option<String>;

    /// The row that would mount a draft's plugin, or offer its preset. Nothing of it is run.
    fn row_of(&self, draft: &UnsavedPlugin) -> anyhow::Result<Row>;

    /// What to write for a draft to load at every start. Nothing is written.
    fn files_of(&self, draft: &UnsavedPlugin) -> anyhow::Result<Saved>;
}

/// A plugin, a preset, or a preset with a plugin of its own, that is in no file yet.
#[derive(Clone)]
pub struct UnsavedPlugin {
    pub id: String,
    /// One module of TypeScript.
    pub plugin: Option<String>,
    pub preset: Option<DraftPreset>,
}

#[derive(Clone)]
pub struct DraftPreset {
    pub name: String,
    pub description: String,
    pub extends: Option<String>,
    /// A YAML list.
    pub rows: String,
}

impl DraftPreset {
    /// What its rows call the draft's plugin.
    pub const PLUGIN: &str = "./plugin.ts";
}

pub struct Saved {
    pub files: Vec<(PathBuf, String)>,
    /// Which of them is the plugin.
    pub script: Option<PathBuf>,
    /// The id of the row that they make.
    pub row: String,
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
