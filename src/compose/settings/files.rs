//! The two files that hold settings: upstream's, and ours over it.

use std::path::Path;

use crate::compose::upstream;
use crate::support::file::{Fault, Stamp};
use crate::support::yaml::Node;

const NAMES: [&str; 2] = ["settings.yaml", "preferences.yaml"];

pub type Stamps = [Stamp; 2];

pub struct Files {
    tops: [Node; 2],
    /// By the id of the row that each configures, lowest first.
    sections: Vec<(String, Node)>,
}

impl Files {
    pub fn stamps(home: &Path) -> Stamps {
        NAMES.map(|name| Stamp::of(&home.join(name)))
    }

    pub fn read(home: &Path) -> Result<Self, Fault> {
        let [settings, preferences] = NAMES.map(|name| Node::read_or_empty(&home.join(name)));
        Self::new([settings?, preferences?])
    }

    fn new(tops: [Node; 2]) -> Result<Self, Fault> {
        let mut sections = Vec::new();
        for top in &tops {
            let entries =
                top.entries("expected a map of sections, such as `agent-default-model:`")?;
            let by_row = |(name, node)| (upstream::row_of_section(name).to_owned(), node);
            sections.extend(entries.into_iter().map(by_row));
        }
        Ok(Self { tops, sections })
    }

    pub fn sections(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.sections.iter().map(|(id, node)| (id.as_str(), node))
    }
}
