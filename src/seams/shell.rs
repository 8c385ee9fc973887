//! Shell commands, run for a tool call in the execution world.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;

use super::jobs::{Job, Jobs};
use super::subprocess::Exit;
use super::tools::{Execution, Output, ToolError};
use crate::kernel::Service;
use crate::session::{Body, Card};
use crate::support::text::join_lines;

pub const NO_OUTPUT: &str = "(no output)";
/// The summary of a command that the user stopped. A replay knows one by it.
pub const INTERRUPTED: &str = "interrupted";

/// The card is logged beside the result, so it keeps only the end.
const CARD_BYTES: usize = 16_000;

/// `Err` means that the command never started, or that the world was lost with it. A non-zero
/// exit, a timeout or a cancel is a [`Ran`]. Output is shown on the call as it comes.
#[async_trait]
pub trait Shell: Send + Sync {
    fn language(&self) -> Language;

    /// Runs the command in a fresh shell, and returns when that shell exits or becomes a job.
    async fn run(&self, call: &Execution, command: Command) -> Result<Ran, ToolError>;

    /// A shell that keeps its state. It starts with its first command, and ends when dropped.
    fn session(&self, bounds: Bounds) -> Box<dyn ShellSession>;
}

#[derive(Clone, Copy)]
pub enum Language {
    Bash,
    PowerShell,
}

impl Service for dyn Shell {
    const NAME: &str = "shell";
}

#[async_trait]
pub trait ShellSession: Send {
    /// It is on a terminal, so all output is `stdout`. After an `Err` the next shell is a new one.
    async fn run(&mut self, call: &Execution, script: &str)
    -> Result<(Ran, Vec<Reset>), ToolError>;
}

/// For each command of a session.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub timeout: Duration,
    pub output_bytes: usize,
}

/// A session lost its state.
pub enum Reset {
    /// Before the command, since a process cannot change its confinement.
    SandboxChanged,
    /// Before the command: the shell had ended by itself.
    Ended,
    /// The command ended the shell, or had to be stopped with it.
    After,
}

pub struct Command {
    pub script: String,
    /// Relative to the agent's folder.
    pub workdir: Option<String>,
    /// The provider has a default and a ceiling.
    pub timeout: Option<Duration>,
    pub place: Place,
}

/// A job has no timeout.
pub enum Place {
    Foreground,
    /// In the foreground, until the user makes a job of it.
    Movable(Arc<dyn Jobs>),
    Background(Arc<dyn Jobs>),
}

/// The texts are printable and bounded. Where one was cut it says so, and where the rest is.
pub struct Ran {
    pub stdout: String,
    pub stderr: String,
    pub end: End,
}

pub enum End {
    Exited(Exit),
    TimedOut(Duration),
    Cancelled,
    /// It was started as a job.
    Background(Arc<Job>),
    /// The user made a job of it.
    Moved(Arc<Job>),
}

impl End {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Exited(Exit::Code(0)) | Self::Background(_) | Self::Moved(_))
    }
}

impl Ran {
    /// A command that fails is an ordinary result: what it printed is what the model needs.
    pub fn report(self) -> Output {
        let Self { stdout, stderr, end } = self;
        let failed = end.is_failure();
        let (marker, summary) = match end {
            End::Background(job) => {
                return Output::new(job.introduction(), format!("job {}", job.id));
            }
            End::Moved(job) => {
                let marker =
                    format!("[the user moved it to the background]\n{}", job.introduction());
                (marker, format!("job {}", job.id))
            }
            End::Exited(Exit::Code(0)) => Default::default(),
            End::Exited(Exit::Code(code)) => {
                (format!("[exit code: {code}]"), format!("exit {code}"))
            }
            End::Exited(Exit::Signal(name)) => (format!("[killed by signal: {name}]"), name),
            End::TimedOut(after) => {
                (format!("[timed out after {}ms]", after.as_millis()), "timed out".to_owned())
            }
            End::Cancelled => ("[interrupted by the user]".to_owned(), INTERRUPTED.to_owned()),
        };
        let printed = join_lines([&stdout, &stderr]);
        let shown =
            &printed[printed.ceil_char_boundary(printed.len().saturating_sub(CARD_BYTES))..];
        let body = (!shown.is_empty()).then(|| Body::Output { text: shown.to_owned() });
        let heading = match (stdout.is_empty(), stderr.is_empty()) {
            (true, true) => NO_OUTPUT,
            (false, true) => "",
            (_, false) => "[stderr]",
        };
        let text = join_lines([&stdout, heading, &stderr, &marker]);
        Output {
            text,
            card: Card { failed, summary, body, ..Card::default() },
            ..Output::default()
        }
    }

    /// The report, with a [`RanValue`] if a program made the call.
    pub fn report_to(self, call: &Execution) -> Output {
        let value = call.value(|| RanValue {
            exit_code: if let End::Exited(Exit::Code(code)) = self.end { Some(code) } else { None },
            stdout: Stream { text: self.stdout.clone() },
            stderr: Stream { text: self.stderr.clone() },
            timed_out: matches!(self.end, End::TimedOut(_)),
            job_id: match &self.end {
                End::Background(job) | End::Moved(job) => Some(job.id.clone()),
                _ => None,
            },
        });
        Output { value, ..self.report() }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RanValue {
    exit_code: Option<i32>,
    stdout: Stream,
    stderr: Stream,
    timed_out: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Stream {
    text: String,
}
