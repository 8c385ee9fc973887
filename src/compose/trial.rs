//! Composes one plugin or preset that is not in use yet, to see what it comes to.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::code::Named;
use super::composition::Composition;
use super::entry::{self, Entry, EntryKind};
use super::outline::{Outline, PRESET_ABOUT, PRESET_ROWS, PRESETS, is_preset_id};
use super::package::PLUGINS;
use super::resolve::ResolvedRows;
use super::sources::{Disk, Reader, Sources, Stamps};
use super::{catalog, shipped};
use crate::kernel::Row;
use crate::plugins::script::{Code, Config, SCRIPT, Snapshot};
use crate::seams::loader::{DraftPreset, Saved, UnsavedPlugin};
use crate::support::yaml::{self, Node};

/// A row that runs a script.
pub struct ScriptRow {
    pub id: String,
    pub main: PathBuf,
    pub modules: Snapshot,
    pub config: Value,
}

impl Composition {
    /// The scripts of the plugin or bundle at `path`, and what was passed over in its patch.
    pub fn try_plugin(
        &self,
        id: &str,
        path: &Path,
    ) -> anyhow::Result<(Vec<ScriptRow>, Vec<String>)> {
        let (nothing, stamps, in_use) = (Sources::default(), &mut Stamps::default(), self.in_use());
        let reader = &mut Reader::new(Disk::Foreign, &nothing, stamps);
        let mut outline = Outline::clone(&in_use.outline);
        outline.add_plugin(id, path, reader)?;
        outline.read_scripts(&self.recipe.profile, reader);
        let resolved = outline.resolve(&in_use.settings, &self.launch)?;
        if let Some(broken) = resolved.remarks.left_out.first() {
            bail!(broken.fault.clone());
        }
        let mut scripts = Vec::new();
        collect_scripts(&resolved.rows, &mut scripts);
        let remarks = resolved.remarks.lines().filter(|it| it.contains(&*path.to_string_lossy()));
        Ok((scripts, remarks.collect()))
    }

    /// The patch that turns the built-in plugin `name` on. Tools go in every mode but Minimal.
    pub fn patch_that_enables(&self, name: &str) -> anyhow::Result<Value> {
        ensure!(catalog::find(name).is_some(), "it needs Node, and dsh has none like it built in");
        let enable = |among: &[Entry], group: Option<&str>| match (
            among.iter().find(|it| it.name == name),
            group,
        ) {
            (Some(row), _) => json!({ "id": row.id, "disabled": false }),
            (None, Some(group)) => json!({ "id": group, "insert": [{ "name": name }] }),
            (None, None) => json!({ "insert": [{ "name": name }] }),
        };
        let entries = &self.in_use().outline.entries;
        let modes = entries
            .iter()
            .filter(|it| matches!(&it.kind, EntryKind::Preset { id, .. } if id != "minimal"));
        let has_it = |among: &[Entry]| among.iter().any(|it| it.name == name);
        let is_of_modes = name.starts_with("tool-") || modes.clone().any(|it| has_it(&it.children));
        Ok(if is_of_modes && !has_it(entries) {
            modes.map(|mode| enable(&mode.children, Some(&mode.id))).collect()
        } else {
            json!([enable(entries, None)])
        })
    }

    /// The row that mounts a draft's plugin, or that offers its preset.
    pub(super) fn try_draft(&self, draft: &UnsavedPlugin) -> anyhow::Result<Row> {
        let code = draft.plugin.clone().map(|source| Code::Text { source });
        let Some(preset) = &draft.preset else {
            let config = Config { code: code.context("it has no code")?, config: json!({}) };
            return Ok(Row { config: json!(config), ..Row::new(&draft.id, SCRIPT) });
        };
        let in_use = self.in_use();
        let mut outline = Outline::default();
        let (rows, about) = (Node::parse(PRESET_ROWS, &preset.rows)?, about(preset));
        let about = Node::parse(PRESET_ABOUT, about)?;
        // Nobody has approved it yet, and an expression sees the environment.
        rows.refuse_scripts()?;
        let mut entry = Entry::preset(&draft.id, None, rows, Some(about), &mut outline.remarks)?;
        attach(&mut entry.children, code.as_ref());
        outline.entries.push(entry.extending(&in_use.outline.entries)?);
        let ResolvedRows { mut rows, remarks, .. } =
            outline.resolve(&in_use.settings, &self.launch)?;
        let remarks: Vec<_> = remarks.lines().filter(|it| it.starts_with(PRESET_ROWS)).collect();
        ensure!(remarks.is_empty(), remarks.join("\n"));
        rows.pop().context("it is disabled")
    }

    /// Where a draft goes in the home.
    pub(super) fn files_of(
        &self,
        UnsavedPlugin { id, plugin, preset }: &UnsavedPlugin,
    ) -> anyhow::Result<Saved> {
        ensure!(is_preset_id(id), "an id has only `a-z`, `0-9` and `-`");
        let (home, in_use) = (&self.launch.home, self.in_use());
        ensure!(!in_use.outline.safe, "in safe mode nothing that is saved would load");
        let (row, script, mut files) = match preset {
            None => (id.clone(), home.join(PLUGINS).join(format!("{id}.ts")), Vec::new()),
            Some(preset) => {
                ensure!(shipped::names("presets").all(|it| it != id), "mode `{id}` is built in");
                let folder = home.join(PRESETS).join(id);
                let (about, rows) = (folder.join(PRESET_ABOUT), folder.join(PRESET_ROWS));
                let files = vec![(about, self::about(preset)), (rows, preset.rows.clone())];
                (format!("preset-{id}"), folder.join(DraftPreset::PLUGIN), files)
            }
        };
        let script: PathBuf = script.components().collect();
        files.extend(plugin.clone().map(|source| (script.clone(), source)));
        let is_replaced = files.iter().any(|(path, _)| path.exists());
        let is_taken = entry::ids(&in_use.outline.entries).contains(&row.as_str());
        ensure!(is_replaced || !is_taken, "there is already a row `{row}`; choose another id");
        Ok(Saved { files, script: plugin.is_some().then_some(script), row })
    }
}

fn about(DraftPreset { name, description, extends, .. }: &DraftPreset) -> String {
    let mut about = json!({ "name": name, "description": description });
    if let Some(base) = extends {
        about["extends"] = json!(base);
    }
    yaml::render(&about)
}

/// Gives the draft's own plugin to the rows that name it.
fn attach(entries: &mut [Entry], code: Option<&Code>) {
    for entry in entries {
        attach(&mut entry.children, code);
        if entry.name == DraftPreset::PLUGIN {
            let named = |code: &Code| Named { place: PathBuf::new(), code: Ok(code.clone()) };
            entry.script = code.map(named);
        }
    }
}

fn collect_scripts(rows: &[Row], scripts: &mut Vec<ScriptRow>) {
    for Row { id, plugin, config, children, .. } in rows {
        if *plugin == SCRIPT
            && let Ok(Config { code: Code::Files { main, modules }, config }) =
                Config::deserialize(config)
        {
            scripts.push(ScriptRow { id: id.clone(), main: main.into(), modules, config });
        }
        collect_scripts(children, scripts);
    }
}
