//! Where the enabled plugins of Claude Code and Codex keep their skills, commands and agents.

use std::path::{Path, PathBuf};

use super::plugin::read_json;
use super::{EnabledPlugin, claude, codex};
use crate::seams::launch::Launch;
use crate::support::markdown_file::{MarkdownFolder, PluginOrigin};
use crate::support::project;

#[derive(Default)]
pub struct PluginFolders {
    pub skills: Vec<MarkdownFolder>,
    pub commands: Vec<MarkdownFolder>,
    pub agents: Vec<MarkdownFolder>,
}

impl PluginFolders {
    /// A project may turn a plugin on with no trust, since its files are text. Their hooks wait.
    pub fn find(launch: &Launch, workspace: &Path) -> Self {
        let settings = claude::settings(launch, workspace);
        let mut plugins = claude::enabled_plugins(launch, workspace, &settings);
        for plugin in &mut plugins {
            describe_from_marketplace(plugin, launch);
        }
        plugins.extend(codex::enabled_plugins(launch, &codex::settings(launch, workspace)));

        let root = project::root(workspace);
        let mut folders = Self::default();
        for plugin in &plugins {
            // One that came with a clone may link only into it.
            let within = if plugin.root.starts_with(root) { root } else { Path::new("/") };
            let folder = |path| MarkdownFolder {
                path,
                within: within.to_owned(),
                plugin: Some(plugin.origin()),
            };
            folders.skills.extend(plugin.skill_paths().into_iter().map(folder));
            folders.commands.extend(plugin.paths_or_usual("commands").into_iter().map(folder));
            folders.agents.extend(plugin.paths_or_usual("agents").into_iter().map(folder));
        }
        folders
    }
}

/// One repository may hold several plugins with no manifests, which its marketplace tells apart.
fn describe_from_marketplace(plugin: &mut EnabledPlugin, launch: &Launch) {
    let Some((name, marketplace)) = plugin.id.rsplit_once('@') else { return };
    if !plugin.manifest.is_null() {
        return;
    }
    let known = read_json(&claude::plugins_folder(launch).join("known_marketplaces.json"));
    let Some(folder) = known[marketplace]["installLocation"].as_str() else { return };
    plugin.manifest = claude::catalogue_entry(Path::new(folder), name).unwrap_or_default();
}

impl EnabledPlugin {
    pub fn origin(&self) -> PluginOrigin {
        let root = self.root.display().to_string();
        let data = self.data.display().to_string();
        let variables = vec![("CLAUDE_PLUGIN_ROOT", root), ("CLAUDE_PLUGIN_DATA", data)];
        let is_of_codex = self.manifest_path.ends_with(".codex-plugin/plugin.json");
        // The folder of a plugin that is one skill may be named after its version.
        let names_skills_by_folder = !is_of_codex && !self.root.join("SKILL.md").is_file();
        PluginOrigin {
            name: self.name.clone(),
            names_skills_by_folder,
            variables,
            hooks_need_trust: self.hooks_need_trust(),
        }
    }

    fn paths_or_usual(&self, key: &str) -> Vec<PathBuf> {
        let named = self.paths(key);
        if named.is_empty() { vec![self.root.join(key)] } else { named }
    }

    /// Named skills add to the usual folder, unless other plugins share that.
    fn skill_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.paths("skills");
        let usual = self.root.join("skills");
        let shares_its_root =
            self.manifest["source"].as_str().is_some_and(|it| Path::new(it) == ".");
        if usual.is_dir() && (paths.is_empty() || !shares_its_root) {
            paths.push(usual);
        }
        if paths.is_empty() && self.root.join("SKILL.md").is_file() {
            paths.push(self.root.clone());
        }
        paths
    }
}
