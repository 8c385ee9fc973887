//! Codex's MCP servers, its providers and model, and its allow rules.

use std::path::Path;

use indexmap::IndexSet;
use reqwest::Url;
use serde_json::{Map, Value, json};

use super::found::{FILE, Found, ROUTE, SERVER, fields, trust_sources};
use crate::core::other_agents::codex_rules::{self, CodexDecision};
use crate::core::other_agents::{Location, RuleSubject, Scope, codex};
use crate::seams::launch::Launch;
use crate::seams::sandbox::SandboxMode;
use crate::support::file::{Fault, parse_json, read_plain};
use crate::support::words::shell_word;

const OPENAI: &str = "openai";
const OPENAI_KEY: &str = "OPENAI_API_KEY";

/// Blocks.
pub fn find(launch: &Launch) -> Vec<Found> {
    let workspace = &launch.cwd;
    let settings = codex::settings(launch, workspace);
    let mut found = Found::faults(&settings);
    let own = settings.files.iter().find(|file| file.location.scope == Scope::User);
    let own = own.map_or(&Value::Null, |file| &file.value);
    let trust_level =
        |folder: &Path| own["projects"][&*folder.to_string_lossy()]["trust_level"].as_str();
    let is_trusted = |folder: &Path| {
        trust_sources(folder).iter().find_map(|it| trust_level(it)) == Some("trusted")
    };
    let untrusted = |location: &Location| {
        let reason =
            "you have not trusted this folder in Codex, so what it allows or starts stays out";
        let is_held = location.scope == Scope::Project && !is_trusted(&location.folder);
        is_held.then(|| Found::left_out(FILE, &launch.abbreviate(&location.path), reason))
    };

    for (file, servers) in settings.all("/mcp_servers").into_iter().rev() {
        if let Some(left_out) = untrusted(&file.location) {
            found.push(left_out);
        } else if file.location.scope != Scope::Managed {
            let location = &file.location;
            for (name, entry) in fields(servers) {
                found.push(server(name, entry, project_of(location)).written_in(location));
            }
        }
    }
    found.extend(routes(launch, own));
    for location in codex::rule_files(launch, workspace) {
        match allow_rules(&location) {
            Ok(rules) if rules.is_empty() => {}
            Ok(rules) => {
                found.extend(untrusted(&location).map_or(rules, |left_out| vec![left_out]))
            }
            Err(fault) => found.push(Found::fault(&fault)),
        }
    }
    found
}

fn project_of(location: &Location) -> Option<&Path> {
    (location.scope == Scope::Project).then_some(&location.folder)
}

fn server(name: &str, entry: &Value, project: Option<&Path>) -> Found {
    if !entry["http_headers_helper"].is_null() {
        return Found::left_out(SERVER, name, "dsh has no http_headers_helper");
    }
    let copy = |key: &str| entry[key].as_object().cloned().unwrap_or_default();
    let mut env = copy("env");
    for variable in entry["env_vars"].as_array().into_iter().flatten() {
        if let Some(name) = variable.as_str().or(variable["name"].as_str()) {
            env.entry(name).or_insert(format!("${{{name}:-}}").into());
        }
    }
    let mut headers = copy("http_headers");
    for (header, variable) in fields(&entry["env_http_headers"]) {
        headers.extend(
            variable.as_str().map(|name| (header.clone(), format!("${{{name}:-}}").into())),
        );
    }
    if let Some(variable) = entry["bearer_token_env_var"].as_str() {
        headers.insert("Authorization".to_owned(), format!("Bearer ${{{variable}}}").into());
    }
    let mut oauth = Map::new();
    oauth.extend(entry["oauth"].get("client_id").map(|id| ("clientId".to_owned(), id.clone())));
    oauth.extend(entry.get("scopes").map(|scopes| ("scopes".to_owned(), scopes.clone())));
    let millis = |key: &str| entry[key].as_f64().map(|seconds| (seconds * 1000.0) as u64);
    let ours = json!({
        "command": entry["command"],
        "args": entry["args"],
        "env": env,
        "cwd": entry["cwd"],
        "url": entry["url"],
        "headers": headers,
        "oauth": oauth,
        "disabled": entry["enabled"] == false,
        "failOnStartupError": entry["required"] == true,
        "startupTimeoutMs": millis("startup_timeout_sec").or(entry["startup_timeout_ms"].as_u64()),
        "toolCallTimeoutMs": millis("tool_timeout_sec"),
    });
    Found::server(name, ours, project)
}

