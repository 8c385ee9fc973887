//! Running TypeScript and JavaScript: programs that end, and plugins that stay.
//!
//! A script has no files, processes or network of its own. A program has the functions that its
//! [`ScriptHost`] lends it, and a plugin has what the user granted.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::kernel::Service;

/// The declarations of all that a plugin can import and inject.
pub const TYPINGS: &str = concat!(
    include_str!("../../assets/typings/dsh.d.ts"),
    "\n",
    include_str!("../../assets/typings/node.d.ts")
);

#[async_trait]
pub trait Scripts: Send + Sync {
    /// Returns once the program has ended and every call that it made to `host` has returned.
    async fn run(&self, program: Program, host: &dyn ScriptHost) -> Ran;

    /// Imports a plugin and checks `config`, if given, against its schema. `apply` is not called.
    async fn check(&self, script: &Script, config: Option<&Value>)
    -> Result<Manifest, ScriptError>;

    /// Those of `wanted` that the user has yet to grant. A plugin with any does not load.
    fn ungranted(&self, script: &Script, wanted: &Permissions) -> anyhow::Result<Permissions>;

    /// Records that the user has seen these and agreed. They replace what the script had, so
    /// granting none revokes. It blocks.
    fn grant(&self, script: &Script, permissions: &Permissions) -> anyhow::Result<()>;

    /// All that the script has been granted. It blocks.
    fn granted(&self, script: &Script) -> anyhow::Result<Permissions>;

    /// Adds to that, for a script that declares nothing. It blocks.
    fn grant_more(&self, script: &Script, more: &Permissions) -> anyhow::Result<()>;

    /// Takes back the grants of the script at `path`, or of all in that folder. It blocks.
    fn revoke_within(&self, path: &Path) -> anyhow::Result<()>;
}

impl Service for dyn Scripts {
    const NAME: &str = "scripts";
}

#[derive(Default)]
pub struct Program {
    /// TypeScript: the body of an async function, so it may `await` and `return`.
    pub source: String,
    /// The host's functions. `tools.read` becomes the method `read` of a global `tools`.
    pub functions: Vec<String>,
    /// Plain JavaScript that runs first, and may put more on `globalThis`.
    pub prelude: String,
    pub limits: ScriptLimits,
    pub cancel: CancellationToken,
}

#[async_trait]
pub trait ScriptHost: Send + Sync {
    /// Calls are started in the order made, and overlap. `stop` fires when the program has failed
    /// or was cancelled; the call must then return soon.
    async fn call(
        &self,
        function: &str,
        arguments: Vec<Value>,
        stop: &CancellationToken,
    ) -> Result<Value, Thrown>;

    /// Hears each line of [`Ran::printed`] as it comes.
    fn print(&self, _line: &str) {}
}

/// An `Error` for the script to catch. If a global class has its name, it is an instance of that.
#[derive(Clone, Debug, Serialize)]
pub struct Thrown {
    pub name: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Thrown {
    pub fn new(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, message: message.into(), fields: Map::new() }
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field.to_owned(), value.into());
        self
    }
}

impl<E: Into<anyhow::Error>> From<E> for Thrown {
    fn from(error: E) -> Self {
        Self::new("Error", format!("{:#}", error.into()))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ScriptLimits {
    /// The longest that it may compute without waiting for anything.
    pub busy: Duration,
    /// From start to end, waits included.
    pub wall: Duration,
    pub memory_bytes: usize,
    /// What it prints and returns, together.
    pub output_bytes: usize,
}

impl Default for ScriptLimits {
    fn default() -> Self {
        Self {
            busy: Duration::from_secs(60),
            wall: Duration::from_secs(600),
            memory_bytes: 512 << 20,
            output_bytes: 64 << 20,
        }
    }
}

pub struct Ran {
    /// What it gave to `console`, each line with its ending. It is kept when the program fails.
    pub printed: String,
    /// `null` if it returned nothing.
    pub result: Result<Value, ScriptError>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub struct ScriptError {
    pub kind: ScriptFault,
    pub message: String,
    /// The `code` of what was thrown.
    pub code: Option<String>,
    pub place: Option<Box<SourceLocation>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptFault {
    /// A syntax error, or something thrown and not caught.
    Exception,
    Timeout,
    Memory,
    Recursion,
    /// It waits for a promise that nothing will settle.
    Stalled,
    OutputLimit,
    Cancelled,
}

/// A line as its author wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    /// `None` for a program, or a plugin that was given as text.
    pub file: Option<PathBuf>,
    pub line: usize,
    pub text: String,
}

impl ScriptError {
    pub fn new(kind: ScriptFault, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), code: None, place: None }
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match self.place.as_deref() {
            Some(SourceLocation { file: Some(file), line, text }) => {
                write!(f, "\n  at {}:{line}: {text}", file.display())
            }
            Some(SourceLocation { file: None, line, text }) => {
                write!(f, "\n  at line {line}: {text}")
            }
            None => Ok(()),
        }
    }
}

/// A plugin's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Script {
    /// Its main module, by its real path. That may import others from its own folder or package.
    Path(PathBuf),
    /// One module of TypeScript.
    Source(String),
}

/// What a plugin says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub name: Option<String>,
    pub inject: Vec<String>,
    pub permissions: Permissions,
    /// It exports no `permissions`, so the user is asked for each thing when it is first used.
    #[serde(skip)]
    pub asks_at_first_use: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Files and folders: absolute, under `~`, or relative to the workspace.
    pub read: Vec<String>,
    /// Files and folders, written as for `read`. The plugin may read these too.
    pub write: Vec<String>,
    /// `api.example.com`, `*.example.com`, `localhost:8080` or `*`.
    pub hosts: Vec<String>,
    /// The words that a command must start with, or `*` for any shell script.
    pub commands: Vec<String>,
    /// Names of environment variables.
    pub env: Vec<String>,
}

impl Permissions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// For the user, one line to a kind: `run: git status, cargo test`.
    pub fn lines(&self) -> Vec<String> {
        let kinds = [
            ("read", &self.read),
            ("read and write", &self.write),
            ("connect to", &self.hosts),
            ("run", &self.commands),
            ("see the variables", &self.env),
        ];
        let shown = |entry: &String| match entry.as_str() {
            "*" => "anything".to_owned(),
            "." => "the workspace".to_owned(),
            _ => entry.escape_debug().to_string(),
        };
        let line = |(verb, entries): (&str, &Vec<String>)| {
            format!("{verb}: {}", entries.iter().map(shown).collect::<Vec<_>>().join(", "))
        };
        kinds.into_iter().filter(|(_, entries)| !entries.is_empty()).map(line).collect()
    }
}
