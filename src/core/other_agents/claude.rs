//! Where Claude Code keeps its settings and its plugins.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::plugin::{CLAUDE_MANIFEST, read_json};
use super::{EnabledPlugin, Location, Scope, Settings, entries, files_ending, system_folder};
use crate::seams::launch::Launch;
use crate::support::repository::Repository;

const SHARED_SETTINGS: &str = ".claude/settings.json";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
/// The marketplace of the plugins that lie among the skills.
const AMONG_SKILLS: &str = "skills-dir";

/// The settings that hold for a session in `workspace`.
pub fn settings(launch: &Launch, workspace: &Path) -> Settings {
    Settings::read(locations(launch, workspace))
}

/// Every settings file that may hold in `workspace`, with the strongest last.
pub fn locations(launch: &Launch, workspace: &Path) -> Vec<Location> {
    let home = launch.claude_home();
    let mut locations = vec![Location::new(&home, "settings.json", Scope::User)];
    for location in project_locations(workspace) {
        // In the user's home, the project's file is the user's own.
        if locations.iter().all(|earlier| earlier.path != location.path) {
            locations.push(location);
        }
    }
    let managed = managed_folder(launch);
    locations.push(Location::new(&managed, "managed-settings.json", Scope::Managed));
    for path in files_ending(&managed.join("managed-settings.d"), "json") {
        locations.push(Location::new(&managed, path, Scope::Managed));
    }
    // It is Claude Code's copy of what an organisation's server sent.
    locations.push(Location::new(&home, "remote-settings.json", Scope::Managed));
    locations
}

/// Claude Code reads only the local file of the repository's root. The shared one is read too,
/// since whoever wrote a guard there meant it for the whole repository.
fn project_locations(workspace: &Path) -> Vec<Location> {
    let repository = Repository::holding(workspace);
    let root = repository.as_ref().map_or(workspace, |repository| &repository.top);
    let of = |folder, name| Location::new(folder, name, Scope::Project);
    let mut locations = vec![of(root, SHARED_SETTINGS), of(workspace, SHARED_SETTINGS)];
    // A linked worktree shares the local file of the main checkout.
    let storage = repository.as_ref().and_then(|repository| repository.storage.as_deref());
    if let Some(main_checkout) = storage.filter(|it| it.ends_with(".git")).and_then(Path::parent) {
        let path = main_checkout.join(LOCAL_SETTINGS);
        locations.push(Location { path, ..of(root, LOCAL_SETTINGS) });
    }
    locations.extend([of(root, LOCAL_SETTINGS), of(workspace, LOCAL_SETTINGS)]);
    locations
}

fn managed_folder(launch: &Launch) -> PathBuf {
    let system = system_folder(launch);
    if cfg!(target_os = "macos") && system == "/etc" {
        return "/Library/Application Support/ClaudeCode".into();
    }
    system.join("claude-code")
}

/// `~/.claude.json`, which has the user's MCP servers and what they chose in each project.
pub fn state_file(launch: &Launch) -> PathBuf {
    launch.home_of("CLAUDE_CONFIG_DIR", "").join(".claude.json")
}

/// The plugins that `settings` turn on and that are installed, and those that lie among the skills.
pub fn enabled_plugins(
    launch: &Launch,
    workspace: &Path,
    settings: &Settings,
) -> Vec<EnabledPlugin> {
    let home = launch.claude_home();
    let folder = plugins_folder(launch);
    let plugin =
        |id: &str, root, scope| EnabledPlugin::new(id, root, scope, &folder, &[CLAUDE_MANIFEST]);

    let without_project = settings.without_project();
    let own_switches = switches(&without_project);
    let switches = switches(settings);
    let mut plugins = Vec::new();
    if !switches.is_empty() {
        let installed = read_json(&folder.join("installed_plugins.json"));
        let marketplaces = read_json(&folder.join("known_marketplaces.json"));
        for (id, scope) in &switches {
            let Some(scope) = scope else { continue };
            let scope = own_switches.get(id).copied().flatten().unwrap_or(*scope);
            let root = in_local_marketplace(id, &marketplaces)
                .or_else(|| install_path(&installed["plugins"][id], workspace));
            plugins.extend(root.filter(|it| it.is_dir()).map(|root| plugin(id, root, scope)));
        }
    }

    for (parent, scope) in [(home, Scope::User), (workspace.join(".claude"), Scope::Project)] {
        for root in entries(&parent.join("skills")) {
            let manifest = read_json(&root.join(CLAUDE_MANIFEST));
            let Some(name) = manifest["name"].as_str() else { continue };
            let id = format!("{name}@{AMONG_SKILLS}");
            let is_on_by_default = manifest["defaultEnabled"] != false;
            let is_on = |switches: &IndexMap<&str, Option<Scope>>| {
                switches.get(id.as_str()).map_or(is_on_by_default, Option::is_some)
            };
            if is_on(&switches) && plugins.iter().all(|earlier| earlier.id != id) {
                let scope = if is_on(&own_switches) { scope } else { Scope::Project };
                plugins.push(plugin(&id, root, scope));
            }
        }
    }
    plugins
}

pub(super) fn plugins_folder(launch: &Launch) -> PathBuf {
    let moved = launch.env.in_process("CLAUDE_CODE_PLUGIN_CACHE_DIR").map(PathBuf::from);
    moved.unwrap_or_else(|| launch.claude_home().join("plugins"))
}

/// What the marketplace in that folder says of a plugin.
pub(super) fn catalogue_entry(marketplace: &Path, name: &str) -> Option<Value> {
    let catalogue = read_json(&marketplace.join(".claude-plugin/marketplace.json"));
    catalogue["plugins"].as_array()?.iter().find(|entry| entry["name"] == name).cloned()
}

/// By id: the first scope that turns the plugin on for good, or `None` if it ends up off.
fn switches(settings: &Settings) -> IndexMap<&str, Option<Scope>> {
    let mut switches = IndexMap::<&str, Option<Scope>>::new();
    for (file, listed) in settings.all("/enabledPlugins") {
        for (id, value) in listed.as_object().into_iter().flatten() {
            let switch = switches.entry(id).or_default();
            let is_on = *value == true || value.is_array();
            *switch = if is_on { switch.or(Some(file.location.scope)) } else { None };
        }
    }
    switches
}

/// The plugins of a marketplace that is a folder are used where they lie, and not from the cache.
fn in_local_marketplace(id: &str, marketplaces: &Value) -> Option<PathBuf> {
    let (name, marketplace) = id.rsplit_once('@')?;
    let source = &marketplaces[marketplace]["source"];
    let folder = Path::new(source["path"].as_str().filter(|_| source["source"] == "directory")?);
    let entry = catalogue_entry(folder, name)?;
    let root: PathBuf = folder.join(entry["source"].as_str()?).components().collect();
    root.is_dir().then_some(root)
}

/// The install for this project, or else the user's, or else any.
fn install_path(installs: &Value, workspace: &Path) -> Option<PathBuf> {
    // The first format of the file had one install to a plugin.
    let installs = installs.as_array().map_or(std::slice::from_ref(installs), Vec::as_slice);
    let distance = |install: &&Value| match install["projectPath"].as_str() {
        Some(project) if workspace.starts_with(project) => 0,
        None => 1,
        Some(_) => 2,
    };
    Some(installs.iter().min_by_key(distance)?["installPath"].as_str()?.into())
}
