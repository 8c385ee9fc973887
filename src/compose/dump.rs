//! An outline as YAML, for `--dump-config`.

use serde_json::{Value, json};

use super::entry::{Entry, EntryKind};
use super::outline::Outline;
use super::shipped;
use crate::support::yaml::{self, Node};

impl Outline {
    /// A comment above each run of rows names the files that they came from.
    pub fn dump(&self) -> String {
        let mut text = String::new();
        for run in self.entries.chunk_by(|a, b| sources(a) == sources(b)) {
            text += &format!("# == {}\n", sources(&run[0]).join(", patched by "));
            text += &yaml::render(&run.iter().map(|it| to_value(it, |_| true)).collect());
        }
        text
    }

    /// Only the fields that are built in, since the user's may hold a key.
    pub(super) fn dump_preset(&self, id: &str) -> Option<String> {
        let preset = self.entries.iter().find(|it| it.id == format!("preset-{id}"))?;
        Some(yaml::render(&to_value(preset, shipped::has)["config"]))
    }
}

fn sources(entry: &Entry) -> Vec<String> {
    let own = [entry.origin.file()].into_iter().chain(entry.patched_by.iter().map(AsRef::as_ref));
    let own = own.map(|file| file.to_string_lossy().replace(char::is_control, "?"));
    let all: indexmap::IndexSet<_> = own.chain(entry.children.iter().flat_map(sources)).collect();
    all.into_iter().collect()
}

fn to_value(entry: &Entry, is_shown: fn(&Node) -> bool) -> Value {
    let mut row = json!({ "id": entry.id, "name": entry.name });
    for (key, node) in entry.fields.iter().filter(|(_, node)| is_shown(node)) {
        row[key] = node.value().clone();
    }
    if entry.kind != EntryKind::Plugin {
        row["group"] = true.into();
        row["config"] = entry.children.iter().map(|it| to_value(it, is_shown)).collect();
    }
    row
}
