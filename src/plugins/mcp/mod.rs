//! The MCP client: which servers there are, one connection to each, and their tools in each agent.

mod command;
mod duplex;
mod elicitation;
mod form;
mod http;
mod link;
mod listener;
mod listing;
mod oauth;
mod offer;
mod post;
mod repair;
mod requests;
mod server;
mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::server::{Lease, Server};
use crate::core::other_agents::servers;
use crate::core::trust::{Trust, TrustedFiles};
use crate::kernel::{Context, Definition, Live, Plugin, Registry, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::mcp::{self, Mcp, Spec};
use crate::seams::sandbox::OutsideCode;
use crate::seams::tools::Tools;
use crate::support::file::{Fault, parse_json};
use crate::support::{script_names, task};

pub static PLUGINS: &[Definition] = &[Definition::of::<McpHub>(), Definition::of::<ClientRow>()];

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// By name, each as in .mcp.json. `dsh mcp add` saves here.
    servers: BTreeMap<String, Spec>,
    /// More servers for single projects, by their path. `dsh import` saves here.
    workspaces: BTreeMap<String, WorkspaceConfig>,
    /// A request waits for a server that has been starting for less than this many milliseconds.
    startup_wait_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { servers: BTreeMap::new(), workspaces: BTreeMap::new(), startup_wait_ms: 1500 }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct WorkspaceConfig {
    /// They hold in that folder, and below it in the same repository.
    servers: BTreeMap<String, Spec>,
}

impl Config {
    /// Blocks. Of one name, the nearest folder's counts.
    fn servers_only_for(&self, folder: &Path) -> BTreeMap<String, Spec> {
        let mut servers = BTreeMap::new();
        for key in mcp::workspace_keys(self.workspaces.keys(), folder).into_iter().rev() {
            servers.extend(self.workspaces[key].servers.clone());
        }
        servers
    }
}

struct McpHub {
    ctx: Context,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    trust: Arc<Trust>,
    config: Live<Config>,
    added: Registry<Spec>,
    files: Arc<TrustedFiles>,
    running: Mutex<Vec<Weak<Lease>>>,
    /// A server was added, or has news.
    changed: watch::Sender<()>,
    unloading: CancellationToken,
}

impl Plugin for McpHub {
    const NAME: &str = "mcp";
    const ABOUT: &str = "Connects to MCP servers, and offers their tools, resources and prompts";
    const PROVIDES: &[&str] = &[<dyn Mcp>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<Trust>, Arc<dyn Tools>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, trust, tools) = services;
        let hub = Arc::new(Self {
            ctx: ctx.clone(),
            launch,
            notices,
            trust,
            config: ctx.live(config),
            added: Registry::default(),
            files: Arc::new(TrustedFiles::new("MCP servers", &[".mcp.json"], effects)),
            running: Mutex::default(),
            changed: watch::Sender::new(()),
            unloading: CancellationToken::new(),
        });
        offer::Offers::mount(ctx, hub.clone(), tools);
        Ok(ctx.provide::<dyn Mcp>(hub)?)
    }
}

#[async_trait]
impl Mcp for McpHub {
    fn add(&self, ctx: &Context, name: &str, spec: Spec) -> anyhow::Result<()> {
        self.added.add(ctx, name, spec)?;
        self.changed.send_replace(());
        Ok(())
    }

    async fn servers(&self, ctx: &Context, folder: &Path) -> Vec<Arc<dyn mcp::Server>> {
        self.lease(ctx, folder).await.into_iter().map(|lease| lease as _).collect()
    }
}

impl McpHub {
    /// Of one name, the first of these wins: a row's, the user's for this project, the project's own,
    /// and the user's for every project.
    async fn lease(&self, ctx: &Context, folder: &Path) -> Vec<Arc<Lease>> {
        if self.trust.is_closed() {
            return Vec::new();
        }
        let config = self.config.get();
        let (files, trust, notices) =
            (self.files.clone(), self.trust.clone(), self.notices.clone());
        let launch = self.launch.clone();
        let project = folder.to_owned();
        let read = task::spawn_blocking(move || {
            let texts = files.read(&project, &trust, &notices);
            let listed = texts.iter().flat_map(|(path, text)| servers_in(path, text)).flatten();
            let for_project = config.servers_only_for(&project);
            let listed = listed.filter(|(name, _)| !for_project.contains_key(name)).collect();
            let mut own = config.servers.clone();
            own.extend(for_project);
            servers::left_on(own, listed, &launch, &project, &notices)
        });
        let mut specs = read.await.unwrap_or_default();
        specs.extend(self.added.all(ctx));
        specs.retain(|_, spec| !spec.disabled);
        specs.into_iter().map(|(name, spec)| self.start(name, spec, folder.to_owned())).collect()
    }

