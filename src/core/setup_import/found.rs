//! One thing of another program's set-up, and where in our settings it would go.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::shown::origin_of;
use crate::core::other_agents::{Location, RuleSpec, Scope, Settings};
use crate::seams::credentials::{Secret, key_name_for};
use crate::seams::mcp::Spec;
use crate::seams::sandbox::SandboxMode;
use crate::support::file::Fault;
use crate::support::repository::{Repository, folders_up_to_top};

pub const SERVER: &str = "server";
pub const ROUTE: &str = "route";
pub const MODEL: &str = "model";
pub const ALLOW: &str = "allow";
pub const FILE: &str = "file";
pub const RULES_ROW: &str = "approval-rules";

pub struct Found {
    pub kind: &'static str,
    pub name: String,
    pub detail: String,
    /// `None` if it is left out, and `detail` says why.
    pub destination: Option<Destination>,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    /// The section's id, then keys.
    pub path: Vec<String>,
    /// An object.
    pub value: Value,
    /// It is added to the list at `path`.
    pub is_list_item: bool,
    /// The folder that an allow rule is for, if not for all.
    pub project: Option<PathBuf>,
    /// A key to store, and its name.
    pub key: Option<(String, Secret)>,
}

impl Destination {
    /// Fields that say nothing are left out.
    fn new(path: &[&str], mut value: Value) -> Self {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, it| {
                !(it.is_null() || *it == json!({}) || *it == json!([]) || *it == false)
            });
        }
        let path = path.iter().map(|&key| key.to_owned()).collect();
        Self { path, value, is_list_item: false, project: None, key: None }
    }
}

impl Found {
    pub fn left_out(kind: &'static str, name: &str, reason: &str) -> Self {
        Self { kind, name: name.to_owned(), detail: reason.to_owned(), destination: None }
    }

    pub fn faults(settings: &Settings) -> Vec<Self> {
        settings.faults.iter().map(Self::fault).collect()
    }

    pub fn fault(fault: &Fault) -> Self {
        let line = fault.line.map(|line| format!(":{line}")).unwrap_or_default();
        Self::left_out(FILE, &format!("{}{line}", fault.file.display()), &fault.message)
    }

    /// A project's file is named, so that its items are not taken for the user's own.
    pub fn written_in(mut self, location: &Location) -> Self {
        if location.scope == Scope::Project {
            let file = location.path.strip_prefix(&location.folder).unwrap_or(&location.path);
            self.detail += &format!("; from {}", file.display());
        }
        self
    }

    /// `project` is the folder that the other program has it for, if not for all.
    pub fn server(name: &str, mut entry: Value, project: Option<&Path>) -> Self {
        if let Some(project) = project.filter(|_| entry["command"].is_string()) {
            // A relative path must name the same file when dsh starts in a deeper folder.
            entry["cwd"] = project
                .join(entry["cwd"].as_str().unwrap_or_default())
                .to_string_lossy()
                .trim_end_matches('/')
                .into();
        }
        let destination = match project.map(Path::to_string_lossy) {
            Some(folder) => {
                Destination::new(&["mcp", "workspaces", &folder, "servers", name], entry)
            }
            None => Destination::new(&["mcp", "servers", name], entry),
        };
        let spec = Spec::deserialize(&destination.value).ok();
        let Some(spec) = spec.filter(|it| it.command.is_some() || it.url.is_some()) else {
            return Self::left_out(
                SERVER,
                name,
                "it is not a command or an address that dsh can use",
            );
        };
        let mut detail = spec.address().map_or_else(|| spec.target(), origin_of);
        let names: Vec<_> =
            spec.env.keys().chain(spec.headers.keys()).map(String::as_str).collect();
        if !names.is_empty() {
            detail += &format!(" (with {})", names.join(", "));
        }
        if spec.disabled {
            detail += "; it stays off";
        } else if project.is_some() {
            detail += "; in this project";
        }
        Self { kind: SERVER, name: name.to_owned(), detail, destination: Some(destination) }
    }

    /// `key` is one that the other program has written in a file. It goes to the store of keys.
    pub fn route(name: &str, mut route: Value, key: Option<&str>) -> Self {
        let key = key.map(|key| (key_name_for(name), Secret::new(key)));
        let source = if let Some((key_name, _)) = &key {
            route["apiKeyEnv"] = key_name.as_str().into();
            format!("its key is stored as {key_name}")
        } else if let Some(command) = route["apiKeyCommand"].as_str() {
            format!("its key comes from running {command}")
        } else if let Some(variable) = route["apiKeyEnv"].as_str() {
            format!("its key comes from {variable}")
        } else {
            format!("to store a key for it, run dsh login {name}")
        };
        let address = route["baseURL"].as_str().map_or("the usual address".to_owned(), origin_of);
        let destination =
            Destination { key, ..Destination::new(&["llm-pi-ai", "providers", name], route) };
        Self {
            kind: ROUTE,
            name: name.to_owned(),
            detail: format!("{address}; {source}"),
            destination: Some(destination),
        }
    }

    pub fn model(provider: &str, model: &str) -> Self {
        let value = json!({"provider": provider, "model": model});
        Self {
            kind: MODEL,
            name: format!("{provider}/{model}"),
            detail: "your default model".to_owned(),
            destination: Some(Destination::new(&["agent-default-model"], value)),
        }
    }

    /// `sandbox` is the mode that the call gets with no question, if it is wider than the session's.
    pub fn allow(
        written: &str,
        rule: &RuleSpec,
        sandbox: Option<SandboxMode>,
        project: Option<&Path>,
    ) -> Self {
        let Some(mut value) = rule.to_config() else {
            return Self::left_out(ALLOW, written, "no allow rule of dsh has this form");
        };
        // Saving does not check a list that a project's own takes the place of.
        let mut patterns = ["tool", "path"].into_iter().filter_map(|key| value[key].as_str());
        if let Some(error) = patterns.find_map(|pattern| globset::Glob::new(pattern).err()) {
            return Self::left_out(
                ALLOW,
                written,
                &format!("its pattern has a fault: {}", error.kind()),
            );
        }
        value["sandbox"] = json!(sandbox);
        let folder = project.map(Path::to_string_lossy);
        let (path, place) = match &folder {
            Some(folder) => (vec![RULES_ROW, "workspaces", folder, "allow"], "in this project"),
            None => (vec![RULES_ROW, "allow"], "everywhere"),
        };
        let reach = if sandbox.is_some() { "OUTSIDE the sandbox" } else { "within the sandbox" };
        Self {
            kind: ALLOW,
            name: written.to_owned(),
            detail: format!("{place}, {reach}"),
            destination: Some(Destination {
                is_list_item: true,
                project: project.map(Path::to_owned),
                ..Destination::new(&path, value)
            }),
        }
    }
}

/// The entries of an object. Anything else has none.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The folders whose trust in another program counts for `folder`, nearest first. A linked worktree
/// has that of its main checkout.
pub fn trust_sources(folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = folders_up_to_top(folder).into_iter().map(Path::to_owned).collect();
    let storage = Repository::holding(folder).and_then(|it| it.storage);
    if let Some(storage) = storage.filter(|it| it.ends_with(".git")) {
        folders.extend(storage.parent().map(Path::to_owned));
    }
    folders
}
