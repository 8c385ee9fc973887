//! The two files that hold settings: upstream's, and ours over it.

use std::path::Path;

use anyhow::Context as _;
use serde_json::Value;

use crate::compose::sources::Stamps;
use crate::compose::upstream;
use crate::support::file::{self, Fault};
use crate::support::yaml::Node;

const NAMES: [&str; 2] = ["settings.yaml", "preferences.yaml"];

#[derive(Clone)]
pub struct Files {
    tops: [Node; 2],
    /// By the id of the row that each configures, lowest first.
    sections: Vec<(String, Node)>,
}

impl Files {
    /// Stamps them first, so that no edit can fall between the two.
    pub fn read_noting(home: &Path, stamps: &mut Stamps) -> Result<Self, Fault> {
        for name in NAMES {
            stamps.renew(&home.join(name));
        }
        Self::read(home)
    }

    /// Whether `folder` holds the home, or a file that one of these links to.
    pub fn lie_in(home: &Path, folder: &Path) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        let paths = NAMES.map(|name| home.join(name)).into_iter().chain([home.to_owned()]);
        paths.flat_map(|path| path.canonicalize()).any(|path| path.starts_with(&folder))
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.tops.iter().map(Node::value).eq(other.tops.iter().map(Node::value))
    }

    pub fn read(home: &Path) -> Result<Self, Fault> {
        let [settings, preferences] = NAMES.map(|name| Node::read_or_empty(&home.join(name)));
        Self::new([settings?, preferences?])
    }

    fn new(tops: [Node; 2]) -> Result<Self, Fault> {
        let sections = [sections_of(&tops[0])?, sections_of(&tops[1])?].concat();
        Ok(Self { tops, sections })
    }

    pub fn sections(&self) -> &[(String, Node)] {
        &self.sections
    }

    /// These files with `value`, or nothing, at `keys` in the section of row `id`.
    pub fn with(&self, id: &str, keys: &[String], value: Option<&Value>) -> Result<Self, Fault> {
        let mut places = self.places(id);
        if value.is_some() {
            let is_upstreams = upstream::SETTINGS_ROWS.contains(&id);
            let fresh = (if is_upstreams { 0 } else { 1 }, upstream::section_of_row(id));
            places = vec![places.pop().unwrap_or(fresh)];
        }
        let mut tops = self.tops.clone();
        for (file, name) in places {
            let section = [name.to_owned()];
            let edited = tops[file].edited(&[&section, keys].concat(), value)?;
            let is_spent = edited.value()[name].as_object().is_some_and(|map| map.is_empty());
            tops[file] = if is_spent { edited.edited(&section, None)? } else { edited };
        }
        Self::new(tops)
    }

    /// Writes each file that differs from what it was.
    pub fn write_over(&self, before: &Self) -> anyhow::Result<()> {
        for (top, was) in self.tops.iter().zip(&before.tops) {
            if top.text() != was.text() {
                file::replace(top.file(), top.text())
                    .with_context(|| format!("cannot write {}", top.file().display()))?;
            }
        }
        Ok(())
    }

    /// Which files have a section for row `id`, and under what name. Lowest first.
    fn places(&self, id: &str) -> Vec<(usize, &str)> {
        let names = self.tops.iter().enumerate().flat_map(|(file, top)| {
            let names = top.value().as_object().into_iter().flat_map(|map| map.keys());
            names.map(move |name| (file, name.as_str()))
        });
        names.filter(|(_, name)| upstream::row_of_section(name) == id).collect()
    }
}

/// The sections of a file of settings, by the id of the row that each configures.
pub fn sections_of(top: &Node) -> Result<Vec<(String, Node)>, Fault> {
    let entries = top.entries("expected a map of sections, such as `agent-default-model:`")?;
    let by_row = |(name, node)| (upstream::row_of_section(name).to_owned(), node);
    Ok(entries.into_iter().map(by_row).collect())
}
