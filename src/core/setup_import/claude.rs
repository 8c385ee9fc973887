//! Claude Code's MCP servers, its gateway and model, and its allow rules.

use std::path::Path;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::found::{ALLOW, FILE, Found, ROUTE, SERVER, fields, trust_sources};
use super::shown::start_of_rule;
use crate::core::other_agents::claude_rule::{Bases, ClaudeRule, Reading};
use crate::core::other_agents::{EnabledPlugin, Location, Scope, Settings, claude};
use crate::seams::launch::Launch;
use crate::support::repository::folders_up_to_top;
use crate::support::secrets::each_string;

/// The name of the route to the address that Claude Code was pointed at.
const GATEWAY: &str = "claude-gateway";
/// Claude Code's short names for models, and the variables that say which each stands for.
const MODEL_ALIASES: [(&str, &str); 3] = [
    ("sonnet", "ANTHROPIC_DEFAULT_SONNET_MODEL"),
    ("opus", "ANTHROPIC_DEFAULT_OPUS_MODEL"),
    ("haiku", "ANTHROPIC_DEFAULT_HAIKU_MODEL"),
];

/// Blocks.
pub fn find(launch: &Launch) -> Vec<Found> {
    let workspace = &launch.cwd;
    let settings = claude::settings(launch, workspace);
    let mut found = Found::faults(&settings);
    let state = read(&claude::state_file(launch), &mut found);
    let choices_for = |folder: &Path| &state["projects"][&*folder.to_string_lossy()];

    for folder in folders_up_to_top(workspace) {
        for (name, entry) in fields(&choices_for(folder)["mcpServers"]) {
            found.push(server(name, entry, Some(folder)));
        }
    }
    found.extend(fields(&state["mcpServers"]).map(|(name, entry)| server(name, entry, None)));
    for plugin in claude::enabled_plugins(launch, workspace, &settings) {
        if plugin.scope != Scope::Project {
            servers_of_plugin(&plugin, &mut found);
        }
    }
    found.extend(route(launch, &settings));

    let is_trusted =
        trust_sources(workspace).iter().any(|it| choices_for(it)["hasTrustDialogAccepted"] == true);
    for (file, rules) in settings.all("/permissions/allow") {
        let location = &file.location;
        if location.scope == Scope::Project && !is_trusted {
            let reason =
                "you have not trusted this folder in Claude Code, so its allow rules stay out";
            found.push(Found::left_out(FILE, &launch.abbreviate(&location.path), reason));
        } else if matches!(location.scope, Scope::User | Scope::Project) {
            let rules = rules.as_array().into_iter().flatten().filter_map(Value::as_str);
            found.extend(rules.map(|written| allow(written, location).written_in(location)));
        }
    }
    found
}

/// `null` if the file is missing, or has a fault, which is added to `found`.
fn read(path: &Path, found: &mut Vec<Found>) -> Value {
    let location = Location { path: path.to_owned(), scope: Scope::User, folder: path.to_owned() };
    let file = location.read().inspect_err(|fault| found.push(Found::fault(fault)));
    file.ok().flatten().map(|file| file.value).unwrap_or_default()
}

fn server(name: &str, entry: &Value, project: Option<&Path>) -> Found {
    if !entry["headersHelper"].is_null() || entry["type"] == "ws" {
        return Found::left_out(
            SERVER,
            name,
            "dsh has no headersHelper and no WebSocket transport",
        );
    }
    let mut oauth = Map::new();
    for key in ["clientId", "callbackPort", "scopes"] {
        oauth.extend(entry["oauth"].get(key).map(|value| (key.to_owned(), value.clone())));
    }
    let mut ours = json!({"type": entry["type"].as_str().filter(|it| *it == "sse")});
    for key in ["command", "args", "env", "cwd", "url", "headers", "disabled"] {
        ours[key] = entry[key].clone();
    }
    ours["oauth"] = oauth.into();
    Found::server(name, ours, project)
}

