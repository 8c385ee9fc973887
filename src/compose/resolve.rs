//! Turns an outline and the settings into the rows that the kernel mounts.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::code::Named;
use super::entry::{self, Entry, EntryKind};
use super::loader::SWITCHES;
use super::outline::{self, Outline};
use super::settings::Files;
use super::warnings::ComposeWarnings;
use super::{catalog, config, expression, safety, upstream};
use crate::kernel::{Definition, Row};
use crate::plugins::script::{self, SCRIPT};
use crate::seams::launch::Launch;
use crate::support::file::Fault;
use crate::support::spelling::closest;
use crate::support::yaml::Node;

#[derive(Clone)]
pub struct ResolvedRows {
    pub rows: Vec<Row>,
    /// The ids of the rows that could be enabled.
    pub disabled: IndexSet<String>,
    pub remarks: ComposeWarnings,
}

impl Outline {
    /// The rows that would be mounted now.
    pub fn rows(&self, launch: &Launch) -> Result<Vec<Row>, Fault> {
        Ok(self.resolve(&Files::read(&launch.home)?, launch)?.rows)
    }

    pub(super) fn resolve(&self, settings: &Files, launch: &Launch) -> Result<ResolvedRows, Fault> {
        let mut resolver = Resolver {
            outline: self,
            launch,
            sections: settings.sections().iter().chain(&self.sections).collect(),
            disabled: IndexSet::new(),
            remarks: self.remarks.clone(),
        };
        let mut rows = Vec::new();
        resolver.flatten(&self.entries, &Wiring::default(), &mut rows)?;
        let Resolver { sections, disabled, mut remarks, .. } = resolver;
        let ids = entry::ids(&self.entries);
        // A section may be for a row that is left out, and that has been said already.
        if !self.safe && remarks.left_out.is_empty() {
            for (id, section) in sections.into_iter().filter(|(id, _)| !ids.contains(&&**id)) {
                outline::note_unknown_id(id, section, &self.entries, &mut remarks);
            }
        }
        Ok(ResolvedRows { rows, disabled, remarks })
    }
}

struct Resolver<'a> {
    outline: &'a Outline,
    launch: &'a Launch,
    /// The user's settings, then the project's.
    sections: Vec<&'a (String, Node)>,
    disabled: IndexSet<String>,
    remarks: ComposeWarnings,
}

