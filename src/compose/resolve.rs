//! Turns an outline and the settings into the rows that the kernel mounts.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::entry::{self, Entry, Kind};
use super::outline::{self, Outline};
use super::remarks::Remarks;
use super::settings::Files;
use super::{catalog, config, upstream};
use crate::kernel::{Definition, Row};
use crate::support::file::Fault;
use crate::support::spelling::closest;

pub struct Resolved {
    pub rows: Vec<Row>,
    pub remarks: Remarks,
}

impl Outline {
    /// The rows that would be mounted now.
    pub fn rows(&self, home: &Path) -> Result<Vec<Row>, Fault> {
        Ok(self.resolve(&Files::read(home)?)?.rows)
    }

    pub(super) fn resolve(&self, settings: &Files) -> Result<Resolved, Fault> {
        let mut resolver = Resolver { settings, remarks: self.remarks.clone() };
        let mut rows = Vec::new();
        resolver.flatten(&self.entries, &Wiring::default(), &mut rows)?;
        let ids = entry::ids(&self.entries);
        for (id, section) in settings.sections().filter(|(id, _)| !ids.contains(id)) {
            outline::note_unknown_id(id, section, &self.entries, &mut resolver.remarks);
        }
        Ok(Resolved { rows, remarks: resolver.remarks })
    }
}

struct Resolver<'a> {
    settings: &'a Files,
    remarks: Remarks,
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
                (Err(fault), Kind::Preset { dir: Some(dir), .. })
                    if fault.file.starts_with(dir) =>
                {
                    self.remarks.note(outline::left_out(fault));
                }
                (outcome, _) => outcome?,
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: &Entry, above: &Wiring, rows: &mut Vec<Row>) -> Result<(), Fault> {
        let disabled = entry.field("disabled").map(|it| it.to("`disabled` must be true or false"));
        let disabled = disabled.unwrap_or(Ok(false));
        if matches!(disabled, Ok(true)) {
            return Ok(());
        }
        let plugin = catalog::find(&entry.name);
        if plugin.is_none() && entry.kind != Kind::Group {
            self.note_lacking(entry);
            return Ok(());
        }
        disabled?;
        let wiring = above.with(entry)?;
        let Some(plugin) = plugin.filter(|_| entry.kind != Kind::Group) else {
            return self.flatten(&entry.children, &wiring, rows);
        };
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
            Kind::Preset { id, .. } => json!({ "id": id }),
            Kind::Plugin | Kind::Group => json!({}),
        };
        let sections = self.settings.sections().filter(|(id, _)| *id == entry.id);
        let layers = entry.field("config").into_iter().chain(sections.map(|(_, node)| node));
        let layers: Vec<_> = layers.cloned().collect();
        let config = config::checked(entry, plugin, base, &layers, &mut self.remarks)?;
        let mut children = Vec::new();
        self.flatten(&entry.children, &Wiring::default(), &mut children)?;
        let Wiring { inject, isolate } = wiring;
        Ok(Row { config, inject, isolate, children, ..Row::new(&entry.id, plugin) })
    }

    fn note_lacking(&mut self, entry: &Entry) {
        let Entry { id, name, .. } = entry;
        let script = entry.fields.values().any(|field| field.refuse_scripts().is_err());
        let aside = if script { " (its `!!js` is not evaluated)" } else { "" };
        let advice = match closest(name, catalog::names()) {
            _ if upstream::has(name) => return self.remarks.foreign(format!("{id}{aside}")),
            Some(name) => format!("did you mean `{name}`?"),
            None => "remove the row, or add `disabled: true`".to_owned(),
        };
        let message = format!("there is no plugin `{name}`, so row `{id}` is left out{aside}");
        self.remarks.note(entry.origin.fault(format!("{message}; {advice}")));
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
