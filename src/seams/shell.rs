//! Shell commands, run for a tool call in the execution world.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;

use super::jobs::{Job, Jobs};
use super::subprocess::Exit;
use super::tools::{Execution, Outcome, Output, ToolError};
use crate::core::agent::Queue;
use crate::kernel::Service;
use crate::log::{Body, Card, Message};
use crate::support::capture::{Capture, NotWhole};
use crate::support::text::{join_lines, printable};

pub const NO_OUTPUT: &str = "(no output)";
/// The summary of a command that the user stopped. A replay knows one by it.
pub const INTERRUPTED: &str = "interrupted";
/// For the model, after a confined command that detached a process.
pub const DETACHED_ENDS: &str =
    "[sandbox: a detached process ends when dsh exits, unless it was started with full access]";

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
    /// After an `Err` the next shell is a new one.
    async fn run(&mut self, call: &Execution, script: &str)
    -> Result<(Ran, Vec<Reset>), ToolError>;
}

/// The limits on each command of a session.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub timeout: Duration,
    pub output_bytes: usize,
}

/// A session lost its state.
pub enum Reset {
    /// The shell was replaced before the command, since a process cannot change its confinement.
    SandboxChanged,
    /// The shell had ended by itself before the command.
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
    pub streams: Streams,
}

/// A job has no timeout.
pub enum Place {
    /// It is killed when its time is up.
    Foreground,
    /// In the foreground, until the user makes a job of it or the provider will wait no longer.
    /// It is killed only by a timeout that was asked for and is within the ceiling.
    Movable(Arc<dyn Jobs>),
    Background(Arc<dyn Jobs>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    /// As a terminal would show them, for the model or the user.
    Interleaved,
    /// For a program. Their order is then only roughly kept in [`Ran::output`].
    Apart,
}

pub struct Ran {
    /// Both streams, printable and bounded. Where it was cut it says so, and where the rest is.
    pub output: String,
    /// With [`Streams::Apart`], unless the command has become a job.
    pub apart: Option<SplitOutput>,
    /// Whether it detached a process that the sandbox will not let outlive `dsh`.
    pub detached_in_vain: bool,
    pub end: End,
}

pub struct SplitOutput {
    pub stdout: Capture,
    pub stderr: Capture,
}

pub enum End {
    Exited(Exit),
    TimedOut(Duration),
    Cancelled,
    /// It was started as a job.
    Background(Arc<Job>),
    /// It began in the foreground, and goes on as a job.
    Moved(Arc<Job>, MovedBy),
}

#[derive(Clone, Copy)]
pub enum MovedBy {
    User,
    Timeout(Duration),
}

impl fmt::Display for MovedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("the user moved it to the background"),
            Self::Timeout(after) => write!(f, "not finished after {}ms", after.as_millis()),
        }
    }
}

impl End {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Exited(Exit::Code(0)) | Self::Background(_) | Self::Moved(..))
    }
}

impl Ran {
    pub fn new(output: String, end: End) -> Self {
        Self { output, apart: None, detached_in_vain: false, end }
    }

    /// A command that fails is an ordinary result: what it printed is what the model needs.
    pub fn report(self) -> Output {
        let Self { output, detached_in_vain, end, .. } = self;
        let failed = end.is_failure();
        let (marker, summary) = match end {
            End::Background(job) => {
                return Output::new(job.introduction(), format!("job {}", job.id));
            }
            End::Moved(job, by) => {
                (format!("[{by}]\n{}", job.introduction()), format!("job {}", job.id))
            }
            End::Exited(Exit::Code(0)) => (String::new(), String::new()),
            End::Exited(Exit::Code(code)) => {
                (format!("[exit code: {code}]"), format!("exit {code}"))
            }
            End::Exited(Exit::Signal(name)) => (format!("[killed by signal: {name}]"), name),
            End::TimedOut(after) => {
                (format!("[timed out after {}ms]", after.as_millis()), "timed out".to_owned())
            }
            End::Cancelled => ("[interrupted by the user]".to_owned(), INTERRUPTED.to_owned()),
        };
        let body = output_body(&output);
        let printed = if output.is_empty() { NO_OUTPUT } else { &output };
        let warning = if detached_in_vain { DETACHED_ENDS } else { "" };
        Output {
            text: join_lines([printed, warning, &marker]),
            card: Card { failed, summary, body, ..Card::default() },
            ..Output::default()
        }
    }

    /// The report, with a [`RanValue`] if a program made the call. A program gets the whole output
    /// of a command that has ended, or else an error.
    pub fn report_to(mut self, call: &Execution) -> Outcome {
        let mut value = RanValue::ending_in(&self.end);
        if !call.is_from_program() {
            // The model's command has one pipe for both streams.
            let report = self.report();
            let stdout = || Stream { text: report.text.clone() };
            let value = call.value(|| RanValue { stdout: stdout(), ..value });
            return Ok(Output { value, ..report });
        }
        if self.detached_in_vain {
            // The model does not see what a program is given.
            call.agent().send(Queue::NextStep, Message::context("shell", DETACHED_ENDS));
        }
        match &self.end {
            End::Exited(_) | End::TimedOut(_) | End::Background(_) => {}
            End::Cancelled => return Err(ToolError::aborted()),
            End::Moved(job, by) => {
                let message = format!("{by}, so its output is not whole {}", job.introduction());
                return Err(ToolError::new("STILL_RUNNING", message));
            }
        }
        if let Some(SplitOutput { stdout, stderr }) = self.apart.take() {
            let ending = match &self.end {
                End::Exited(exit) => exit.to_string(),
                _ => "timed out".to_owned(),
            };
            let whole = |stream: Capture, name: &str| {
                let subject = format!("the command ran ({ending}), but its {name}");
                stream.into_whole().map_err(|why| not_whole(&subject, &why))
            };
            value.stdout.text = whole(stdout, "stdout")?;
            value.stderr.text = whole(stderr, "stderr")?;
        }
        Ok(Output { value: call.value(|| value), ..self.report() })
    }
}

/// The end of a command's output, for its card.
pub fn output_body(output: &str) -> Option<Body> {
    let start = output.ceil_char_boundary(output.len().saturating_sub(CARD_BYTES));
    let shown = &output[start..];
    if shown.is_empty() {
        return None;
    }
    Some(Body::Output { text: printable(shown).into_owned() })
}

/// What a program gets in place of output that it cannot have byte for byte.
pub fn not_whole(subject: &str, why: &NotWhole) -> ToolError {
    ToolError::new("OUTPUT_NOT_WHOLE", format!("{subject} {why}"))
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RanValue {
    exit_code: Option<i32>,
    stdout: Stream,
    stderr: Stream,
    timed_out: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<String>,
}

impl RanValue {
    /// It has no output yet.
    fn ending_in(end: &End) -> Self {
        let mut value = Self::default();
        match end {
            End::Exited(Exit::Code(code)) => value.exit_code = Some(*code),
            End::TimedOut(_) => value.timed_out = true,
            End::Background(job) | End::Moved(job, _) => value.job_id = Some(job.id.clone()),
            End::Exited(Exit::Signal(_)) | End::Cancelled => {}
        }
        value
    }
}

#[derive(Default, Serialize, JsonSchema)]
struct Stream {
    text: String,
}
