//! The hooks in the front matter of skills, commands and agent definitions.
//!
//! The agent may write such a file, so a project's are claimed when they are found, and not when
//! they come into use.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::discovery::is_in_project;
use super::file::HooksFile;
use super::hook::{HookOrigin, PluginOrigin};
use crate::core::trust::{Trust, TrustedVersions};
use crate::seams::definitions::{DefinitionKind, HooksDefinition};
use crate::seams::launch::Launch;
use crate::support::markdown_file::{FolderLayout, FoundFiles, MarkdownFolder};
use crate::support::project;

pub struct Definitions {
    trust: Arc<Trust>,
    of_skills: TrustedVersions,
    of_agents: TrustedVersions,
    /// By workspace and kind.
    known: Mutex<HashMap<(PathBuf, DefinitionKind), Known>>,
}

struct Known {
    found: Vec<HooksDefinition>,
    /// By the definition's name.
    in_use: Vec<(String, Arc<HooksFile>)>,
}

impl Definitions {
    pub fn new(trust: Arc<Trust>) -> Self {
        Self {
            trust,
            of_skills: TrustedVersions::new("hooks in skills"),
            of_agents: TrustedVersions::new("hooks in agent definitions"),
            known: Mutex::default(),
        }
    }

    /// Blocks. Returns what is wrong with those that may run.
    pub fn update(
        &self,
        workspace: &Path,
        kind: DefinitionKind,
        mut found: Vec<HooksDefinition>,
    ) -> Vec<String> {
        let key = (workspace.to_owned(), kind);
        // It is held throughout, since several agents of one workspace may have news at once.
        let mut known = self.known.lock();
        // A definition that has gone, or has lost its hooks, may be in use as a guard.
        for earlier in known.remove(&key).map(|it| it.found).unwrap_or_default() {
            if found.iter().all(|it| it.path != earlier.path) {
                found.push(earlier);
            }
        }
        let mut claimed = BTreeMap::new();
        let mut effects = Vec::new();
        for definition in
            found.iter().filter(|it| it.needs_trust || is_in_project(&it.path, workspace))
        {
            let lines = parse(kind, &definition.path, &definition.hooks).effects();
            effects.extend(lines.iter().map(|line| format!("{}: {line}", definition.name)));
            // Only the hooks are claimed, so that an edit to the prose raises no question.
            claimed.insert(definition.path.clone(), format!("{:#}", definition.hooks));
        }
        let versions = match kind {
            DefinitionKind::Skill => &self.of_skills,
            DefinitionKind::Agent => &self.of_agents,
        };
        let trusted = versions.admit(workspace, claimed.clone(), effects, &self.trust);

        let mut in_use = Vec::new();
        let mut problems = Vec::new();
        for HooksDefinition { name, path, hooks, .. } in &found {
            let hooks = match trusted.get(path) {
                Some(text) => serde_json::from_str(text).unwrap_or_default(),
                None if claimed.contains_key(path) => continue,
                None => hooks.clone(),
            };
            let file = parse(kind, path, &hooks);
            problems.extend(file.problems(true).chain(file.problems(false)));
            in_use.push((name.clone(), Arc::new(file)));
        }
        known.insert(key, Known { found, in_use });
        problems
    }

    /// Blocks. For when the user has answered.
    pub fn claim_again(&self) {
        let keys = Vec::from_iter(self.known.lock().keys().cloned());
        for (workspace, kind) in keys {
            self.update(&workspace, kind, Vec::new());
        }
    }

    pub fn in_use(&self, workspace: &Path, kind: DefinitionKind) -> Vec<(String, Arc<HooksFile>)> {
        let known = self.known.lock();
        known.get(&(workspace.to_owned(), kind)).map(|it| it.in_use.clone()).unwrap_or_default()
    }
}

/// Blocks. The hooks in Claude Code's own folders of definitions, for a report that has no agent to
/// find them. None of them is run, so they need no trust.
pub fn survey(launch: &Launch, workspace: &Path) -> Vec<HooksFile> {
    let root = project::root(workspace);
    let mut files = Vec::new();
    for (name, kind, layout) in [
        ("skills", DefinitionKind::Skill, FolderLayout::Skills),
        ("commands", DefinitionKind::Skill, FolderLayout::Tree),
        ("agents", DefinitionKind::Agent, FolderLayout::Tree),
    ] {
        let in_project = format!(".claude/{name}");
        let folders = [
            MarkdownFolder::of_project(root, in_project.as_str()),
            MarkdownFolder::of_user(launch.claude_home().join(name)),
        ];
        for definition in HooksDefinition::among(&[&FoundFiles::among(&folders, layout)]) {
            files.push(parse(kind, &definition.path, &definition.hooks));
        }
    }
    files
}

fn parse(kind: DefinitionKind, path: &Path, hooks: &Value) -> HooksFile {
    let mut hooks = hooks.clone();
    // The end of a subagent's work is another moment.
    if kind == DefinitionKind::Agent
        && let Some(moments) = hooks.as_object_mut()
        && let Some(Value::Array(stops)) = moments.shift_remove("Stop")
        && let Value::Array(own) = moments.entry("SubagentStop").or_insert(json!([]))
    {
        own.extend(stops);
    }
    let plugin_root = path.ancestors().find(|folder| folder.join(".claude-plugin").is_dir());
    let root = plugin_root.or(path.parent()).unwrap_or(path).to_owned();
    let plugin = Some(PluginOrigin { root, ..PluginOrigin::default() });
    let origin = HookOrigin { plugin, ..HookOrigin::new(Dialect::Claude, path) };
    HooksFile::parse(&json!({ "hooks": hooks }), origin)
}
