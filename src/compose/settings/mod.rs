//! The `settings` row: saves the user's settings, and applies them while the process runs.

mod files;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, anyhow, ensure};
use async_trait::async_trait;
use indexmap::IndexMap;
use tokio::task::spawn_blocking;

pub use self::files::{Files, Stamps};
use super::composition::Composition;
use super::entry;
use super::resolve::Resolved;
use crate::kernel::{Context, Definition, NoConfig, Plugin, Row, Service};
use crate::seams::agent::{Agent, Prepare};
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::settings::{Change, Section, Settings};
use crate::support::file;

pub const PLUGINS: &[Definition] = &[Definition::of::<SettingsFile>()];

#[derive(Clone)]
struct SettingsFile(Arc<Composition>);

impl Plugin for SettingsFile {
    const NAME: &str = "settings-file";
    const ABOUT: &str = "saves settings, and applies edits to them without a restart";
    const PROVIDES: &[&str] = &[<dyn Settings>::NAME];

    type Inject = Arc<Composition>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, composition: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let settings = Self(composition);
        ctx.on_parallel(settings.clone(), |settings, prepare: Arc<Prepare>| async move {
            settings.refresh().await;
            settings.note_reach(&prepare.0.agent);
            Ok(())
        });
        Ok(ctx.provide::<dyn Settings>(Arc::new(settings))?)
    }
}

#[async_trait]
impl Settings for SettingsFile {
    fn sections(&self) -> Vec<Section> {
        let mut sections = IndexMap::new();
        collect_sections(&self.0.rows.lock(), &mut sections);
        sections.into_values().collect()
    }

    async fn save(&self, changes: Vec<Change>) -> anyhow::Result<()> {
        self.update(move |composition| write(composition, &changes)).await
    }

    async fn refresh(&self) {
        if *self.0.seen.lock().await == Files::stamps(&self.0.launch.home) {
            return;
        }
        let reading = self.update(|composition| {
            let files = trusted(composition, Files::read(&composition.launch.home)?);
            Ok((composition.outline.resolve(&files)?, files))
        });
        if let Err(error) = reading.await {
            self.0.notices.post(format!("{error:#} (the earlier settings stay in use)"));
        }
    }
}

impl SettingsFile {
    /// Comes before every step, and so before anything that the model can do.
    fn note_reach(&self, agent: &Agent) {
        let policy = agent.ctx().get::<dyn SandboxPolicy>();
        if policy.is_some_and(|it| Files::lie_in(&self.0.launch.home, &it.workspace(agent))) {
            self.0.exposed.store(true, Ordering::Relaxed);
        }
    }

    /// Mounts what `resolve` comes to. It is a task of its own, so that a caller who is cancelled
    /// cannot leave the rows half changed.
    async fn update(
        &self,
        resolve: impl FnOnce(&Composition) -> anyhow::Result<(Resolved, Files)> + Send + 'static,
    ) -> anyhow::Result<()> {
        let composition = self.0.clone();
        let task = tokio::spawn(async move {
            let mut seen = composition.seen.lock().await;
            // Taken before the files are read, so that no edit can fall between the two.
            let stamps = Files::stamps(&composition.launch.home);
            let shared = composition.clone();
            let (resolved, files) = spawn_blocking(move || resolve(&shared)).await??;
            composition.apply(resolved).await;
            *composition.files.lock() = files;
            *seen = stamps;
            Ok(())
        });
        task.await?
    }
}

/// The files on disk, unless the model could have widened its own sandbox by editing them.
fn trusted(composition: &Composition, on_disk: Files) -> Files {
    let in_use = composition.files.lock();
    if !composition.exposed.load(Ordering::Relaxed) || in_use.says_the_same_as(&on_disk) {
        return on_disk;
    }
    composition.notices.post(format!(
        "an edit to the settings in {} is not applied, since they lie in the workspace and the \
        model could have made it; check them, then restart dsh to apply it",
        composition.launch.home.display()
    ));
    in_use.clone()
}

/// Blocks. Nothing is written unless every row accepts the result.
fn write(composition: &Composition, changes: &[Change]) -> anyhow::Result<(Resolved, Files)> {
    let Composition { launch, outline, .. } = composition;
    let _lock = file::lock(&launch.home)
        .with_context(|| format!("cannot write in {}", launch.home.display()))?;
    let before = Files::read(&launch.home)?;
    let (mut after, mut in_use) = (before.clone(), trusted(composition, before.clone()));
    for Change { path, value } in changes {
        let (id, keys) = path.split_first().context("a change must name a section")?;
        ensure!(entry::ids(&outline.entries).contains(&id.as_str()), "there is no row `{id}`");
        after = after.with(id, keys, value.as_ref())?;
        in_use = in_use.with(id, keys, value.as_ref())?;
    }
    outline.resolve(&after).map_err(|fault| match outline.resolve(&before) {
        Err(already) => already.into(),
        // Its line is in a text that the user will never see.
        Ok(_) => anyhow!(fault.message),
    })?;
    let resolved = outline.resolve(&in_use)?;
    after.write_over(&before)?;
    Ok((resolved, in_use))
}

/// Rows that share an id across presets share a section, which shows the first of them.
fn collect_sections(rows: &[Row], sections: &mut IndexMap<String, Section>) {
    for row in rows {
        let schema = (row.plugin.schema)();
        let keys = schema.get("properties").and_then(|keys| keys.as_object());
        if keys.is_some_and(|keys| !keys.is_empty()) {
            let (id, about, value) = (row.id.clone(), row.plugin.about, row.config.clone());
            sections.entry(id.clone()).or_insert(Section { id, about, schema, value });
        }
    }
    rows.iter().for_each(|row| collect_sections(&row.children, sections));
}
