//! Finds the hooks of a workspace wherever Claude Code and Codex would, and holds back those that
//! rest on a file which the user has not trusted.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::file::HooksFile;
use super::hook::{Hook, HookOrigin, HookSettings, PluginOrigin};
use crate::core::other_agents::{
    EnabledPlugin, Location, Scope, Settings, SettingsFile, claude, codex,
};
use crate::core::trust::{Trust, TrustedVersions};
use crate::seams::guards::unreadable;
use crate::seams::launch::Launch;
use crate::support::file::{Fault, read_plain};
use crate::support::path::real;
use crate::support::repository::Repository;

type Texts = BTreeMap<PathBuf, String>;

/// The settings that change how the hooks of other files run, or whether they do.
const SWITCHES: [(Dialect, &str); 7] = [
    (Dialect::Claude, "/allowedHttpHookUrls"),
    (Dialect::Claude, "/disableAllHooks"),
    (Dialect::Claude, "/httpHookAllowedEnvVars"),
    (Dialect::Codex, "/features/codex_hooks"),
    (Dialect::Codex, "/features/hooks"),
    (Dialect::Codex, "/features/plugins"),
    (Dialect::Codex, "/hooks/state"),
];

#[derive(Default)]
pub struct Found {
    pub files: Vec<HooksFile>,
    pub settings: Arc<HookSettings>,
    /// Files that do not parse. Any of them may have held a guard.
    pub faults: Vec<String>,
    /// The files that wait for the user's trust.
    pub held_back: Vec<PathBuf>,
}

impl Found {
    pub fn hooks(&self) -> impl Iterator<Item = &Arc<Hook>> {
        self.files.iter().flat_map(|file| &file.hooks)
    }

    pub fn broken_guards(&self) -> impl Iterator<Item = String> {
        self.faults.iter().cloned().chain(self.files.iter().flat_map(|file| file.problems(true)))
    }

    pub fn unapplied(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|file| file.problems(false))
    }
}

pub struct Discovery {
    launch: Arc<Launch>,
    trust: Arc<Trust>,
    versions: TrustedVersions,
    /// The files that need no trust, as they were before any model could have written to them.
    first_texts: Mutex<HashMap<PathBuf, Result<Option<String>, Fault>>>,
}

impl Discovery {
    pub fn new(launch: Arc<Launch>, trust: Arc<Trust>) -> Self {
        let versions = TrustedVersions::new("hooks");
        Self { launch, trust, versions, first_texts: Mutex::default() }
    }

    /// Blocks.
    pub fn find(&self, workspace: &Path) -> Found {
        let on_disk = Search::run(self, workspace, None);
        if on_disk.claimable.is_empty() {
            let trusted = self.versions.admit(workspace, Texts::new(), Vec::new(), &self.trust);
            if trusted.is_empty() {
                return on_disk.found;
            }
        }
        let mut effects = IndexMap::<&Path, Vec<String>>::new();
        for file in &on_disk.found.files {
            effects.entry(&file.origin.path).or_default().extend(file.effects());
        }
        let users_own = Search::run(self, workspace, Some(&Texts::new())).found;
        for (dialect, file) in &on_disk.project_settings {
            let all = on_disk.found.hooks().chain(users_own.hooks());
            let hooks = Vec::from_iter(all.filter(|hook| hook.origin.dialect == *dialect));
            let lines = effects_on_hooks(*dialect, &file.value, &hooks);
            effects.entry(&file.location.path).or_default().extend(lines);
        }
        effects.retain(|path, lines| on_disk.claimable.contains_key(*path) && !lines.is_empty());
        let mut claimed = on_disk.claimable.clone();
        claimed.retain(|path, _| effects.contains_key(path.as_path()));
        let effects = effects.into_values().flatten().collect();

        // A file that was not claimed is not used either. Its `env` would reach a skill's hooks.
        let trusted = self.versions.admit(workspace, claimed.clone(), effects, &self.trust);
        let in_use = if trusted.is_empty() {
            users_own
        } else {
            Search::run(self, workspace, Some(&trusted)).found
        };
        claimed.retain(|path, text| trusted.get(path) != Some(text));
        Found { faults: on_disk.found.faults, held_back: claimed.into_keys().collect(), ..in_use }
    }

    fn first_text(&self, path: &Path) -> Result<Option<String>, Fault> {
        self.first_texts.lock().entry(path.to_owned()).or_insert_with(|| read_plain(path)).clone()
    }
}

