//! One running worker, and the calls in flight on it. Nothing that it says is trusted.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::protocol::{
    self, Frame, MAX_OUTPUT, Outbox, Queued, WINDOW, WorkerReply, WorkerRequest,
};
use crate::seams::sandbox::Enforcement;
use crate::seams::tools::ToolError;
use crate::support::processes;
use crate::support::task;

const START_LIMIT: Duration = Duration::from_secs(20);
const EXIT_LIMIT: Duration = Duration::from_secs(2);

/// Ends every worker that was started with it.
#[derive(Default)]
pub struct Lifetime {
    over: CancellationToken,
    /// Each worker's supervisor holds a receiver.
    running: watch::Sender<()>,
}

impl Lifetime {
    /// Returns once the workers, and all that they started, have gone.
    pub async fn end(&self) {
        self.over.cancel();
        self.running.closed().await;
    }
}

/// Dropping it ends the worker.
pub struct Connection {
    outbox: Outbox,
    calls: Arc<Mutex<PendingCalls>>,
    closed: CancellationToken,
}

#[derive(Default)]
struct PendingCalls {
    last: u32,
    waiting: HashMap<u32, mpsc::Sender<Frame<WorkerReply>>>,
}

impl Connection {
    /// Runs `command`, and waits for the worker to say how it is confined.
    pub async fn start(
        mut command: Command,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Self>, Option<Enforcement>)> {
        // Unlike a pipe, a socket cannot be opened again through `/proc`.
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (socket, theirs) = (UnixStream::from_std(ours)?, OwnedFd::from(theirs));
        let child =
            command.stdin(theirs.try_clone()?).stdout(theirs).stderr(Stdio::null()).spawn()?;
        drop(command);
        Self::over(BufReader::new(socket), bury(child), lifetime).await
    }

    /// The same for a worker that is on its way. `afterwards` runs once the socket is closed.
    pub async fn over(
        socket: BufReader<UnixStream>,
        afterwards: impl Future<Output = ()> + Send + 'static,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Self>, Option<Enforcement>)> {
        let (outbox, queued) = Outbox::new();
        let (calls, closed) = (Arc::<Mutex<PendingCalls>>::default(), lifetime.over.child_token());
        let connection = Arc::new(Self { outbox, calls: calls.clone(), closed: closed.clone() });
        let (ready, is_ready) = oneshot::channel();
        let running = lifetime.running.subscribe();
        task::spawn(async move {
            if let Some(Err(error)) =
                closed.run_until_cancelled(converse(socket, queued, &calls, ready)).await
            {
                tracing::warn!(%error, "lost a worker");
            }
            closed.cancel();
            calls.lock().waiting.clear();
            afterwards.await;
            drop(running);
        });
        let enforcement = timeout(START_LIMIT, is_ready).await?;
        Ok((connection, enforcement.map_err(|_| io::Error::other("it ended at once"))?))
    }

    /// Another way to the same worker, which does not keep it running.
    pub fn extension(&self) -> Arc<Self> {
        let (outbox, calls) = (self.outbox.clone(), self.calls.clone());
        Arc::new(Self { outbox, calls, closed: self.closed.child_token() })
    }

    pub fn is_open(&self) -> bool {
        !self.closed.is_cancelled()
    }