impl Resolver<'_> {
    fn flatten(
        &mut self,
        entries: &[Entry],
        above: &Wiring,
        rows: &mut Vec<Row>,
    ) -> Result<(), Fault> {
        for entry in entries {
            match (self.add(entry, above, rows), &entry.kind) {
                (Err(fault), EntryKind::Preset { dir: Some(dir), .. })
                    if fault.file.starts_with(dir) =>
                {
                    self.remarks.leave_out("preset", vec![dir.clone()], fault);
                }
                (outcome, _) => outcome?,
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: &Entry, above: &Wiring, rows: &mut Vec<Row>) -> Result<(), Fault> {
        let disabled = entry.field("disabled").map(|it| expression::is_disabled(it, self.launch));
        let disabled = self.switch(&entry.id).map(|on| Ok(!on)).or(disabled).unwrap_or(Ok(false));
        let plugin =
            entry.script.as_ref().map_or_else(|| catalog::find(&entry.name), |_| Some(SCRIPT));
        if matches!(disabled, Ok(true)) {
            if plugin.is_some() || entry.kind == EntryKind::Group {
                self.disabled.insert(entry.id.clone());
            }
            return Ok(());
        }
        if plugin.is_none() && entry.kind != EntryKind::Group {
            self.note_lacking(entry);
            return Ok(());
        }
        disabled?;
        let wiring = above.with(entry)?;
        let Some(plugin) = plugin.filter(|_| entry.kind != EntryKind::Group) else {
            return self.flatten(&entry.children, &wiring, rows);
        };
        if let Some(Named { place, code: Err(fault) }) = &entry.script {
            let own = Some(fault.file.clone()).filter(|file| file != entry.origin.file());
            let paths = [place.clone()].into_iter().chain(own).collect();
            self.remarks.leave_out("plugin", paths, fault.clone());
            return Ok(());
        }
        let mut row = self.row(entry, plugin, wiring)?;
        let is_taken = |id: &str| rows.iter().any(|row| row.id == id);
        if is_taken(&row.id) && entry.origin.get("id").is_some() {
            return Err(entry.origin.fault(format!(
                "there is already a row `{}`; give this one another id, \
                 or change that one with an entry outside `insert`",
                row.id
            )));
        }
        // A row without an id goes by its plugin's name, and may well be one of several.
        while is_taken(&row.id) {
            row.id.push('+');
        }
        rows.push(row);
        Ok(())
    }

    fn row(&mut self, entry: &Entry, plugin: Definition, wiring: Wiring) -> Result<Row, Fault> {
        let base = match &entry.kind {
            EntryKind::Preset { id, .. } => json!({ "id": id }),
            EntryKind::Plugin | EntryKind::Group => json!({}),
        };
        let own =
            entry.field("config").map(|it| expression::evaluated(it, self.launch)).transpose()?;
        let layers: Vec<_> = own.into_iter().chain(self.sections_of(&entry.id).cloned()).collect();
        let config = match entry.code().cloned() {
            // Its schema is in the script, which checks it as it loads.
            Some(code) => {
                json!(script::Config { code, config: config::merged(entry, base, &layers)? })
            }
            None => {
                let config = config::checked(entry, plugin, base, &layers, &mut self.remarks)?;
                self.narrowed(&entry.id, plugin, config)
            }
        };
        let mut children = Vec::new();
        self.flatten(&entry.children, &Wiring::default(), &mut children)?;
        let Wiring { inject, isolate } = wiring;
        Ok(Row { config, inject, isolate, children, ..Row::new(&entry.id, plugin) })
    }

    /// Every section's limits apply, even those of a project that is not trusted.
    fn narrowed(&mut self, row: &str, plugin: Definition, mut config: Value) -> Value {
        let trusted = self.sections.iter().map(|section| (*section, true));
        let untrusted = self.outline.untrusted_sections.iter().map(|section| (section, false));
        for ((id, section), is_trusted) in trusted.chain(untrusted) {
            if id != row {
                continue;
            }
            let mut narrowed = config.clone();
            safety::add_limits(row, &mut narrowed, section);
            if !is_trusted {
                safety::narrow_modes(row, &mut narrowed, section);
            }
            match (plugin.check)(&narrowed) {
                Ok(_) => config = narrowed,
                Err(error) => {
                    let message = format!("the limits in `{row}` do not apply: {}", error.reason);
                    self.remarks.note_ignored(section.fault(message), true);
                }
            }
        }
        config
    }

    fn sections_of(&self, row: &str) -> impl Iterator<Item = &Node> {
        self.sections.iter().filter(move |(id, _)| id == row).map(|(_, node)| node)
    }

    /// Whether the settings enable or disable this row, whatever it says itself.
    fn switch(&self, id: &str) -> Option<bool> {
        let [row, key] = SWITCHES;
        let said = self.sections_of(row).filter_map(|it| it.value()[key][id].as_bool());
        said.last().filter(|_| !self.outline.safe)
    }

    fn note_lacking(&mut self, entry: &Entry) {
        let Entry { id, name, .. } = entry;
        let advice = match closest(name, catalog::names()) {
            _ if upstream::has(name) => return self.remarks.foreign(id),
            Some(name) => format!("did you mean `{name}`?"),
            None => "remove the row, or add `disabled: true`".to_owned(),
        };
        let message = format!("there is no plugin `{name}`, so row `{id}` is left out");
        let is_guard =
            [id, name].iter().any(|it| it.contains("guard") || safety::is_about_safety(it));
        self.remarks.note_ignored(entry.origin.fault(format!("{message}; {advice}")), is_guard);
    }
}

/// How a row is tied to services. A group hands this down to its children.
#[derive(Clone, Default)]
struct Wiring {
    inject: Vec<String>,
    isolate: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Isolation {
    Private(bool),
    Shared(String),
}

impl Wiring {
    fn with(&self, entry: &Entry) -> Result<Self, Fault> {
        let mut wiring = self.clone();
        if let Some(inject) = entry.field("inject") {
            let advice = "`inject` must list services, as in `inject: [tools]`";
            wiring.inject.extend(inject.to::<Vec<String>>(advice)?);
        }
        if let Some(isolate) = entry.field("isolate") {
            let advice = "`isolate` must give each service `true` or a label, as in `{ fs: true }`";
            for (service, isolation) in isolate.to::<BTreeMap<String, Isolation>>(advice)? {
                let label = match isolation {
                    Isolation::Private(false) => continue,
                    Isolation::Private(true) => entry.id.clone(),
                    Isolation::Shared(label) => label,
                };
                wiring.isolate.insert(service, label);
            }
        }
        Ok(wiring)
    }
}
