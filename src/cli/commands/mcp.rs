//! `dsh mcp`

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use futures::StreamExt;
use serde_json::{Map, Value, json};

use super::{Command, Invocation};
use crate::seams::launch::Exit;
use crate::seams::mcp::{self, McpStatus};
use crate::seams::settings::{SettingChange, Settings};
use crate::support::lines;
use crate::support::table::table;
use crate::support::task;
use crate::support::text::printable;

/// Add, list and remove MCP servers, and sign in to one
#[derive(clap::Args)]
pub struct Mcp {
    #[command(subcommand)]
    verb: McpVerb,
}

#[derive(clap::Subcommand)]
enum McpVerb {
    /// Save a server in your settings: `add NAME URL`, or `add NAME -- COMMAND...`
    Add(Add),
    /// Connect to each server, and say how that went
    List,
    /// Take a server out of your settings
    Remove { name: String },
    /// Sign in to a server, with a browser on any machine
    Login { name: String },
}

#[derive(clap::Args)]
struct Add {
    #[arg(value_parser = server_name)]
    name: String,
    /// An address, or a command and its arguments
    #[arg(required = true)]
    target: Vec<String>,
    /// A variable for the command; may be repeated
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = |it: &str| pair(it, '='))]
    env: Vec<(String, Value)>,
    /// A header for the address; may be repeated
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = |it: &str| pair(it, ':'))]
    header: Vec<(String, Value)>,
    /// It follows from the target, and is taken so that other agents' instructions work
    #[arg(short, long, value_parser = ["stdio", "http", "sse"])]
    transport: Option<String>,
    /// Taken for the same reason. A project's servers go in its .mcp.json
    #[arg(short, long, value_parser = ["user"])]
    scope: Option<String>,
}

#[async_trait]
impl Command for Mcp {
    const WORD: &str = "mcp";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let told = match self.verb {
            McpVerb::Add(add) => {
                let name = add.name.clone();
                let change = SettingChange::set(&[Self::WORD, "servers", &name], add.entry()?);
                with.need::<dyn Settings>()?.save(vec![change]).await?;
                "Saved. To try it: dsh mcp list\n".to_owned()
            }
            McpVerb::Remove { name } => {
                remove(with, &name).await?;
                format!("Removed {name}.\n")
            }
            McpVerb::List => return list(with).await,
            McpVerb::Login { name } => login(with, &name).await?,
        };
        with.print(printable(&told).as_bytes()).await?;
        Ok(Exit::Success)
    }
}

impl Add {
    fn entry(self) -> anyhow::Result<Value> {
        let (first, args) = self.target.split_first().context("give an address or a command")?;
        let is_address = first.starts_with("http://") || first.starts_with("https://");
        let mut entry = if is_address || self.transport.as_ref().is_some_and(|it| it != "stdio") {
            ensure!(
                is_address && args.is_empty(),
                "give one address, which starts with http:// or https://"
            );
            ensure!(self.env.is_empty(), "--env is for a command; an address takes --header");
            json!({"url": first, "headers": Map::from_iter(self.header)})
        } else {
            ensure!(
                !first.split('/').next().is_some_and(|start| start.contains('=')),
                "`{first}` is not a command; each variable needs an --env of its own"
            );
            ensure!(self.header.is_empty(), "--header is for an address; a command takes --env");
            json!({"command": first, "args": args, "env": Map::from_iter(self.env)})
        };
        if self.transport.as_deref() == Some("sse") {
            entry["type"] = "sse".into();
        }
        if let Some(it) = entry.as_object_mut() {
            it.retain(|_, value| *value != json!({}) && *value != json!([]));
        }
        Ok(entry)
    }
}

/// Of several of that name, the one that holds in this folder goes.
async fn remove(with: &Invocation, name: &str) -> anyhow::Result<()> {
    let settings = with.need::<dyn Settings>()?;
    let section = settings.sections().into_iter().find(|it| it.id == Mcp::WORD);
    let config = section.map(|it| it.value).unwrap_or_default();
    let has_it = |part: &Value| !part["servers"][name].is_null();
    let workspaces = &config["workspaces"];
    let keys = workspaces.as_object().into_iter().flat_map(Map::keys);
    let keys = mcp::workspace_keys(keys, &with.launch.cwd);
    let path = match keys.into_iter().find(|key| has_it(&workspaces[key.as_str()])) {
        Some(key) => vec![Mcp::WORD, "workspaces", key.as_str(), "servers", name],
        None => {
            ensure!(
                has_it(&config),
                "your settings have no server `{name}`; one in .mcp.json or a patch is removed there"
            );
            vec![Mcp::WORD, "servers", name]
        }
    };
    let path = path.into_iter().map(str::to_owned).collect();
    settings.save(vec![SettingChange { path, value: None }]).await
}

async fn list(with: &Invocation) -> anyhow::Result<Exit> {
    let servers = with.need::<dyn mcp::Mcp>()?.servers(&with.ctx, &with.launch.cwd).await;
    let statuses = task::join_all(servers.iter().map(|server| server.settled())).await;
    let all = servers.iter().zip(&statuses);
    let text = if with.launch.flags.json {
        let entries = all.map(|(server, status)| {
            let mut entry = json!(status);
            (entry["name"], entry["target"]) =
                (server.name().into(), server.spec().target().into());
            entry
        });
        format!("{}\n", Value::from_iter(entries))
    } else if servers.is_empty() {
        "There are no servers. To add one: dsh mcp add NAME -- COMMAND\n".to_owned()
    } else {
        let rows = all.map(|(server, status)| {
            [server.name().to_owned(), server.spec().target(), status.to_string()]
        });
        table(["NAME", "TARGET", "STATUS"], rows)
    };
    with.print(text).await?;
    Ok(Exit::Success)
}

async fn login(with: &Invocation, name: &str) -> anyhow::Result<String> {
    let mut servers = with.need::<dyn mcp::Mcp>()?.servers(&with.ctx, &with.launch.cwd).await;
    servers.retain(|server| server.name() == name);
    let server = servers
        .pop()
        .with_context(|| format!("there is no server `{name}`; see `dsh mcp list`"))?;
    server.settled().await;
    let login = server.begin_login().await?;
    let told = format!(
        "Open this in a browser, on any machine:\n\n{}\n\n\
        If it ends at a page that does not load, paste that page's address here.\n",
        login.url()
    );
    with.print(printable(&told).as_bytes()).await?;
    let mut typed = Box::pin(lines::read(tokio::io::stdin()));
    let address = tokio::select! {
        address = login.returned() => address,
        Some(line) = typed.next() => line?,
    };
    login.finish(&address).await?;
    let status = server.settled().await;
    ensure!(matches!(status, McpStatus::Ready { .. }), "signed in, and yet `{name}` {status}");
    Ok(format!("Signed in. {name}: {status}\n"))
}

fn server_name(name: &str) -> Result<String, &'static str> {
    let fits = (1..=32).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    fits.then(|| name.to_owned()).ok_or("use up to 32 letters, digits, `-` and `_`")
}

fn pair(text: &str, between: char) -> Result<(String, Value), String> {
    let (name, value) =
        text.split_once(between).ok_or_else(|| format!("expected `{between}` after the name"))?;
    Ok((name.trim().to_owned(), value.trim().into()))
}
