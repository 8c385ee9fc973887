//! A row as it was written, each field still tied to the file that supplied it.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::code::Named;
use super::warnings::ComposeWarnings;
use super::{safety, upstream};
use crate::support::file::Fault;
use crate::support::spelling::guess_or;
use crate::support::yaml::Node;

const KEYS: [&str; 7] = ["id", "name", "config", "disabled", "inject", "isolate", "group"];
const A_ROW: &str = "expected a row, such as `- { id: tool-bash, name: tool-bash }`";

#[derive(Clone)]
pub struct Entry {
    pub id: String,
    /// The plugin, by its short name.
    pub name: String,
    pub kind: EntryKind,
    pub origin: Node,
    /// `config`, `disabled`, `inject` and `isolate`. They are read only if the row is mounted.
    pub fields: IndexMap<String, Node>,
    pub children: Vec<Entry>,
    pub patched_by: Vec<PathBuf>,
    /// What `name` leads to, if that is not built in.
    pub script: Option<Named>,
}

#[derive(Clone, PartialEq)]
pub enum EntryKind {
    Plugin,
    /// Its children are mounted in its place.
    Group,
    /// Its children are handed to the `preset` plugin. `dir` is set for the user's own.
    Preset {
        id: String,
        dir: Option<PathBuf>,
    },
}

impl Entry {
    pub fn list(rows: &Node, remarks: &mut ComposeWarnings) -> Result<Vec<Self>, Fault> {
        let rows = rows.items("expected a list of rows; start each with `- `")?;
        rows.into_iter().map(|row| Self::read(row, remarks)).collect()
    }

    /// The row of a plugin that lies in a plugins folder, which is written nowhere.
    pub fn implied(id: &str, path: &Path) -> Result<Self, Fault> {
        Ok(Self {
            id: id.to_owned(),
            name: path.to_string_lossy().into_owned(),
            kind: EntryKind::Plugin,
            origin: Node::parse(path, "")?,
            fields: IndexMap::new(),
            children: Vec::new(),
            patched_by: Vec::new(),
            script: None,
        })
    }

    pub fn is_implied(&self) -> bool {
        self.kind == EntryKind::Plugin && self.origin.value().is_null()
    }

    /// `about` is the preset's `preset.yml`.
    pub fn preset(
        id: &str,
        dir: Option<PathBuf>,
        rows: Node,
        about: Option<Node>,
        remarks: &mut ComposeWarnings,
    ) -> Result<Self, Fault> {
        if let Some(about) = &about {
            about.entries("expected a map with `name`, `description` and `order`")?;
        }
        Ok(Self {
            id: format!("preset-{id}"),
            name: "preset".to_owned(),
            kind: EntryKind::Preset { id: id.to_owned(), dir },
            children: Self::list(&rows, remarks)?,
            origin: rows,
            fields: about.map(|about| ("config".to_owned(), about)).into_iter().collect(),
            patched_by: Vec::new(),
            script: None,
        })
    }

    /// A preset with the rows of the one that it `extends`, where it has none of the same id.
    pub fn extending(mut self, earlier: &[Self]) -> Result<Self, Fault> {
        let Some(named) = self.fields.get("config").and_then(|about| about.get("extends")) else {
            return Ok(self);
        };
        let id: String = named.to("expected a preset's id, such as `standard`")?;
        let base = earlier.iter().find(|it| it.id == format!("preset-{id}")).ok_or_else(|| {
            named.fault(format!("no preset `{id}` comes before this one; try `standard`"))
        })?;
        let mut own = std::mem::replace(&mut self.children, base.children.clone());
        for row in &mut self.children {
            if let Some(at) = own.iter().position(|it| it.id == row.id) {
                *row = own.remove(at);
            }
        }
        self.children.extend(own);
        Ok(self)
    }

    fn read(row: Node, remarks: &mut ComposeWarnings) -> Result<Self, Fault> {
        row.entries(A_ROW)?;
        let name = name_in(&row)?
            .ok_or_else(|| row.fault("this row names no plugin; add `name: PLUGIN`"))?;
        let grouped = row.get("group").is_some_and(|group| group.value() == true);
        let mut entry = Self {
            id: id_in(&row)?.unwrap_or_else(|| name.clone()),
            kind: if grouped || name == "cordis:group" {
                EntryKind::Group
            } else {
                EntryKind::Plugin
            },
            name,
            origin: row.clone(),
            fields: IndexMap::new(),
            children: Vec::new(),
            patched_by: Vec::new(),
            script: None,
        };
        entry.overwrite(&row, remarks)?;
        Ok(entry)
    }

    /// Replaces, whole, each field that `row` gives.
    pub fn overwrite(&mut self, row: &Node, remarks: &mut ComposeWarnings) -> Result<(), Fault> {
        for (key, node) in row.entries(A_ROW)? {
            match key {
                "config" if self.takes_as_rows(&node) => {
                    self.children = Self::list(&node, remarks)?
                }
                "config" | "disabled" | "inject" | "isolate" => {
                    self.fields.insert(key.to_owned(), node);
                }
                "id" | "name" | "group" | "insert" => {}
                _ => {
                    let advice = guess_or(key, KEYS, "a plugin's own keys go under `config`");
                    let fault = node.fault(format!("a row has no key `{key}`; {advice}"));
                    remarks.note_ignored(fault, safety::is_about_safety(&self.id));
                }
            }
        }
        Ok(())
    }

    /// A field that is written and not empty.
    pub fn field(&self, key: &str) -> Option<&Node> {
        self.fields.get(key).filter(|node| !node.value().is_null())
    }

    fn takes_as_rows(&self, config: &Node) -> bool {
        match self.kind {
            EntryKind::Plugin => false,
            EntryKind::Group => true,
            EntryKind::Preset { .. } => config.value().is_array(),
        }
    }
}

pub fn id_in(row: &Node) -> Result<Option<String>, Fault> {
    row.get("id").map(|id| id.to("`id` must be text, such as `id: tool-bash`")).transpose()
}

pub fn name_in(row: &Node) -> Result<Option<String>, Fault> {
    let Some(name) = row.get("name") else { return Ok(None) };
    let name: String = name.to("`name` must be text, such as `name: tool-bash`")?;
    Ok(Some(upstream::short_name(&name).to_owned()))
}

/// The id of every row in `entries`, at any depth.
pub fn ids(entries: &[Entry]) -> Vec<&str> {
    entries.iter().flat_map(|entry| [vec![&*entry.id], ids(&entry.children)].concat()).collect()
}