    /// Agents in one folder share a server.
    fn start(&self, name: String, spec: Spec, folder: PathBuf) -> Arc<Lease> {
        let mut running = self.running.lock();
        running.retain(|lease| lease.strong_count() > 0);
        let is_it = |it: &Arc<Lease>| it.name == name && it.spec == spec && it.folder == folder;
        running.iter().filter_map(Weak::upgrade).find(is_it).unwrap_or_else(|| {
            if let Some(code) = self.ctx.get::<OutsideCode>() {
                code.add(scripts_of(&spec, &folder));
            }
            let lease = Arc::new(Server::start(self, name, spec, folder));
            running.push(Arc::downgrade(&lease));
            lease
        })
    }
}

fn scripts_of(spec: &Spec, folder: &Path) -> Vec<PathBuf> {
    let arguments = spec.args.iter().map(|word| word.0.clone());
    let words: Vec<_> = spec.command.iter().cloned().chain(arguments).collect();
    let start = folder.join(spec.cwd.as_deref().unwrap_or("".as_ref()));
    script_names::in_words(&words, &start, &[])
}

fn servers_in(path: &Path, text: &str) -> Result<IndexMap<String, Spec>, Fault> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default, rename = "mcpServers", alias = "servers")]
        servers: IndexMap<String, Spec>,
    }
    Ok(parse_json::<File>(path, text)?.servers)
}

fn effects(path: &Path, text: &str) -> Result<Vec<String>, Fault> {
    let effect = |spec: Spec| match spec.address() {
        Some(address) => format!("connects to `{address}`{}", what_it_is_given(&spec)),
        None if spec.env.is_empty() => format!("runs `{}`", spec.target()),
        // A variable such as NODE_OPTIONS decides what runs as much as the command does.
        None => {
            let names = Vec::from_iter(spec.env.keys().map(String::as_str)).join(", ");
            format!("runs `{}` with {names} set", spec.target())
        }
    };
    Ok(servers_in(path, text)?.into_values().filter(|spec| !spec.disabled).map(effect).collect())
}

/// The user's variables and files that an entry uses, and any second site that gets some.
fn what_it_is_given(spec: &Spec) -> String {
    let variables = |texts: &mut dyn Iterator<Item = &String>| {
        let names = texts.flat_map(|text| link::variables_in(text));
        Vec::from_iter(names.map(|name| format!("${name}"))).join(", ")
    };
    let oauth = &spec.oauth;
    let headers = spec.headers.values().map(|value| &value.0);
    let client = [&oauth.client_id, &oauth.client_secret, &oauth.client_metadata_url];
    let sent = variables(&mut headers.chain(client.into_iter().flatten()));
    let mut text = if sent.is_empty() { String::new() } else { format!(" with {sent}") };
    if let Some(file) = &oauth.private_key_file {
        text += &format!(", signs with the key in `{}`", file.display());
    }
    if let Some(provider) = &oauth.identity_provider {
        let fields = [&provider.id_token, &provider.client_id].into_iter();
        let sent = variables(&mut fields.chain(&provider.client_secret));
        let sent = if sent.is_empty() { "a token" } else { &sent };
        text += &format!(", and sends {sent} to `{}`", provider.token_url);
    }
    text
}

/// Upstream's row for one server.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ClientRow {
    server_name: String,
    #[serde(flatten)]
    spec: Spec,
}

impl Plugin for ClientRow {
    const NAME: &str = "mcp-client";
    const ABOUT: &str = "One MCP server";
    type Inject = Arc<dyn Mcp>;
    type Config = Self;

    async fn apply(ctx: &Context, hub: Arc<dyn Mcp>, row: Self) -> anyhow::Result<()> {
        hub.add(ctx, &row.server_name, row.spec)
    }
}

#[cfg(test)]
mod tests {
    use super::effects;
    use crate::support::fuzz::{each_seed, spoilt_json};

    #[test]
    fn the_trust_prompt_names_what_would_run() {
        let text = r#"{"mcpServers": {
            "both": {"url": "https://a.test", "command": "touch", "args": ["x"], "env": {"A": 1}},
            "far": {"url": "https://b.test"}
        }}"#;
        assert_eq!(
            effects(".mcp.json".as_ref(), text).unwrap(),
            ["runs `touch x` with A set", "connects to `https://b.test`"]
        );
    }

    #[test]
    fn fuzz_a_spoilt_list_of_servers_is_blamed_by_name_or_each_server_is_named() {
        let oauth = serde_json::json!({"clientId": "${ID:-a}", "scopes": ["read"]});
        let good = serde_json::json!({"mcpServers": {
            "near": {"command": "node", "args": ["a.js", "${A}"], "env": {"A": 1}, "cwd": "."},
            "far": {"url": "https://b.test/${B}", "headers": {"Key": "${你"}, "oauth": oauth},
        }});
        let path = std::path::Path::new(".mcp.json");
        let mut whole = 0;
        each_seed(1000, |rng| {
            let text = spoilt_json(rng, &good);
            match super::servers_in(path, &text) {
                Ok(servers) => {
                    let enabled = servers.values().filter(|spec| !spec.disabled).count();
                    assert_eq!(effects(path, &text).unwrap().len(), enabled);
                    whole += 1;
                }
                Err(fault) => assert!(fault.to_string().starts_with(".mcp.json"), "{fault}"),
            }
        });
        assert!(whole > 50, "{whole}");
    }
}
