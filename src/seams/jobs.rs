//! Work that goes on after the call that started it has returned.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::agent::Agent;
use super::sandbox::SandboxMode;
use super::subprocess::Exit;
use super::tools::ToolError;
use crate::kernel::{Emit, Event, Service};
use crate::session::{Millis, SessionId};

/// A job belongs to one agent, and ends with it.
pub trait Jobs: Send + Sync {
    /// `Err` if the agent may have no more. Ask before starting anything.
    fn admit(&self, agent: &Agent) -> Result<(), ToolError>;

    /// The model is told when it ends.
    fn start(&self, agent: &Arc<Agent>, work: Work) -> Arc<Job>;

    /// Oldest first, with the latest of those that have ended.
    fn list(&self, agent: &Agent) -> Vec<Arc<Job>>;

    /// The model has read how the job ended, so it needs no notice.
    fn acknowledge(&self, agent: &Agent, job: &Job);

    /// Says that what the agent waits for could go on as a job, for as long as the result is kept.
    /// It is notified if the user wants that.
    fn offer(&self, agent: &Agent) -> Arc<Notify>;

    fn offered(&self, agent: &Agent) -> Option<Arc<Notify>>;
}

impl Service for dyn Jobs {
    const NAME: &str = "jobs";
}

/// The service, if it is mounted and has room for another of the agent's jobs.
pub fn admitting(agent: &Agent) -> Result<Arc<dyn Jobs>, ToolError> {
    let jobs = agent.ctx().get::<dyn Jobs>().ok_or_else(|| {
        ToolError::invalid_args("nothing was run: jobs are turned off; leave out run_in_background")
    })?;
    jobs.admit(agent).map(|()| jobs)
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
    pub run: BoxFuture<'static, Ending>,
}

/// A job's output, printable and bounded.
pub trait Printed: Send + Sync {
    /// For the model: what is new since it last asked.
    fn take(&self) -> String;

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
    /// How it ended, and when.
    pub end: watch::Receiver<Option<(Ending, Millis)>>,
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.end.borrow().is_none()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.end.borrow().clone().map(|(ending, _)| ending)
    }

    /// `running`, `exit code 1`
    pub fn status(&self) -> String {
        self.ending().map_or_else(|| "running".to_owned(), |ending| ending.to_string())
    }

    /// What the model is told in place of a result.
    pub fn introduction(&self) -> String {
        format!("[running as job {}: you will be told when it ends; see job_output]", self.id)
    }

    pub async fn ended(&self) {
        // If the sender has gone, so has the job.
        let _ = self.end.clone().wait_for(Option::is_some).await;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Ending {
    Exited(Exit),
    /// Work that is not a process has come to its end, described in a few words.
    Done(String),
    Killed,
    Failed(String),
}

impl Ending {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Exited(Exit::Code(0)) | Self::Done(_) | Self::Killed)
    }
}

impl fmt::Display for Ending {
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
    pub ending: Ending,
}

impl Event for JobEnded {
    const NAME: &str = "jobs/ended";
}

impl Emit for JobEnded {}