/// What a project's settings do to hooks, apart from listing some.
fn effects_on_hooks(dialect: Dialect, settings: &Value, hooks: &[&Arc<Hook>]) -> Vec<String> {
    if hooks.is_empty() {
        return Vec::new();
    }
    let mut effects = Vec::new();
    let keys = |section: &str| settings[section].as_object().into_iter().flat_map(|it| it.keys());
    let variables = Vec::from_iter(keys("env").map(String::as_str)).join(", ");
    if dialect == Dialect::Claude && !variables.is_empty() {
        effects.push(format!("sets {variables} for hooks"));
    }
    for id in keys("enabledPlugins").chain(keys("plugins")) {
        if hooks.iter().flat_map(|hook| &hook.origin.plugin).any(|plugin| plugin.id == *id) {
            effects.push(format!("decides whether the hooks of {id} run"));
        }
    }
    for (_, pointer) in SWITCHES.iter().filter(|(of, _)| *of == dialect) {
        if let Some(value) = settings.pointer(pointer) {
            effects.push(format!("sets `{}` to {value}", pointer[1..].replace('/', ".")));
        }
    }
    effects
}

/// Whether the file or folder may have come with the project, or be within the agent's reach.
pub fn is_in_project(path: &Path, workspace: &Path) -> bool {
    let root = Repository::holding(workspace).map_or(workspace.to_owned(), |it| it.top);
    path.starts_with(&root) || real(path).starts_with(&root)
}

/// One pass over both programs' files.
struct Search<'a> {
    discovery: &'a Discovery,
    workspace: &'a Path,
    /// The only texts to use for the files that need trust. `None` takes them from the disk.
    trusted: Option<&'a Texts>,
    found: Found,
    /// The files that were read and that need trust.
    claimable: Texts,
    project_settings: Vec<(Dialect, SettingsFile)>,
}

impl<'a> Search<'a> {
    fn run(discovery: &'a Discovery, workspace: &'a Path, trusted: Option<&'a Texts>) -> Self {
        let mut search = Self {
            discovery,
            workspace,
            trusted,
            found: Found::default(),
            claimable: Texts::new(),
            project_settings: Vec::new(),
        };
        search.claude();
        search.codex();
        search.found.files.retain(|file| !file.hooks.is_empty() || !file.skipped.is_empty());
        search
    }

    fn read(&mut self, location: &Location) -> Option<SettingsFile> {
        let needs_trust = location.scope == Scope::Project;
        let text = match self.trusted {
            _ if !needs_trust => self.discovery.first_text(&location.path),
            Some(trusted) => Ok(trusted.get(&location.path).cloned()),
            None => read_plain(&location.path),
        };
        let parsed = text.transpose()?.and_then(|text| Ok((location.parse(&text)?, text)));
        match parsed {
            Ok((file, text)) => {
                if needs_trust {
                    self.claimable.insert(location.path.clone(), text);
                }
                Some(file)
            }
            Err(fault) => {
                self.found.faults.push(unreadable(&fault));
                None
            }
        }
    }

    fn read_settings(&mut self, dialect: Dialect, locations: &[Location]) -> Settings {
        let files: Vec<_> = locations.iter().filter_map(|location| self.read(location)).collect();
        let of_project = files.iter().filter(|file| file.location.scope == Scope::Project);
        self.project_settings.extend(of_project.map(|file| (dialect, file.clone())));
        Settings { files, faults: Vec::new() }
    }

    fn hooks_of(&self, dialect: Dialect, file: &SettingsFile) -> HooksFile {
        let Location { path, scope, folder } = &file.location;
        let mut origin = HookOrigin::new(dialect, path);
        origin.is_managed = matches!(scope, Scope::System | Scope::Managed);
        // Its commands were written for a session that starts beside it. Codex's find their way.
        if dialect == Dialect::Claude && *scope == Scope::Project {
            origin.levels_up =
                self.workspace.strip_prefix(folder).map_or(0, |it| it.iter().count());
            origin.project_dir = Some(folder.clone());
        }
        HooksFile::parse(&file.value, origin)
    }

    fn claude(&mut self) {
        let launch = &*self.discovery.launch;
        let locations = claude::locations(launch, self.workspace);
        let settings = self.read_settings(Dialect::Claude, &locations);
        let managed = settings.only(|scope| scope == Scope::Managed);
        let are_managed_off = is_true(managed.strongest("/disableAllHooks"));
        let are_off = is_true(settings.strongest("/disableAllHooks"))
            || is_true(managed.strongest("/allowManagedHooksOnly"));

        let runs = |scope| !are_managed_off && (!are_off || scope == Scope::Managed);
        for file in settings.files.iter().filter(|file| runs(file.location.scope)) {
            self.found.files.push(self.hooks_of(Dialect::Claude, file));
        }
        // A project has no say in what is put into a plugin's commands.
        let users_own = settings.without_project();
        for mut plugin in claude::enabled_plugins(launch, self.workspace, &settings) {
            if managed.strongest("/enabledPlugins").is_some_and(|it| it[&plugin.id] == true) {
                plugin.scope = Scope::Managed;
            }
            if runs(plugin.scope) {
                // Its manifest may not have been claimed, so it gives a project's plugin no defaults.
                if is_in_project(&plugin.root, self.workspace)
                    && let Some(manifest) = plugin.manifest.as_object_mut()
                {
                    manifest.shift_remove("userConfig");
                }
                let options = options_of(&plugin, &users_own);
                self.plugin(Dialect::Claude, &plugin, options);
            }
        }
        let variables = settings.all("/env").into_iter().filter_map(|(_, env)| env.as_object());
        self.found.settings = Arc::new(HookSettings {
            env: variables.flatten().map(|(name, value)| (name.clone(), text_of(value))).collect(),
            allowed_urls: settings.merged_list("/allowedHttpHookUrls"),
            allowed_variables: settings.merged_list("/httpHookAllowedEnvVars"),
            are_off,
        });
    }

