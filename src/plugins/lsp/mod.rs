//! Language servers, run in the execution world under the agent's sandbox.

mod client;
mod diagnostics;
mod disk;
mod document;
mod framing;
mod queries;
mod readiness;
mod tool;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use self::client::Client;
use crate::core::agent::{Agent, PerAgent};
use crate::kernel::{Context, Definition, Live, Plugin, Service};
use crate::seams::mcp::Word;
use crate::seams::sandbox::{Network, SandboxMode, SandboxPolicy};
use crate::seams::subprocess::Subprocess;
use crate::seams::tools::ToolError;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<Servers>(),
    Definition::of::<tool::LspTool>(),
    Definition::of::<diagnostics::Diagnostics>(),
];

/// The commands to try for a language, and its extensions with the protocol's name for each.
const KNOWN: [(&[&str], &str); 5] = [
    (&["rust-analyzer"], "rs=rust"),
    (&["clangd"], "c=c h=cpp cc=cpp cpp=cpp cxx=cpp hh=cpp hpp=cpp"),
    (&["pyright-langserver --stdio", "pylsp"], "py=python pyi=python"),
    (&["gopls"], "go=go"),
    (
        &["typescript-language-server --stdio"],
        "ts=typescript mts=typescript tsx=typescriptreact js=javascript mjs=javascript jsx=javascriptreact",
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// By name: {command, args, env, extensionToLanguage: {.py: python}}.
    servers: BTreeMap<String, ServerSpec>,
    /// Whether to look on the PATH for a server of a language that has none here.
    discover: bool,
    /// How long a server may take to start or to answer, in milliseconds.
    timeout_ms: u64,
    /// How long a question waits for a server that is still reading the project, in milliseconds.
    ready_wait_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { servers: BTreeMap::new(), discover: true, timeout_ms: 30_000, ready_wait_ms: 20_000 }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ServerSpec {
    /// The program to start.
    command: String,
    /// Its arguments.
    #[serde(default)]
    args: Vec<Word>,
    /// More variables for it.
    #[serde(default)]
    env: BTreeMap<String, Word>,
    /// Its files, with their language ids: {.zig: zig}
    extension_to_language: BTreeMap<String, String>,
    /// Passed to it as it starts.
    #[serde(default)]
    initialization_options: Value,
    /// Given to it when it asks for its settings.
    #[serde(default)]
    configuration: Value,
}

impl ServerSpec {
    fn command_line(&self) -> Vec<String> {
        [&self.command].into_iter().chain(self.args.iter().map(|word| &word.0)).cloned().collect()
    }

    fn language_of(&self, path: &Path) -> Option<&str> {
        let extension = path.extension()?.to_str()?;
        let is_it =
            |written: &str| written.trim_start_matches(['*', '.']).eq_ignore_ascii_case(extension);
        self.extension_to_language
            .iter()
            .find(|(written, _)| is_it(written))
            .map(|(_, language)| &**language)
    }
}

struct Servers {
    subprocess: Arc<dyn Subprocess>,
    policy: Arc<dyn SandboxPolicy>,
    config: Live<Config>,
    /// Of each agent that the user talks to. Its subagents share them.
    running: PerAgent<Mutex<Slots>>,
}

/// By command line and workspace. Several servers may have one launcher, such as `npx`.
type Slots = HashMap<(Vec<String>, PathBuf), Arc<ServerSlot>>;

struct ServerSlot {
    /// A process keeps the rights that it started with.
    rights: (SandboxMode, Network),
    client: OnceCell<Result<Arc<Client>, ToolError>>,
}

impl Service for Servers {
    const NAME: &str = "lsp";
}

impl Plugin for Servers {
    const NAME: &str = "lsp-stdio";
    const ABOUT: &str = "Starts language servers when they are first needed";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<dyn Subprocess>, Arc<dyn SandboxPolicy>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (subprocess, policy): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        Ok(ctx.provide(Arc::new(Self {
            subprocess,
            policy,
            config: ctx.live(config),
            running: PerAgent::new(ctx),
        }))?)
    }
}

/// What to do about a server that has failed before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failed {
    TryAgain,
    LeaveIt,
}

impl Servers {
    fn candidates(&self, path: &Path) -> Vec<ServerSpec> {
        let config = self.config.get();
        if let Some(set) = config.servers.values().find(|spec| spec.language_of(path).is_some()) {
            return vec![set.clone()];
        }
        let known = KNOWN.iter().filter(|_| config.discover).flat_map(|(lines, languages)| {
            lines.iter().map(|line| {
                let mut words = line.split(' ').map(str::to_owned);
                let pairs = languages.split(' ').filter_map(|pair| pair.split_once('='));
                ServerSpec {
                    command: words.next().unwrap_or_default(),
                    args: words.map(Word).collect(),
                    extension_to_language: pairs
                        .map(|(extension, id)| (extension.to_owned(), id.to_owned()))
                        .collect(),
                    ..ServerSpec::default()
                }
            })
        });
        known.filter(|spec| spec.language_of(path).is_some()).collect()
    }

    async fn client_for(
        &self,
        agent: &Arc<Agent>,
        path: &Path,
        failed: Failed,
    ) -> Result<Arc<Client>, ToolError> {
        let (candidates, within) = (self.candidates(path), self.policy.confinement(agent));
        let advice = "the user can name one under `lsp-stdio.servers`; use grep or outline";
        let Some(first) = candidates.first() else {
            return Err(ToolError::new(
                "LSP_UNAVAILABLE",
                format!("no language server is known for this kind of file; {advice}"),
            ));
        };
        let slot = {
            let (running, rights) = (self.running.of(agent.root()), (within.mode, within.network));
            let (mut running, fresh) =
                (running.lock(), || Arc::new(ServerSlot { rights, client: OnceCell::new() }));
            let slot = running
                .entry((first.command_line(), within.workspace.clone()))
                .or_insert_with(fresh);
            let has_failed = slot
                .client
                .get()
                .is_some_and(|it| !it.as_ref().is_ok_and(|client| client.is_alive()));
            if slot.rights != rights || has_failed && failed == Failed::TryAgain {
                *slot = fresh();
            }
            slot.clone()
        };
        let start = async || {
            let (limit, mut problems) =
                (Duration::from_millis(self.config.get().timeout_ms), Vec::new());
            for spec in candidates {
                match Client::start(&*self.subprocess, &within, spec, limit).await {
                    Ok(client) => return Ok(Arc::new(client)),
                    Err(error) => problems.push(error.message),
                }
            }
            Err(ToolError::new("LSP_UNAVAILABLE", format!("{}; {advice}", problems.join("; "))))
        };
        slot.client.get_or_init(start).await.clone()
    }
}
