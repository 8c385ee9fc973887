//! A plugin of Claude Code or Codex. The two lay theirs out alike.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Scope;
use crate::support::file::{parse_json, read_plain};

pub(super) const CLAUDE_MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Clone)]
pub struct EnabledPlugin {
    /// `NAME@MARKETPLACE`
    pub id: String,
    /// What its skills, commands and agents have before their own names, with a colon.
    pub name: String,
    /// Its folder, which `${CLAUDE_PLUGIN_ROOT}` stands for.
    pub root: PathBuf,
    /// Where it keeps what outlives an update, which `${CLAUDE_PLUGIN_DATA}` stands for.
    pub data: PathBuf,
    /// It need not exist.
    pub manifest_path: PathBuf,
    /// `null` if there is none that parses.
    pub manifest: Value,
    /// The scope of the file that turns it on, or of the folder that it was found in. It is
    /// `Project` exactly if the plugin would be off without the project's files.
    pub scope: Scope,
    /// Codex runs no hook of a plugin until its user has reviewed it.
    pub awaits_review: bool,
}

impl EnabledPlugin {
    /// `plugins` is the program's folder of that name. The first of `manifests` that exists counts.
    pub(super) fn new(
        id: &str,
        root: PathBuf,
        scope: Scope,
        plugins: &Path,
        manifests: &[&str],
    ) -> Self {
        let existing = manifests.iter().map(|name| root.join(name)).find(|path| path.exists());
        let manifest_path = existing.unwrap_or_else(|| root.join(CLAUDE_MANIFEST));
        let manifest = read_json(&manifest_path);
        let listed_name = id.rsplit_once('@').map_or(id, |(name, _)| name);
        let name = manifest["name"].as_str().unwrap_or(listed_name).to_owned();
        let data_name = id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let data = plugins.join("data").join(data_name);
        Self {
            id: id.to_owned(),
            name,
            root,
            data,
            manifest_path,
            manifest,
            scope,
            awaits_review: false,
        }
    }

    /// Whether its hooks, those in front matter too, wait for the user's trust.
    pub fn hooks_need_trust(&self) -> bool {
        self.scope == Scope::Project || self.awaits_review
    }

    /// The files or folders that the manifest names under a key such as `skills` or `hooks`.
    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        let named = match &self.manifest[key] {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        let named = named.iter().filter_map(Value::as_str);
        named.map(|path| self.root.join(path).components().collect()).collect()
    }
}

/// `null` if the file is missing or does not parse.
pub(super) fn read_json(path: &Path) -> Value {
    let text = read_plain(path).ok().flatten();
    text.and_then(|text| parse_json(path, &text).ok()).unwrap_or_default()
}
