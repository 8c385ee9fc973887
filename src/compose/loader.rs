//! The `loader` row: enables, disables and reloads other rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::composition::{Composition, VITAL};
use super::{catalog, entry};
use crate::kernel::{Context, Definition, Live, Plugin, Row, Service};
use crate::seams::loader::{Loader, Saved, UnsavedPlugin};
use crate::seams::settings::{SettingChange, Settings};
use crate::support::task;

/// The settings under which each row's id has `true` or `false`.
pub const SWITCHES: [&str; 2] = ["loader", "enabled"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Wins over a row's own `disabled`.
    #[schemars(skip)]
    enabled: BTreeMap<String, bool>,
}

pub struct RowLoader {
    composition: Arc<Composition>,
    settings: Arc<dyn Settings>,
    config: Live<Config>,
}

impl Plugin for RowLoader {
    const NAME: &str = "loader";
    const ABOUT: &str = "Enables, disables and reloads rows";
    const PROVIDES: &[&str] = &[<dyn Loader>::NAME];
    type Inject = (Arc<Composition>, Arc<dyn Settings>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (composition, settings) = services;
        let this = Self { composition, settings, config: ctx.live(config) };
        Ok(ctx.provide::<dyn Loader>(Arc::new(this))?)
    }
}

#[async_trait]
impl Loader for RowLoader {
    fn disabled(&self) -> Vec<String> {
        self.composition.in_use().resolved.disabled.iter().cloned().collect()
    }

    async fn switch(&self, id: &str, enabled: bool) -> anyhow::Result<()> {
        let is_written = entry::ids(&self.composition.in_use().outline.entries).contains(&id);
        ensure!(is_written, "row `{id}` is in no file, so there is nothing to save");
        ensure!(enabled || !self.is_vital(id), "dsh cannot run without row `{id}`");
        let mut change = SettingChange::set(&[SWITCHES[0], SWITCHES[1], id], enabled);
        // Undoing a switch hands the row back to its patches.
        if self.config.get().enabled.get(id) == Some(&!enabled) {
            change.value = None;
        }
        self.settings.save(vec![change]).await
    }

    async fn reload(&self, from: &Context, id: &str) -> anyhow::Result<()> {
        ensure!(!self.is_vital(id), "dsh stands on row `{id}`; start dsh again to reload it");
        self.composition.reconsider().await;
        let (from, id) = (from.clone(), id.to_owned());
        // A task, so that it is not left unloaded if the caller is cancelled.
        Ok(task::spawn(async move { from.restart(&id).await }).await?)
    }

    fn built_in(&self) -> Vec<Definition> {
        catalog::all().copied().collect()
    }

    fn rows_of(&self, preset: &str) -> Option<String> {
        self.composition.in_use().outline.dump_preset(preset)
    }

    fn row_of(&self, draft: &UnsavedPlugin) -> anyhow::Result<Row> {
        self.composition.try_draft(draft)
    }

    fn files_of(&self, draft: &UnsavedPlugin) -> anyhow::Result<Saved> {
        self.composition.files_of(draft)
    }
}

impl RowLoader {
    fn is_vital(&self, id: &str) -> bool {
        self.composition.root.rows_behind(VITAL).iter().any(|it| it == id)
    }
}
