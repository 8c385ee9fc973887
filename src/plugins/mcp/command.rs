//! `/mcp`, and a command for each of a server's prompts.

use std::sync::{Arc, Weak};

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, json};

use super::McpHub;
use super::listing::{Argument, Prompt, public_name};
use super::oauth::SignIn;
use super::server::Server;
use super::tools::{Servers, words_of};
use crate::kernel::{Context, Plugin};
use crate::seams::commands::{Handler, Invocation, PluginCommand};
use crate::seams::mcp::Login;
use crate::support::table::table;

pub fn overview(servers: Servers) -> PluginCommand {
    let handler = Arc::new(Overview { servers, begun: Mutex::default() });
    PluginCommand::new(
        "mcp",
        "Show the MCP servers, or connect to one",
        "[name] [address]",
        handler,
    )
}

struct Overview {
    servers: Servers,
    begun: Mutex<Option<Begun>>,
}

/// A sign-in holds its callback port, so it lasts only as long as the wait for the browser.
struct Begun {
    login: Weak<SignIn>,
    waiting: Context,
}

impl Overview {
    /// The port is free when this returns.
    async fn end_sign_in(&self) {
        let begun = self.begun.lock().take();
        if let Some(begun) = begun {
            begun.waiting.close().await;
        }
    }
}

#[async_trait]
impl Handler for Overview {
    async fn run(
        &self,
        Invocation { agent, input, .. }: Invocation,
    ) -> anyhow::Result<Option<String>> {
        let (name, address) = input.split_once(' ').unwrap_or((&input, ""));
        if name.is_empty() {
            let rows = self.servers.0.iter().map(|it| [it.name.clone(), it.status().to_string()]);
            return Ok(Some(
                table(["server", "status"], rows) + "/mcp NAME connects again, or signs in",
            ));
        }
        let server = self.servers.0.iter().find(|server| server.name == name);
        let server =
            server.with_context(|| format!("there is no server `{name}`; /mcp lists them"))?;
        if address.is_empty() {
            server.reconnect();
        } else {
            let begun = self.begun.lock().as_ref().and_then(|it| it.login.upgrade());
            begun.with_context(|| format!("begin with /mcp {name}"))?.finish(address).await?;
            self.end_sign_in().await;
        }
        let status = server.started().await;
        if !server.wants_sign_in() {
            return Ok(Some(format!("{name}: {status}")));
        }
        self.end_sign_in().await;
        let login = Arc::new(SignIn::begin(server.clone()).await?);
        let told = format!(
            "To sign in, open this:\n{}\nIf the browser ends at a page that does not load, \
            send its address as /mcp {name} ADDRESS",
            login.url()
        );
        let waiting = agent.ctx().part();
        *self.begun.lock() =
            Some(Begun { login: Arc::downgrade(&login), waiting: waiting.clone() });
        waiting.spawn(async move {
            // The user sees the outcome in the server's status, and may try again.
            while login.finish(&login.returned().await).await.is_err() {}
        });
        Ok(Some(told))
    }
}

pub fn of_prompt(server: &Arc<Server>, prompt: &Prompt) -> PluginCommand {
    let handler = Prompter { server: server.clone(), prompt: prompt.clone() };
    let about = prompt.description.as_deref().unwrap_or(&prompt.name);
    PluginCommand::new(&handler.name(), about, &handler.hint(), Arc::new(handler))
}

struct Prompter {
    server: Arc<Server>,
    prompt: Prompt,
}

impl Prompter {
    fn name(&self) -> String {
        public_name(&self.server.name, &self.prompt.name)
    }

    fn wanted(&self) -> &[Argument] {
        self.prompt.arguments.as_deref().unwrap_or_default()
    }

    fn hint(&self) -> String {
        let word = |it: &Argument| match it.required {
            Some(true) => it.name.to_uppercase(),
            _ => format!("[{}]", it.name),
        };
        Vec::from_iter(self.wanted().iter().map(word)).join(" ")
    }
}

#[async_trait]
impl Handler for Prompter {
    /// A word goes to each argument, and the rest to the last.
    async fn run(&self, invocation: Invocation) -> anyhow::Result<Option<String>> {
        let (mut arguments, mut rest) = (Map::new(), invocation.input.as_str());
        for (at, wanted) in self.wanted().iter().enumerate() {
            let split =
                rest.split_once(char::is_whitespace).filter(|_| at + 1 < self.wanted().len());
            let (word, after) = split.unwrap_or((rest, ""));
            ensure!(
                !word.is_empty() || wanted.required != Some(true),
                "use /{} {}",
                self.name(),
                self.hint()
            );
            arguments.extend((!word.is_empty()).then(|| (wanted.name.clone(), word.into())));
            rest = after.trim_start();
        }
        let params = json!({"name": self.prompt.name, "arguments": arguments});
        let result = self.server.ask("prompts/get", params, None).await?;
        let texts =
            result["messages"].as_array().into_iter().flatten().map(|it| words_of(&it["content"]));
        invocation.expand(McpHub::NAME, &self.name(), &Vec::from_iter(texts).join("\n\n"));
        Ok(None)
    }
}
