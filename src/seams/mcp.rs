//! Servers that speak the Model Context Protocol.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::core::agent::Step;
use crate::kernel::{Context, Event, Serial, Service};
use crate::log::CallId;
use crate::support::path::ConfigPath;
use crate::support::path::expand;
use crate::support::repository::folders_up_to_top;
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

/// A server wants a form filled in during a call. An app that can show a form whole listens for
/// this. With no answer, the form is put as [questions](super::questions).
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Elicit {
    #[serde(flatten)]
    pub step: Step,
    pub call_id: CallId,
    pub server: String,
    pub message: String,
    /// A JSON Schema of one flat object.
    pub schema: Value,
    /// The form's defaults, a line to a field, if they leave nothing that must be filled in.
    pub ready_answer: Option<String>,
}

impl Event for Elicit {
    const NAME: &str = "mcp/elicit";
}

impl Serial for Elicit {
    type Answer = Elicited;
}

pub enum Elicited {
    /// A field that is not here gets its default.
    Accepted(Map<String, Value>),
    Declined,
    Cancelled,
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

/// Those keys of the setting `mcp.workspaces` that hold in `folder`, nearest first. It blocks.
pub fn workspace_keys<'a>(
    keys: impl Iterator<Item = &'a String>,
    folder: &Path,
) -> Vec<&'a String> {
    let distance = |key: &String| {
        let named = expand(Path::new(key.trim()));
        folders_up_to_top(folder).iter().position(|it| *it == named)
    };
    let mut holding: Vec<_> = keys.filter_map(|key| Some((distance(key)?, key))).collect();
    holding.sort();
    holding.into_iter().map(|(_, key)| key).collect()
}

/// One entry of `.mcp.json`, or the config of one of upstream's rows.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// With `sse`, the old transport is tried first. Otherwise `command` or `url` decides.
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
    /// How to sign in, where the usual way does not do.
    pub oauth: OAuth,
    /// Keep the entry, and do not connect.
    pub disabled: bool,
    /// How long it may take to start, in milliseconds (60000).
    pub startup_timeout_ms: Option<u64>,
    /// How long a call may take with no word of progress, in milliseconds (60000).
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

/// How to sign in, where the usual way does not do.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuth {
    /// The id that it knows dsh by.
    pub client_id: Option<String>,
    /// The port on this machine that a sign-in returns to.
    pub callback_port: Option<u16>,
    /// The secret of that client. Write it as ${NAME}.
    pub client_secret: Option<String>,
    /// The https address of a document about the client, for a server that takes one as its id.
    pub client_metadata_url: Option<String>,
    /// What to ask for, in place of what the server names.
    pub scopes: Option<Scopes>,
    /// `client_credentials` signs in as the client itself, with no browser.
    pub grant: Grant,
    /// A PEM file whose key signs for the client, in place of a secret, where no browser is used.
    pub private_key_file: Option<ConfigPath>,
    /// Signs in by your company's identity provider, with no browser.
    pub identity_provider: Option<IdentityProvider>,
}

impl OAuth {
    /// Whether tokens are got with no browser and no user.
    pub fn is_unattended(&self) -> bool {
        self.grant == Grant::ClientCredentials || self.identity_provider.is_some()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected scopes: a list of them, or one text with spaces between")]
pub enum Scopes {
    Spaced(String),
    Listed(Vec<String>),
}

impl Scopes {
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Spaced(text) => text.split_whitespace().map(str::to_owned).collect(),
            Self::Listed(names) => names.clone(),
        }
    }
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IdentityProvider {
    /// Its token endpoint.
    pub token_url: String,
    /// The id that it knows dsh by.
    pub client_id: String,
    /// The secret of that client, if it has one.
    pub client_secret: Option<String>,
    /// Your ID token from it. Write it as ${NAME}.
    pub id_token: String,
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