/// They get the names that their tools have in Claude Code, so that rules and hooks still fit.
fn servers_of_plugin(plugin: &EnabledPlugin, found: &mut Vec<Found>) {
    let mut lists = vec![plugin.manifest["mcpServers"].clone()];
    let files = [plugin.root.join(".mcp.json")].into_iter().chain(plugin.paths("mcpServers"));
    for path in files.filter(|it| it.extension().is_some_and(|it| it == "json")) {
        let file = read(&path, found);
        lists.push(file.get("mcpServers").unwrap_or(&file).clone());
    }
    for (name, entry) in lists.iter().flat_map(fields) {
        let mut entry = entry.clone();
        each_string("", &mut entry, &mut |_, text| *text = plugin.origin().fill(text));
        found.push(server(&format!("plugin_{}_{name}", plugin.name), &entry, None));
    }
}

/// A project's `env` is not read: a clone must not say where the user's work is sent.
fn route(launch: &Launch, settings: &Settings) -> Vec<Found> {
    let own = settings.files.iter().find(|file| file.location.scope == Scope::User);
    let own = own.map_or(&Value::Null, |file| &file.value);
    let in_file = |name: &str| own["env"][name].as_str().filter(|it| !it.trim().is_empty());
    let variable = |name: &str| in_file(name).or_else(|| launch.env.in_process(name));

    for (switch, provider) in
        [("CLAUDE_CODE_USE_BEDROCK", "amazon-bedrock"), ("CLAUDE_CODE_USE_VERTEX", "google-vertex")]
    {
        if variable(switch).is_some_and(|it| !matches!(it, "0" | "false")) {
            let advice =
                format!("it takes your cloud's own credentials; see dsh models {provider}");
            return vec![Found::left_out(ROUTE, provider, &advice)];
        }
    }
    let real_id = |name: &str| {
        let name = name.trim_end_matches("[1m]");
        let id = match MODEL_ALIASES.iter().find(|(alias, _)| *alias == name) {
            Some((_, name)) => variable(name)?,
            None if matches!(name, "default" | "best" | "opusplan") => return None,
            None => name,
        };
        Some(id.trim_end_matches("[1m]").to_owned())
    };
    let chosen = variable("ANTHROPIC_MODEL").or(own["model"].as_str());
    let models: IndexSet<_> = chosen
        .into_iter()
        .chain(MODEL_ALIASES.map(|(alias, _)| alias))
        .filter_map(real_id)
        .collect();

    let key_names = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"];
    let key = key_names.into_iter().find_map(in_file);
    let key_variable = key_names.into_iter().find(|name| launch.env.in_process(name).is_some());
    let helper = own["apiKeyHelper"].as_str().filter(|_| key.is_none());
    let address = variable("ANTHROPIC_BASE_URL");
    // With none of these it uses a subscription, which cannot come along.
    if address.is_none() && key.is_none() && helper.is_none() && key_variable.is_none() {
        return Vec::new();
    }
    let mut route = json!({"apiKeyEnv": key_variable, "apiKeyCommand": helper});
    if address.is_some() {
        route["api"] = "anthropic-messages".into();
        route["baseURL"] = json!(address);
        route["models"] = models.iter().map(|id| json!({ "id": id })).collect();
    }
    let headers = variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines();
    route["headers"] = headers
        .filter_map(|it| it.split_once(':'))
        .map(|(name, value)| (name.trim(), value.trim()))
        .collect();
    let name = if address.is_some() { GATEWAY } else { "anthropic" };
    let mut found = Vec::new();
    // The catalogue's route reads the usual variable by itself.
    if route != json!({"apiKeyEnv": "ANTHROPIC_API_KEY", "apiKeyCommand": null, "headers": {}})
        || key.is_some()
    {
        found.push(Found::route(name, route, key));
    }
    found.extend(models.first().map(|model| Found::model(name, model)));
    found
}

/// The call stays in the sandbox, since Claude Code's rule only spares a question.
fn allow(written: &str, location: &Location) -> Found {
    let project = (location.scope == Scope::Project).then_some(location.folder.as_path());
    // The rule holds for every workspace in the project, so its paths cannot start from one.
    let folder = globset::escape(&location.folder.to_string_lossy());
    let of_relative = if project.is_some() { folder.clone() } else { ".".to_owned() };
    let bases = Bases { of_slash: folder, of_relative };
    let name = start_of_rule(written);
    match ClaudeRule::parse(written).and_then(|rule| rule.translate(Reading::Allow, &bases)) {
        Ok(rule) => Found::allow(&name, &rule, None, project),
        Err(reason) => Found::left_out(ALLOW, &name, &reason),
    }
}
