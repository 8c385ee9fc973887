//! Servers that speak the Model Context Protocol.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kernel::{Context, Service};
use crate::support::path::ConfigPath;
use crate::support::words::{counted, shell_word};

#[async_trait]
pub trait Mcp: Send + Sync {
    /// The agents in `ctx`'s scope and their subagents get the server. It starts with the first.
    fn add(&self, ctx: &Context, name: &str, spec: Spec) -> anyhow::Result<()>;

    /// The servers of an agent in `folder`. Each runs for as long as somebody keeps it.
    async fn servers(&self, ctx: &Context, folder: &Path) -> Vec<Arc<dyn Server>>;
}

impl Service for dyn Mcp {
    const NAME: &str = "mcp";
}

#[async_trait]
pub trait Server: Send + Sync {
    fn name(&self) -> &str;

    fn spec(&self) -> &Spec;

    /// Waits until the server is no longer starting, and returns its status.
    async fn settled(&self) -> McpStatus;

    async fn begin_login(&self) -> anyhow::Result<Box<dyn Login>>;
}

/// An OAuth sign-in that waits for the user's browser, which may be on another machine.
#[async_trait]
pub trait Login: Send + Sync {
    /// For the user to open.
    fn url(&self) -> &str;

    /// The address that a browser on this machine was sent back to. Cancel safe.
    async fn returned(&self) -> String;

    /// Takes that address, or the same pasted by hand, and saves the tokens.
    async fn finish(&self, address: &str) -> anyhow::Result<()>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum McpStatus {
    Starting,
    Ready { tools: usize, prompts: usize },
    NeedsLogin,
    Failed { reason: String },
}

impl fmt::Display for McpStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starting => f.write_str("starting"),
            Self::Ready { tools, prompts: 0 } => {
                write!(f, "ready, {}", counted(*tools, ["tool", "tools"]))
            }
            Self::Ready { tools, prompts } => {
                write!(
                    f,
                    "ready, {}, {}",
                    counted(*tools, ["tool", "tools"]),
                    counted(*prompts, ["prompt", "prompts"])
                )
            }
            Self::NeedsLogin => f.write_str("needs a sign-in"),
            Self::Failed { reason } => write!(f, "failed: {reason}"),
        }
    }
}

/// One entry of `.mcp.json`, or the config of one of upstream's rows.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// `sse` is refused. Otherwise `command` or `url` decides, whatever this says.
    #[serde(rename = "type", alias = "transport")]
    pub transport: Option<String>,
    /// The program to start, for a server on standard input and output.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<Word>,
    /// More variables for it.
    pub env: BTreeMap<String, Word>,
    pub cwd: Option<ConfigPath>,
    /// The address, for a server on HTTP.
    pub url: Option<String>,
    /// Sent with each request to it.
    pub headers: BTreeMap<String, Word>,
    /// For a server that does not register clients by itself.
    pub oauth: OAuth,
    /// Keep the entry, and do not connect.
    pub disabled: bool,
    /// How long it may take to start, in milliseconds (60000).
    pub startup_timeout_ms: Option<u64>,
    /// How long a call may take, in milliseconds (60000).
    pub tool_call_timeout_ms: Option<u64>,
    /// No session opens without it.
    pub fail_on_startup_error: bool,
    /// What to do when the connection is lost.
    pub reconnect: Reconnect,
}

impl Spec {
    /// Where it is reached, unless it is run. Of `command` and `url`, the command counts.
    pub fn address(&self) -> Option<&str> {
        if self.command.is_some() {
            return None;
        }
        self.url.as_deref()
    }

    /// Its address or its command line, as written.
    pub fn target(&self) -> String {
        if let Some(address) = self.address() {
            return address.to_owned();
        }
        let words = self.command.iter().chain(self.args.iter().map(|word| &word.0));
        let quoted: Vec<_> = words.map(|word| shell_word(word)).collect();
        quoted.join(" ")
    }
}

/// For a server that does not register clients by itself.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuth {
    /// The id that it knows dsh by.
    pub client_id: Option<String>,
    /// The port on this machine that a sign-in returns to.
    pub callback_port: Option<u16>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Reconnect {
    /// Whether to connect again by itself.
    pub enabled: bool,
    /// The first wait, in milliseconds.
    pub initial_delay_ms: u64,
    /// The longest wait.
    pub max_delay_ms: u64,
    /// How many times in a row to try.
    pub max_attempts: u32,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self { enabled: true, initial_delay_ms: 500, max_delay_ms: 30_000, max_attempts: 10 }
    }
}

/// Text, which in YAML people also write as a bare number or `true`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
pub struct Word(pub String);

impl TryFrom<Value> for Word {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err(format!("expected text, not {value}")),
        }
    }
}
