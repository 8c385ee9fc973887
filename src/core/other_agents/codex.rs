//! Where Codex keeps its settings, its rules, its hooks and its plugins.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::plugin::CLAUDE_MANIFEST;
use super::{EnabledPlugin, Location, Scope, Settings, entries, files_ending, system_folder};
use crate::seams::launch::Launch;
use crate::support::repository::Repository;

/// The `config.toml` files that hold for a session in `workspace`, and an administrator's files.
pub fn settings(launch: &Launch, workspace: &Path) -> Settings {
    Settings::read(locations(launch, workspace))
}

/// Every settings file that may hold in `workspace`, with the strongest last.
pub fn locations(launch: &Launch, workspace: &Path) -> Vec<Location> {
    let mut locations = in_each_layer(launch, workspace, "config.toml");
    let system = system_folder(launch).join("codex");
    for name in ["managed_config.toml", "requirements.toml"] {
        locations.push(Location::new(&system, name, Scope::Managed));
    }
    locations
}

/// Where a `hooks.json` may be.
pub fn hook_locations(launch: &Launch, workspace: &Path) -> Vec<Location> {
    in_each_layer(launch, workspace, "hooks.json")
}

/// The `.rules` files that there are.
pub fn rule_files(launch: &Launch, workspace: &Path) -> Vec<Location> {
    let mut files = Vec::new();
    for layer in in_each_layer(launch, workspace, "rules") {
        let paths = files_ending(&layer.path, "rules").into_iter();
        files.extend(paths.map(|path| Location { path, ..layer.clone() }));
    }
    files
}

/// The layers are the machine's, the user's, and each folder from the repository's root down.
fn in_each_layer(launch: &Launch, workspace: &Path, name: &str) -> Vec<Location> {
    let home = launch.codex_home();
    let mut locations = vec![
        Location::new(&system_folder(launch).join("codex"), name, Scope::System),
        Location::new(&home, name, Scope::User),
    ];
    let root = Repository::holding(workspace).map_or(workspace.to_owned(), |it| it.top);
    let folders: Vec<_> = workspace.ancestors().take_while(|it| it.starts_with(&root)).collect();
    for folder in folders.into_iter().rev().filter(|folder| folder.join(".codex") != home) {
        locations.push(Location::new(folder, Path::new(".codex").join(name), Scope::Project));
    }
    locations
}

/// The plugins that `settings` turn on and that are installed.
pub fn enabled_plugins(launch: &Launch, settings: &Settings) -> Vec<EnabledPlugin> {
    const MANIFESTS: [&str; 2] = [".codex-plugin/plugin.json", CLAUDE_MANIFEST];

    let without_project = settings.without_project();
    let own = switched_on(&without_project);
    let folder = launch.codex_home().join("plugins");
    let installed = |id: &str| {
        let (name, marketplace) = id.rsplit_once('@')?;
        let root = newest_version(&folder.join("cache").join(marketplace).join(name))?;
        let scope = own.get(id).copied().unwrap_or(Scope::Project);
        let mut plugin = EnabledPlugin::new(id, root, scope, &folder, &MANIFESTS);
        plugin.awaits_review = scope == Scope::User && !is_reviewed(id, &without_project);
        Some(plugin)
    };
    switched_on(settings).into_keys().filter_map(installed).collect()
}

/// By id: the first scope that turns the plugin on for good.
fn switched_on(settings: &Settings) -> IndexMap<&str, Scope> {
    let mut enabled = IndexMap::new();
    if settings.strongest("/features/plugins").is_some_and(|is_on| *is_on == false) {
        return enabled;
    }
    for (file, listed) in settings.all("/plugins") {
        for (id, entry) in listed.as_object().into_iter().flatten() {
            if entry["enabled"] == false {
                enabled.shift_remove(id.as_str());
            } else {
                enabled.entry(id.as_str()).or_insert(file.location.scope);
            }
        }
    }
    enabled
}

fn is_reviewed(id: &str, settings: &Settings) -> bool {
    let states = settings.all("/hooks/state").into_iter().filter_map(|(_, it)| it.as_object());
    let start = format!("{id}:");
    states
        .flatten()
        .any(|(key, state)| key.starts_with(&start) && state["trusted_hash"].is_string())
}

/// The version that is called `local` comes before any other.
fn newest_version(folder: &Path) -> Option<PathBuf> {
    let rank = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let numbers: Vec<u64> =
            name.split(['.', '-', '+']).map_while(|it| it.parse().ok()).collect();
        (name == "local", numbers)
    };
    entries(folder).into_iter().filter(|path| path.is_dir()).max_by_key(rank)
}