/// `own` is the user's `config.toml`. A clone must not say where the user's work is sent.
fn routes(launch: &Launch, own: &Value) -> Vec<Found> {
    let profile = &own["profiles"][own["profile"].as_str().unwrap_or_default()];
    let setting = |key: &str| profile.get(key).unwrap_or(&own[key]);
    let chosen_provider = setting("model_provider").as_str().unwrap_or(OPENAI);
    let chosen_model = setting("model").as_str();
    let models_of = |provider: &str| -> Value {
        let mut ids = IndexSet::new();
        ids.extend(chosen_model.filter(|_| provider == chosen_provider));
        let profiles = fields(&own["profiles"]).filter(|(_, it)| it["model_provider"] == provider);
        ids.extend(profiles.filter_map(|(_, it)| it["model"].as_str()));
        let window = setting("model_context_window").as_u64();
        let model = |id| match window.filter(|_| Some(id) == chosen_model) {
            Some(window) => json!({"id": id, "contextWindow": window}),
            None => json!({ "id": id }),
        };
        ids.into_iter().map(model).collect()
    };
    // Only a key is taken from this file. A ChatGPT sign-in is Codex's own.
    let auth_file = launch.codex_home().join("auth.json");
    let auth = read_plain(&auth_file).ok().flatten().unwrap_or_default();
    let auth: Value = parse_json(&auth_file, &auth).unwrap_or_default();
    let saved_key = auth[OPENAI_KEY].as_str().filter(|it| !it.is_empty());

    let mut found = Vec::new();
    for (name, provider) in fields(&own["model_providers"]) {
        found.push(route(name, provider, models_of(name), saved_key));
    }
    if let Some(address) = own["openai_base_url"].as_str() {
        let provider = json!({"base_url": address, "requires_openai_auth": true});
        found.push(route(OPENAI, &provider, models_of(OPENAI), saved_key));
    } else if saved_key.is_some() && chosen_provider == OPENAI {
        found.push(Found::route(OPENAI, json!({}), saved_key));
    }
    let has_route = found.iter().any(|it| it.name == chosen_provider && it.destination.is_some());
    let provider = match chosen_provider {
        _ if has_route => Some(chosen_provider),
        "ollama" => Some("ollama"),
        "lmstudio" => Some("lm-studio"),
        OPENAI => launch.env.get(OPENAI_KEY).map(|_| OPENAI),
        _ => None,
    };
    found.extend(provider.zip(chosen_model).map(|(provider, model)| Found::model(provider, model)));
    found
}

fn route(name: &str, provider: &Value, models: Value, saved_key: Option<&str>) -> Found {
    let Some(mut address) = provider["base_url"].as_str().and_then(|it| Url::parse(it).ok()) else {
        return Found::left_out(ROUTE, name, "it has no base_url that is an address");
    };
    for (key, value) in fields(&provider["query_params"]) {
        address.query_pairs_mut().append_pair(key, value.as_str().unwrap_or_default());
    }
    let key_command = provider["auth"]["command"].as_str().map(|program| {
        let arguments =
            provider["auth"]["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words: Vec<_> = [program].into_iter().chain(arguments).map(shell_word).collect();
        words.join(" ")
    });
    let uses_openai_key = provider["requires_openai_auth"] == true;
    let key_variable = provider["env_key"].as_str();
    let key =
        provider["experimental_bearer_token"].as_str().or(saved_key.filter(|_| uses_openai_key));
    let route = json!({
        "api": if provider["wire_api"] == "chat" { "openai-completions" } else { "openai-responses" },
        "baseURL": address.as_str(),
        "apiKeyEnv": key_variable.or(uses_openai_key.then_some(OPENAI_KEY)),
        "apiKeyCommand": key_command,
        "headers": provider["http_headers"],
        "models": models,
    });
    let mut found = Found::route(name, route, key.filter(|_| key_variable.is_none()));
    if fields(&provider["env_http_headers"]).next().is_some() {
        found.detail += "; its env_http_headers are left out";
    }
    found
}

/// In Codex an allowed command runs outside the sandbox, and that is what such rules are for.
fn allow_rules(location: &Location) -> Result<Vec<Found>, Fault> {
    let text = read_plain(&location.path)?.unwrap_or_default();
    let mut found = Vec::new();
    for rule in codex_rules::parse(&location.path, &text)? {
        let written = match &rule.spec.subject {
            _ if rule.decision != CodexDecision::Allow => continue,
            RuleSubject::Command { words, .. } => {
                let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
                words.join(" ")
            }
            RuleSubject::Host(host) => host.clone(),
            _ => continue,
        };
        let sandbox = Some(SandboxMode::DangerFullAccess);
        found.push(
            Found::allow(&written, &rule.spec, sandbox, project_of(location)).written_in(location),
        );
    }
    Ok(found)
}