    pub fn call(
        self: Arc<Self>,
        request: &WorkerRequest,
        data: Bytes,
    ) -> Result<WorkerCall, ToolError> {
        // Beyond the window come only the last of two streams, and the end.
        let (sender, replies) = mpsc::channel(WINDOW + 3);
        let mut calls = self.calls.lock();
        if !self.is_open() {
            return Err(lost());
        }
        calls.last = calls.last.wrapping_add(1);
        let id = calls.last;
        (self.outbox.send(id, request, data))
            .map_err(|error| ToolError::invalid_args(format!("cannot pass this on: {error}")))?;
        calls.waiting.insert(id, sender);
        drop(calls);
        Ok(WorkerCall { connection: self, id, replies })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

/// Dropping it stops whatever is still being done for it.
pub struct WorkerCall {
    connection: Arc<Connection>,
    id: u32,
    replies: mpsc::Receiver<Frame<WorkerReply>>,
}

impl WorkerCall {
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Cancel safe.
    pub async fn reply(&mut self) -> Result<(WorkerReply, Bytes), ToolError> {
        match self.replies.recv().await.ok_or_else(lost)? {
            Frame { message: WorkerReply::Failed(fault), .. } => Err(fault.into()),
            Frame { message, data, .. } => Ok((message, data)),
        }
    }

    pub fn send(&self, request: &WorkerRequest, data: Bytes) {
        if let Err(error) = self.connection.outbox.send(self.id, request, data) {
            tracing::warn!(%error, "not sent to the worker");
        }
    }

    /// Gives up on a worker that is stuck or talks nonsense. The next call starts another.
    pub fn hang_up(&self) -> ToolError {
        self.connection.closed.cancel();
        lost()
    }
}

impl Drop for WorkerCall {
    fn drop(&mut self) {
        if self.connection.calls.lock().waiting.remove(&self.id).is_some() {
            self.send(&WorkerRequest::Stop, Bytes::new());
        }
    }
}

fn lost() -> ToolError {
    let message = "the process that runs commands was lost, with everything started through it. \
        The next call starts a new one: check what was done before you repeat this call";
    ToolError::new("WORKER_LOST", message)
}

/// Returns only when the worker has gone or has broken the protocol.
async fn converse(
    socket: BufReader<UnixStream>,
    queued: Queued,
    calls: &Mutex<PendingCalls>,
    ready: oneshot::Sender<Option<Enforcement>>,
) -> io::Result<()> {
    let (mut input, output) = tokio::io::split(socket);
    let listen = async {
        let WorkerReply::Ready(enforcement) = Frame::read(&mut input).await?.message else {
            return Err(io::Error::other("it did not begin by saying that it is ready"));
        };
        let _ = ready.send(enforcement);
        loop {
            let frame = Frame::read(&mut input).await?;
            calls.lock().deliver(frame)?;
        }
    };
    tokio::select! {
        ended = listen => ended,
        ended = protocol::write_all(queued, output) => ended,
    }
}

impl PendingCalls {
    /// Never waits, so that one slow reader holds up no other call.
    fn deliver(&mut self, frame: Frame<WorkerReply>) -> io::Result<()> {
        let waiting = match frame.message {
            WorkerReply::Output(_) if frame.data.len() > MAX_OUTPUT => {
                return Err(io::Error::other("it sent too much output at once"));
            }
            WorkerReply::Output(_) => self.waiting.get(&frame.call).cloned(),
            _ => self.waiting.remove(&frame.call),
        };
        match waiting.map(|call| call.try_send(frame)) {
            Some(Err(mpsc::error::TrySendError::Full(_))) => {
                Err(io::Error::other("it sent more than was asked for"))
            }
            _ => Ok(()),
        }
    }
}

/// A worker cleans up by itself once its socket closes. This is for one that crashed or is stuck.
async fn bury(mut child: Child) {
    let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    if matches!(timeout(EXIT_LIMIT, child.wait()).await, Ok(Ok(status)) if status.success()) {
        return;
    }
    // Either may have gone already.
    let _ = child.start_kill();
    for pid in leader.into_iter().flat_map(processes::in_session) {
        let _ = kill_process(pid, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seams::subprocess::Stream;

    fn output(call: u32, len: usize) -> Frame<WorkerReply> {
        Frame { call, message: WorkerReply::Output(Stream::Stdout), data: vec![0; len].into() }
    }

    #[test]
    fn a_worker_cannot_make_its_output_pile_up() {
        let (sender, _replies) = mpsc::channel(1);
        let mut calls = PendingCalls { last: 1, waiting: HashMap::from([(1, sender)]) };
        assert!(calls.deliver(output(1, MAX_OUTPUT + 1)).is_err());
        assert!(calls.deliver(output(1, 1)).is_ok());
        assert!(calls.deliver(output(2, 1)).is_ok(), "a call that was dropped is ignored");
        assert!(calls.deliver(output(1, 1)).is_err());
    }
}
