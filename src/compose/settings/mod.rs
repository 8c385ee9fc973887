//! The `settings` row: saves the user's settings, and applies them while the process runs.

mod files;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context as _, anyhow, ensure};
use async_trait::async_trait;
use indexmap::IndexMap;
use serde_json::Value;

pub use self::files::{Files, sections_of};
use super::composition::{Composition, Revision};
use super::entry;
use super::sources::Stamps;
use crate::core::agent::Prepare;
use crate::core::trust::TrustChanged;
use crate::kernel::{Context, NoConfig, Plugin, Row, Service};
use crate::plugins::script::SCRIPT;
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::settings::{SettingChange, Settings, SettingsSection};
use crate::seams::tools::Guard;
use crate::support::file;
use crate::support::yaml::{Node, lookup};

pub struct SettingsFile(Arc<Composition>);

impl Plugin for SettingsFile {
    const NAME: &str = "settings-file";
    const ABOUT: &str = "Saves settings, and applies edits to them without a restart";
    const PROVIDES: &[&str] = &[<dyn Settings>::NAME];

    type Inject = Arc<Composition>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, composition: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        // Comes before every step, and so before anything that the model can do.
        ctx.on_parallel(composition.clone(), |composition, prepare: Arc<Prepare>| async move {
            composition.refresh().await;
            let agent = &prepare.0.agent;
            if let Some(policy) = agent.ctx().get::<dyn SandboxPolicy>() {
                composition.reach.note_step(&policy.workspace(agent));
            }
            Ok(())
        });
        ctx.on_parallel(composition.clone(), |composition, _: Arc<TrustChanged>| async move {
            composition.reconsider().await;
            Ok(())
        });
        ctx.intercept(composition.clone(), Composition::check_guards);
        let guarded = composition.clone();
        ctx.on_bail(move |Guard(call): &Guard| {
            if call.access.writes() {
                let policy = call.agent().ctx().get::<dyn SandboxPolicy>()?;
                guarded.reach.note_write(policy.workspace(call.agent()));
            }
            None
        });
        Ok(ctx.provide::<dyn Settings>(Arc::new(Self(composition)))?)
    }
}

#[async_trait]
impl Settings for SettingsFile {
    fn sections(&self) -> Vec<SettingsSection> {
        let mut sections = IndexMap::new();
        collect_sections(&self.0.in_use().resolved.rows, &mut sections);
        sections.into_values().collect()
    }

    fn configs(&self) -> Vec<Value> {
        let revision = self.0.in_use();
        let mut rows: Vec<_> = revision.resolved.rows.iter().collect();
        let mut configs = Vec::new();
        while let Some(row) = rows.pop() {
            rows.extend(&row.children);
            // A script's row also holds its text.
            let is_script = row.plugin.name == SCRIPT.name;
            configs.push(if is_script { &row.config["config"] } else { &row.config }.clone());
        }
        configs
    }

    fn own(&self, path: &[String]) -> Value {
        let Some((id, keys)) = path.split_first() else { return Value::Null };
        let revision = self.0.in_use();
        let newest_in = |sections: &[(String, Node)]| {
            let of_row = sections.iter().rev().filter(|(row, _)| row == id);
            of_row.filter_map(|(_, section)| lookup(section.value(), keys)).next().cloned()
        };
        if let Some(value) = newest_in(revision.settings.sections()) {
            return value;
        }
        if newest_in(&revision.outline.sections).is_some() {
            return Value::Null;
        }
        let row = revision.resolved.rows.iter().find(|row| row.id == *id);
        row.and_then(|row| lookup(&row.config, keys)).cloned().unwrap_or_default()
    }

    async fn save(&self, changes: Vec<SettingChange>) -> anyhow::Result<()> {
        self.0.update(move |composition, seen| write(composition, &changes, seen).map(Some)).await
    }

    async fn refresh(&self) {
        self.0.refresh().await;
    }
}

/// The files on disk, unless the model could have widened its own sandbox by editing them.
pub fn trusted(composition: &Composition, on_disk: Files) -> Files {
    let in_use = &composition.in_use().settings;
    if !composition.reach.covers_settings() || in_use.says_the_same_as(&on_disk) {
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
fn write(
    composition: &Composition,
    changes: &[SettingChange],
    seen: &mut Stamps,
) -> anyhow::Result<Revision> {
    let (home, outline) = (&composition.launch.home, composition.in_use().outline.clone());
    let _lock = file::lock(home).with_context(|| format!("cannot write in {}", home.display()))?;
    let before = Files::read_noting(home, seen)?;
    let (mut after, mut settings) = (before.clone(), trusted(composition, before.clone()));
    for SettingChange { path, value } in changes {
        let (id, keys) = path.split_first().context("a change must name a section")?;
        ensure!(entry::ids(&outline.entries).contains(&id.as_str()), "there is no row `{id}`");
        after = after.with(id, keys, value.as_ref())?;
        settings = settings.with(id, keys, value.as_ref())?;
        let sections = outline.sections.iter().filter(|(row, _)| row == id);
        for winner in sections.filter_map(|(_, section)| section.at(keys)) {
            let message = format!("this wins over your own `{}` here", path.join("."));
            composition.notices.post(winner.fault(message).to_string());
        }
    }
    let resolve = |settings| outline.resolve(settings, &composition.launch);
    resolve(&after).map_err(|fault| match resolve(&before) {
        Err(already) => already.into(),
        // Its line is in a text that the user will never see.
        Ok(_) => anyhow!(fault.message),
    })?;
    let resolved = resolve(&settings)?;
    after.write_over(&before)?;
    Ok(Revision { outline, settings, resolved })
}

/// Rows that share an id across presets share a section, which shows the first of them.
fn collect_sections(rows: &[Row], sections: &mut IndexMap<String, SettingsSection>) {
    for row in rows {
        let schema = (row.plugin.schema)();
        let keys = schema.get("properties").and_then(|keys| keys.as_object());
        if keys.is_some_and(|keys| !keys.is_empty()) {
            let (id, about, value) = (row.id.clone(), row.plugin.about, row.config.clone());
            sections.entry(id.clone()).or_insert(SettingsSection { id, about, schema, value });
        }
    }
    for row in rows {
        collect_sections(&row.children, sections);
    }
}