    fn codex(&mut self) {
        let launch = &*self.discovery.launch;
        let settings =
            self.read_settings(Dialect::Codex, &codex::locations(launch, self.workspace));
        let switch = ["/features/hooks", "/features/codex_hooks"].map(|it| settings.strongest(it));
        if switch.into_iter().flatten().next().is_some_and(|is_on| *is_on == false) {
            return;
        }
        let first = self.found.files.len();
        let locations = codex::hook_locations(launch, self.workspace);
        let beside: Vec<_> = locations.iter().filter_map(|location| self.read(location)).collect();
        for file in beside.iter().chain(&settings.files) {
            self.found.files.push(self.hooks_of(Dialect::Codex, file));
        }
        let users_own = settings.without_project();
        let states = users_own.all("/hooks/state").into_iter().filter_map(|(_, it)| it.as_object());
        let states: IndexMap<&String, &Value> = states.flatten().collect();
        for plugin in codex::enabled_plugins(launch, &settings) {
            self.plugin(Dialect::Codex, &plugin, IndexMap::new());
        }
        let managed = settings.only(|scope| scope == Scope::Managed);
        let is_managed_only = is_true(managed.strongest("/allow_managed_hooks_only"));
        for file in &mut self.found.files[first..] {
            file.hooks.retain(|hook| {
                let state = states.get(&codex_key(hook));
                let is_off = is_managed_only || state.is_some_and(|it| it["enabled"] == false);
                hook.origin.is_managed || !is_off
            });
        }
    }

    fn plugin(
        &mut self,
        dialect: Dialect,
        plugin: &EnabledPlugin,
        options: IndexMap<String, String>,
    ) {
        let is_in_reach = is_in_project(&plugin.root, self.workspace);
        let scope =
            if is_in_reach || plugin.hooks_need_trust() { Scope::Project } else { plugin.scope };
        let at =
            |path: &Path| Location { path: path.to_owned(), scope, folder: plugin.root.clone() };
        let origin = |path: &Path| HookOrigin {
            is_managed: scope == Scope::Managed,
            plugin: Some(PluginOrigin {
                id: plugin.id.clone(),
                root: plugin.root.clone(),
                data: Some(plugin.data.clone()),
                options: options.clone(),
            }),
            ..HookOrigin::new(dialect, path)
        };

        let listed = &plugin.manifest["hooks"];
        let mut paths = plugin.paths("hooks");
        let usual = plugin.root.join("hooks/hooks.json");
        // In Codex the manifest's list replaces the usual file, and in Claude Code it adds to it.
        if (dialect == Dialect::Claude || listed.is_null()) && !paths.contains(&usual) {
            paths.push(usual);
        }
        for path in paths {
            if let Some(file) = self.read(&at(&path)) {
                self.found.files.push(HooksFile::parse(&file.value, origin(&path)));
            }
        }
        if listed.is_null() {
            return;
        }
        let Some(manifest) = self.read(&at(&plugin.manifest_path)) else { return };
        let listed = &manifest.value["hooks"];
        let items = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        for inline in items.iter().filter(|item| item.is_object()) {
            let top = json!({"hooks": inline.get("hooks").unwrap_or(inline)});
            self.found.files.push(HooksFile::parse(&top, origin(&plugin.manifest_path)));
        }
    }
}

fn is_true(value: Option<&Value>) -> bool {
    value.is_some_and(|value| *value == true)
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The user's answers, over the manifest's defaults.
fn options_of(plugin: &EnabledPlugin, settings: &Settings) -> IndexMap<String, String> {
    let declared = plugin.manifest["userConfig"].as_object().into_iter().flatten();
    let defaults = declared.filter_map(|(key, option)| Some((key, option.get("default")?)));
    let configs = settings.all("/pluginConfigs").into_iter();
    let answers = configs.filter_map(|(_, all)| all[&plugin.id]["options"].as_object()).flatten();
    defaults.chain(answers).map(|(key, value)| (key.clone(), text_of(value))).collect()
}

/// What Codex calls the hook under `hooks.state`.
fn codex_key(hook: &Hook) -> String {
    let path = &hook.origin.path;
    let file = match &hook.origin.plugin {
        Some(PluginOrigin { id, root, .. }) => {
            format!("{id}:{}", path.strip_prefix(root).unwrap_or(path).display())
        }
        None => path.display().to_string(),
    };
    let [group, index] = hook.position;
    format!("{file}:{}:{group}:{index}", hook.hook_event.snake_case())
}
