//! Processes in the execution world, on pipes or on a terminal.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sandbox::Confinement;
use super::terminal::Size;
use super::tools::ToolError;
use crate::kernel::Service;

/// Only a process that was detached on purpose, with full access, outlives this one. Only those with
/// full access inherit its secrets.
#[async_trait]
pub trait Subprocess: Send + Sync {
    /// `Err` means that the world cannot be reached or cannot be confined. A program that fails to
    /// start is the `Err` of the first [`Process::next`].
    async fn spawn(&self, within: &Confinement, spec: Spec) -> Result<Box<dyn Process>, ToolError>;
}

impl Service for dyn Subprocess {
    const NAME: &str = "subprocess";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub program: String,
    pub args: Vec<String>,
    /// Absolute, or starting with `~`.
    pub cwd: PathBuf,
    /// Set over the world's own environment.
    pub env: Vec<(String, String)>,
    /// Without one the process has no controlling terminal.
    pub terminal: Option<Terminal>,
    /// Whether one without a terminal has a pipe for [`Process::write`], or no input.
    #[serde(default)]
    pub piped_input: bool,
    /// Whether both streams share one pipe, which keeps their order. All output is then `Stdout`.
    pub merged_output: bool,
    /// Whether the user's editors, pagers and password prompts are turned off for it.
    pub unattended: bool,
    /// Whether all that it leaves running when it exits counts as detached on purpose.
    pub detaches: bool,
    /// How long it gets between TERM and KILL.
    pub grace: Duration,
}

/// A path as a model wrote it, ready to send. Only the world knows where `~` is.
pub fn locate(cwd: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    if path.starts_with("~") { path.to_owned() } else { cwd.join(path) }
}

/// A PTY of the process's own. Whatever was started on it ends when the [`Process`] is dropped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Terminal {
    pub rows: u16,
    pub cols: u16,
    pub echo: bool,
    pub owner: TerminalOwner,
}

/// The user's own terminal gets every variable, and nothing that runs in it outlives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminalOwner {
    Agent,
    User,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub enum Signal {
    #[serde(rename = "SIGINT", alias = "INT")]
    Interrupt,
    #[serde(rename = "SIGTERM", alias = "TERM")]
    Terminate,
    #[serde(rename = "SIGKILL", alias = "KILL")]
    Kill,
    #[serde(rename = "SIGTSTP", alias = "TSTP")]
    Suspend,
    #[serde(rename = "SIGHUP", alias = "HUP")]
    HangUp,
    #[serde(rename = "SIGQUIT", alias = "QUIT")]
    Quit,
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Dropping it terminates a process that still runs.
#[async_trait]
pub trait Process: Send {
    /// Cancel safe. A process whose output is not taken waits, and holds up no other.
    /// `Err` means that it never started, or that the world was lost with it.
    async fn next(&mut self) -> Result<Activity, ToolError>;

    /// To its terminal or pipe. Once a great deal lies unread there, whole writes are dropped.
    fn write(&self, input: Bytes);

    /// Closes its pipe after what was written.
    fn end_input(&self) {}

    fn resize(&self, size: Size);

    /// Goes to the process group in its terminal's foreground.
    fn signal(&self, signal: Signal);

    /// Sends TERM to the process and all below it, then KILL. [`Self::next`] soon reports the end.
    fn terminate(&mut self);

    /// Once it has ended: whether it left a detached process running.
    fn has_detached(&self) -> bool {
        false
    }
}

pub enum Activity {
    Output(Stream, Bytes),
    /// The last activity. What it left in the background runs on, and their output is dropped.
    Exited(Exit),
}

/// All of a terminal's output is `Stdout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    /// By name, since the numbers differ between systems.
    Signal(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(name) => write!(f, "killed by signal {name}"),
        }
    }
}
