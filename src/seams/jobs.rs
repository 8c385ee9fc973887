//! Work that goes on after the call that started it has returned.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::sandbox::SandboxMode;
use super::subprocess::Exit;
use super::tools::{ToolError, Tools};
use crate::core::agent::Agent;
use crate::kernel::{Emit, Event, Service};
use crate::log::{Message, Millis, SessionId};
use crate::support::text::{one_line, shortened};

/// The tool that reads a job, and waits for it.
pub const JOB_OUTPUT: &str = "job_output";

/// A job belongs to one agent, and ends with it unless it is handed over.
pub trait Jobs: Send + Sync {
    /// `Err` if the agent may have no more. Ask before starting anything.
    fn admit(&self, agent: &Agent) -> Result<(), ToolError>;

    /// A notice is queued for the model when it ends. It is never refused, so that a command which
    /// already runs can always go on as a job.
    fn start(&self, agent: &Arc<Agent>, work: Work) -> Arc<Job>;

    /// Oldest first, with the latest of those that have ended.
    fn list(&self, agent: &Agent) -> Vec<Arc<Job>>;

    /// Takes back the notice of the job's end, if that still waits for the model.
    fn take_notice(&self, agent: &Agent, job: &Job) -> Option<Message>;

    /// Says that what the agent waits for could go on as a job, for as long as the result is kept.
    /// It is notified if the user wants that.
    fn offer(&self, agent: &Agent) -> Arc<Notify>;

    fn offered(&self, agent: &Agent) -> Option<Arc<Notify>>;
}

impl Service for dyn Jobs {
    const NAME: &str = "jobs";
}

/// The service, if it is mounted and has room for another of the agent's jobs.
pub fn service_with_room(agent: &Agent) -> Result<Arc<dyn Jobs>, ToolError> {
    let jobs = agent.ctx().get::<dyn Jobs>().ok_or_else(|| {
        ToolError::invalid_args("nothing was run: jobs are turned off; leave out run_in_background")
    })?;
    jobs.admit(agent)?;
    Ok(jobs)
}

/// A mode or a subagent may have a shell without the tool that reads a job.
pub fn can_read_jobs(agent: &Agent) -> bool {
    let tools = agent.ctx().get::<dyn Tools>();
    tools.is_some_and(|tools| tools.has(agent.ctx(), JOB_OUTPUT))
}

pub struct Work {
    /// What its id starts with.
    pub kind: &'static str,
    pub title: String,
    /// What it is held to, for all of its life.
    pub mode: SandboxMode,
    pub output: Arc<dyn Printed>,
    /// Once this fires, `run` must soon return.
    pub stop: CancellationToken,
    /// Dropping it ends the work.
    pub run: BoxFuture<'static, JobEnding>,
}

/// A job's output, printable and bounded.
pub trait Printed: Send + Sync {
    /// For the model: what is new since it last asked.
    fn take(&self) -> String;

    /// Like [`Self::take`], but for a program, which gets the output byte for byte or an error.
    fn take_whole(&self) -> Result<String, ToolError> {
        Ok(self.take())
    }

    /// For the user: the end of it, read or not.
    fn recent(&self) -> String;
}

pub struct Job {
    pub id: String,
    pub title: String,
    pub mode: SandboxMode,
    pub since: Millis,
    pub output: Arc<dyn Printed>,
    pub stop: CancellationToken,
    /// Whether its end starts a turn, so that the model may stop and still hear of it.
    pub wakes: bool,
    /// Whether its agent has [`JOB_OUTPUT`].
    pub is_readable: bool,
    /// How it ended, and when.
    pub end: watch::Receiver<Option<(JobEnding, Millis)>>,
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.end.borrow().is_none()
    }

    pub fn ending(&self) -> Option<JobEnding> {
        self.end.borrow().clone().map(|(ending, _)| ending)
    }

    /// `running`, `exit code 1`
    pub fn status(&self) -> String {
        self.ending().map_or_else(|| "running".to_owned(), |ending| ending.to_string())
    }

    /// What the model is told in place of a result.
    pub fn introduction(&self) -> String {
        let mut text = format!("[running as job {}", self.id);
        if self.wakes {
            text += "; you will be told when it ends";
        }
        if let Some(call) = self.waiting_call() {
            text += &format!("; to wait for it: {call}");
        }
        text + "]"
    }

    /// The call that returns the job's output as soon as it ends.
    pub fn waiting_call(&self) -> Option<String> {
        self.is_readable.then(|| format!(r#"{JOB_OUTPUT} {{"job_id":"{}","wait":true}}"#, self.id))
    }

    /// The start of its title, on one line.
    pub fn brief(&self) -> String {
        one_line(&shortened(&self.title, 200))
    }

    pub async fn ended(&self) {
        // If the sender has gone, so has the job.
        let _ = self.end.clone().wait_for(Option::is_some).await;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum JobEnding {
    Exited(Exit),
    /// Work that is not a process has come to its end, described in a few words.
    Done(String),
    Killed,
    Failed(String),
}

impl JobEnding {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Exited(Exit::Code(0)) | Self::Done(_) | Self::Killed)
    }
}

impl fmt::Display for JobEnding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(exit) => exit.fmt(f),
            Self::Done(how) => f.write_str(how),
            Self::Killed => f.write_str("killed"),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
        }
    }
}

/// Dispatched in its agent's scope.
#[derive(Serialize)]
pub struct JobEnded {
    pub session: SessionId,
    pub id: String,
    pub title: String,
    pub ending: JobEnding,
}

impl Event for JobEnded {
    const NAME: &str = "jobs/ended";
}

impl Emit for JobEnded {}
