//! Each provider's list of models: the one that is built in, or a newer one in `$DSH_HOME/models`.
//!
//! A list is YAML with a heading and then one JSON object to a line, so a look-up parses one line.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;

use super::family::{self, Kinship};
use crate::plugins::llm::routes::config::ModelConfig;
use crate::support::file;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/models");
/// The same form, with each entry's `provider`.
const RETIRED: &str = include_str!("../../../../../assets/retired-models.yml");
/// A time in UTC follows, so the newer of two headings sorts last.
pub(super) const HEADING: &str = "# Figures of ";

pub struct ModelList {
    name: String,
    built_in: &'static str,
    updated: Option<String>,
}

/// The entry that an id takes its traits from.
pub struct Match {
    pub entry: ModelConfig,
    pub kinship: Kinship,
}

pub(super) fn updated_path(home: &Path, name: &str) -> PathBuf {
    home.join("models").join(format!("{name}.yml"))
}

impl ModelList {
    pub fn built_in(name: &str) -> Self {
        let text = BUILT_IN.get_file(format!("{name}.yml")).and_then(|it| it.contents_utf8());
        Self { name: name.to_owned(), built_in: text.unwrap_or_default(), updated: None }
    }

    /// An update is ignored once `dsh` itself has a newer list.
    pub fn open(home: &Path, name: &str) -> Self {
        let list = Self::built_in(name);
        let updated = file::read(&updated_path(home, name)).ok().flatten();
        let updated = updated.filter(|text| {
            let heading = file::without_bom(text).lines().next().unwrap_or_default();
            heading.starts_with(HEADING) && Some(heading) > list.built_in.lines().next()
        });
        Self { updated, ..list }
    }

    /// The newest list's entries, each read as much as `T` asks for.
    pub fn entries<T: DeserializeOwned>(&self) -> Vec<T> {
        let read = |text: &str| -> Vec<T> {
            lines(text).filter_map(|line| serde_json::from_str(line).ok()).collect()
        };
        let updated = self.updated.as_deref().map(read).filter(|entries| !entries.is_empty());
        updated.unwrap_or_else(|| read(self.built_in))
    }

    /// The model that is suggested to someone who has just given a key.
    pub(super) fn first_id(&self) -> Option<&'static str> {
        lines(self.built_in).next().map(id_in)
    }

    /// The built-in list answers for a model that an update has dropped, or that it holds in a form
    /// that this version cannot read.
    pub fn find(&self, id: &str) -> Option<Match> {
        let provider = format!(r#""provider":"{}""#, self.name);
        let all = || {
            let current =
                self.updated.as_deref().into_iter().chain([self.built_in]).flat_map(lines);
            current.chain(lines(RETIRED).filter(|line| line.contains(&provider)))
        };
        let entry_of = |id: &str| {
            let mut its_lines = all().filter(|line| id_in(line) == id);
            its_lines.find_map(|line| serde_json::from_str(line).ok())
        };
        if let Some(entry) = entry_of(id) {
            return Some(Match { entry, kinship: Kinship::Listed });
        }
        let (relative, kinship) = family::nearest(id, all().map(id_in))?;
        Some(Match { entry: entry_of(relative)?, kinship })
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.strip_prefix("- "))
}

/// The id comes first, and holds nothing that JSON escapes.
fn id_in(line: &str) -> &str {
    line.split('"').nth(3).unwrap_or_default()
}
