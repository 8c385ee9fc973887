//! The MCP servers that the user has turned off in Claude Code or Codex.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Settings, claude, codex};
use crate::seams::launch::{Launch, Notices};
use crate::seams::mcp::Spec;
use crate::support::file::{parse_json, read_plain};
use crate::support::{project, wildcard};

/// The servers of our settings and of `.mcp.json`, less those that are turned off. Of one name, the
/// second wins. The user is told of each that is left out.
pub fn left_on(
    of_settings: BTreeMap<String, Spec>,
    of_mcp_json: IndexMap<String, Spec>,
    launch: &Launch,
    workspace: &Path,
    notices: &Notices,
) -> IndexMap<String, Spec> {
    // A project's files need no trust here, so they can only add a reason to be off.
    let switches = LazyCell::new(|| {
        let all = ServerSwitches::read(launch, workspace);
        [all.without_project(), all]
    });
    let own = of_settings.into_iter().map(|server| (server, ServerOrigin::OurSettings));
    let listed = of_mcp_json.into_iter().map(|server| (server, ServerOrigin::McpJson));
    let mut servers = IndexMap::new();
    for ((name, spec), origin) in own.chain(listed) {
        let why_off = switches.iter().find_map(|it| it.why_off(&name, &spec, origin));
        match why_off.filter(|_| !spec.disabled) {
            Some(why) => notices.post(format!("the MCP server `{name}` stays off, by {why}")),
            None => drop(servers.insert(name, spec)),
        }
    }
    servers
}

/// Where we have a server from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ServerOrigin {
    McpJson,
    OurSettings,
}

struct ServerSwitches {
    claude: Settings,
    codex: Settings,
    state_file: PathBuf,
    choices: Vec<ProjectChoices>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaudeState {
    projects: HashMap<PathBuf, ProjectChoices>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProjectChoices {
    disabled_mcp_servers: Vec<String>,
    disabled_mcpjson_servers: Vec<String>,
}

impl ServerSwitches {
    fn read(launch: &Launch, workspace: &Path) -> Self {
        let state_file = claude::state_file(launch);
        let text = read_plain(&state_file).ok().flatten().unwrap_or_default();
        let mut state: ClaudeState = parse_json(&state_file, &text).unwrap_or_default();
        let folders = [workspace, project::root(workspace)];
        Self {
            claude: claude::settings(launch, workspace),
            codex: codex::settings(launch, workspace),
            choices: folders.iter().filter_map(|folder| state.projects.remove(*folder)).collect(),
            state_file,
        }
    }

    fn without_project(&self) -> Self {
        Self {
            claude: self.claude.without_project(),
            codex: self.codex.without_project(),
            state_file: self.state_file.clone(),
            choices: self.choices.clone(),
        }
    }

    /// The setting that keeps the server off, and its file.
    fn why_off(&self, name: &str, spec: &Spec, origin: ServerOrigin) -> Option<String> {
        let (key, file) = self.off_in_claude(name, spec, origin).or_else(|| {
            // Codex does not read `.mcp.json`, so it has no say about the servers there.
            self.off_in_codex(name, spec).filter(|_| origin == ServerOrigin::OurSettings)
        })?;
        Some(format!("`{key}` in {}", file.display()))
    }

    fn off_in_claude(
        &self,
        name: &str,
        spec: &Spec,
        origin: ServerOrigin,
    ) -> Option<(&'static str, &Path)> {
        let is_of_project = origin == ServerOrigin::McpJson;
        let listing = |key: &'static str, names_it: &dyn Fn(&Value) -> bool| {
            let lists = self.claude.all(&format!("/{key}"));
            let has_it = |list: &Value| list.as_array().is_some_and(|it| it.iter().any(names_it));
            let (file, _) = lists.into_iter().find(|(_, list)| has_it(list))?;
            Some((key, file.location.path.as_path()))
        };
        let listed = listing("disabledMcpjsonServers", &|entry| is_of_project && entry == name)
            .or_else(|| listing("deniedMcpServers", &|entry| describes(entry, name, spec)));
        if listed.is_some() {
            return listed;
        }
        for choices in &self.choices {
            if choices.disabled_mcp_servers.iter().any(|it| it == name) {
                return Some(("disabledMcpServers", &self.state_file));
            }
            if is_of_project && choices.disabled_mcpjson_servers.iter().any(|it| it == name) {
                return Some(("disabledMcpjsonServers", &self.state_file));
            }
        }
        let (file, _) = self.claude.all("/allowedMcpServers").pop()?;
        let allowed = self.claude.merged_list("/allowedMcpServers")?;
        (!is_allowed(&allowed, name, spec)).then_some(("allowedMcpServers", &file.location.path))
    }

    /// A server of the same name that runs something else is another server.
    fn off_in_codex(&self, name: &str, spec: &Spec) -> Option<(&'static str, &Path)> {
        let pointer = format!("/mcp_servers/{}", name.replace('~', "~0").replace('/', "~1"));
        let differs = |key: &str, ours: &Option<String>| {
            let theirs = self.codex.strongest(&format!("{pointer}/{key}"));
            theirs.is_some_and(|theirs| theirs.as_str() != ours.as_deref())
        };
        let (file, is_enabled) = self.codex.all(&format!("{pointer}/enabled")).pop()?;
        let is_same = !differs("command", &spec.command) && !differs("url", &spec.url);
        (*is_enabled == false && is_same).then_some(("enabled = false", &file.location.path))
    }
}

/// Once the list names any server of this kind by its command or address, a name is not enough.
fn is_allowed(allowed: &[Value], name: &str, spec: &Spec) -> bool {
    let key = if spec.address().is_some() { "serverUrl" } else { "serverCommand" };
    let needs_key = allowed.iter().any(|entry| entry.get(key).is_some());
    let mut counted = allowed.iter().filter(|entry| !needs_key || entry.get(key).is_some());
    counted.any(|entry| describes(entry, name, spec))
}

fn describes(entry: &Value, name: &str, spec: &Spec) -> bool {
    let arguments = spec.args.iter().map(|word| &word.0);
    let command: Vec<_> = spec.command.iter().chain(arguments).collect();
    let url = entry["serverUrl"].as_str().zip(spec.address());
    entry["serverName"] == name
        || entry["serverCommand"] == json!(command)
        || url.is_some_and(|(pattern, address)| wildcard::matches(pattern, address))
}
