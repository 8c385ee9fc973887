//! The subprocess seam, served by workers.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::{Instant, timeout_at};

use super::connection::WorkerCall;
use super::protocol::{WINDOW, WorkerReply, WorkerRequest};
use super::workers::Workers;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::sandbox::Confinement;
use crate::seams::subprocess::{Activity, Process, Signal, Spec, Subprocess};
use crate::seams::terminal::Size;
use crate::seams::tools::ToolError;

/// How long after KILL was due a worker still has to report the end.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct WorkerSubprocess(Arc<Workers>);

impl Plugin for WorkerSubprocess {
    const NAME: &str = "subprocess";
    const ABOUT: &str = "Starts processes and terminals in the sandbox";
    const PROVIDES: &[&str] = &[<dyn Subprocess>::NAME];
    type Inject = Arc<Workers>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, workers: Arc<Workers>, _: NoConfig) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Subprocess>(Arc::new(Self(workers)))?)
    }
}

#[async_trait]
impl Subprocess for WorkerSubprocess {
    async fn spawn(&self, within: &Confinement, spec: Spec) -> Result<Box<dyn Process>, ToolError> {
        let connection = match spec.terminal {
            Some(terminal) => self.0.terminal(within, terminal.owner).await?,
            None => self.0.shared(within).await?,
        };
        let grace = spec.grace;
        let is_kept_terminal = self.0.is_kept_terminal(&connection);
        let call = connection.call(&WorkerRequest::Spawn(spec), Bytes::new())?;
        Ok(Box::new(RunningProcess {
            call,
            grace,
            is_kept_terminal,
            taken: 0,
            give_up: None,
            has_detached: false,
        }))
    }
}

struct RunningProcess {
    call: WorkerCall,
    grace: Duration,
    /// Whether it is on a terminal whose worker does not end with this call.
    is_kept_terminal: bool,
    /// Frames of output so far.
    taken: usize,
    give_up: Option<Instant>,
    has_detached: bool,
}

impl Drop for RunningProcess {
    fn drop(&mut self) {
        if self.is_kept_terminal {
            self.call.send(&WorkerRequest::CloseTerminal, Bytes::new());
        }
    }
}

#[async_trait]
impl Process for RunningProcess {
    async fn next(&mut self) -> Result<Activity, ToolError> {
        let reply = match self.give_up {
            Some(deadline) => timeout_at(deadline, self.call.reply()).await.ok(),
            None => Some(self.call.reply().await),
        };
        match reply.transpose()? {
            Some((WorkerReply::Output(stream), data)) => {
                self.taken += 1;
                if self.taken.is_multiple_of(WINDOW / 2) {
                    self.call.send(&WorkerRequest::Ack, Bytes::new());
                }
                Ok(Activity::Output(stream, data))
            }
            Some((WorkerReply::Exited { exit, has_detached }, _)) => {
                self.has_detached = has_detached;
                Ok(Activity::Exited(exit))
            }
            _ => Err(self.call.hang_up()),
        }
    }

    fn write(&self, input: Bytes) {
        if !input.is_empty() {
            self.call.send(&WorkerRequest::Input, input);
        }
    }

    fn end_input(&self) {
        self.call.send(&WorkerRequest::Input, Bytes::new());
    }

    fn resize(&self, Size { columns: cols, rows }: Size) {
        self.call.send(&WorkerRequest::Resize { rows, cols }, Bytes::new());
    }

    fn signal(&self, signal: Signal) {
        self.call.send(&WorkerRequest::Signal(signal), Bytes::new());
    }

    fn terminate(&mut self) {
        self.give_up.get_or_insert(Instant::now() + self.grace + PATIENCE);
        self.call.send(&WorkerRequest::Stop, Bytes::new());
    }

    fn has_detached(&self) -> bool {
        self.has_detached
    }
}
