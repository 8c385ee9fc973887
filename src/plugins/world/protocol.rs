//! What `dsh` and a worker say to each other.
//!
//! A frame is three big-endian `u32`s (the call, then two lengths), a JSON message, and raw data.

use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;

pub use super::setup::*;
use crate::seams::fs::{Search, Version, Window};
use crate::seams::sandbox::Enforcement;
use crate::seams::subprocess::{Exit, Signal, Spec, Stream};
use crate::seams::tools::ToolError;
use crate::support::file_calls::{FileCall, Reach};
/// The worker's half of [`crate::seams::subprocess::locate`].
pub use crate::support::path::expand;
use crate::support::secrets::NamedSecret;

/// The first argument of a worker. The second is its [`Setup`].
pub const WORKER_FLAG: &str = "--world-worker";
/// In its place, for a worker that must first rid its environment of secrets.
pub const SCRUB_FLAG: &str = "--world-worker-scrubbed";

pub const MAX_MESSAGE: usize = 8 << 20;
pub const MAX_DATA: usize = 32 << 20;
/// The most data in one frame of output.
pub const MAX_OUTPUT: usize = 1 << 20;
/// How many frames of one call's output may be on their way. [`WorkerRequest::Ack`] frees half.
pub const WINDOW: usize = 16;
/// The most data that a tunnel moves in one call.
pub const TUNNEL_CHUNK: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub enum WorkerRequest {
    Spawn(Spec),
    File(FileOp),
    Inspect(InspectOp),
    /// For the store of checkpoints. The data is the request, and that of [`WorkerReply::Relayed`]
    /// is the answer.
    Store,
    /// The data is for the call's terminal or pipe. With none, the pipe is closed.
    Input,
    Resize {
        rows: u16,
        cols: u16,
    },
    Signal(Signal),
    Ack,
    Stop,
    /// Answered by [`WorkerReply::Health`].
    Check,
    /// Answered by [`WorkerReply::Done`], with whether nothing would be lost if a new worker took
    /// this one's place.
    IsReplaceable,
    /// The terminal has been closed. All that is not detached ends, and so does the worker unless
    /// something is.
    CloseTerminal,
    /// The worker ends, and what is detached runs on. Answered by [`WorkerReply::Released`].
    Release,
    Tunnel(TunnelOp),
    /// For the call that accepted it.
    CloseTunnel,
}

/// Each is answered by one [`WorkerReply::Done`].
#[derive(Serialize, Deserialize)]
pub enum InspectOp {
    /// The answer is an [`InspectionReport`].
    Look(Look),
    /// Makes the changes that were put back at these paths.
    Reapply { paths: Vec<PathBuf> },
    /// The answer is those of the values that the workspace's repositories track.
    Tracked { values: Vec<String> },
    /// The answer is the first git command of the script that would have to change files which it
    /// cannot write, if there is one.
    Checkouts { script: String, folder: PathBuf },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Look {
    /// Search the workspace for new repositories and `.env` files, whatever that costs.
    pub is_thorough: bool,
    /// More files to find secrets in. They need not exist.
    pub named_files: Vec<PathBuf>,
    /// Confined processes run under other workers.
    pub others_run: bool,
    /// The user has let a call out of the sandbox, so what has changed stays.
    pub accepts_changes: bool,
}

#[derive(Serialize, Deserialize)]
pub struct InspectionReport {
    /// Those that commands can read, and that no earlier report had.
    pub secrets: Vec<NamedSecret>,
    /// The variables that commands do not get.
    pub withheld: Vec<String>,
    pub put_back: Vec<PutBack>,
}

/// A command's change to a file that runs outside the sandbox.
#[derive(Serialize, Deserialize)]
pub struct PutBack {
    pub path: PathBuf,
    /// The path for people.
    pub shown: String,
    pub unified: String,
    /// Why the change could not be put back, and so is still there.
    pub failure: Option<String>,
}

/// On a connection to the worker's proxy port, known by the call that accepted it. Each is answered
/// by one [`WorkerReply::Relayed`]. Empty data, either way, is the end of the stream.
#[derive(Serialize, Deserialize)]
pub enum TunnelOp {
    Accept,
    Receive(u32),
    Send(u32),
}

/// Each is answered by one [`WorkerReply::Done`], with what the fs seam returns for it. After a read or a
/// search outside the workspace, the answer's data is the path.
#[derive(Serialize, Deserialize)]
pub enum FileOp {
    Read {
        path: PathBuf,
        window: Window,
    },
    /// The answer's data is the content.
    Load {
        path: PathBuf,
    },
    /// The data is the content.
    Store {
        path: PathBuf,
        expected: Option<Version>,
    },
    Gather {
        cwd: PathBuf,
        names: Vec<PathBuf>,
        most: u64,
    },
    Glance {
        folder: PathBuf,
    },
    Resolve {
        paths: Vec<PathBuf>,
    },
    Restricted,
    /// The data is what is to be written, and that of the answer is what was read.
    Call(FileCall, Reach),
    Glob {
        cwd: PathBuf,
        search: Search,
    },
    Grep {
        cwd: PathBuf,
        search: Search,
    },
}

#[derive(Serialize, Deserialize)]
pub enum WorkerReply {
    /// The first frame. `None` comes from a worker that was not asked to confine itself.
    Ready(Option<Enforcement>),
    Output(Stream),
    Exited {
        exit: Exit,
        has_detached: bool,
    },
    Released(Vec<DetachedProcess>),
    Done(Box<RawValue>),
    Health(Health),
    Relayed,
    Failed(WorkerFault),
}

/// A detached process that runs on.
#[derive(Serialize, Deserialize)]
pub struct DetachedProcess {
    pub pid: i32,
    pub command: String,
}

#[derive(Serialize, Deserialize)]
pub struct Health {
    /// Its rules no longer fit the files, so the next call needs a new worker.
    pub outdated: bool,
    /// Nothing that it started still runs.
    pub idle: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WorkerFault {
    pub code: FaultCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultCode {
    Spawn,
    NotFound,
    NotRegular,
    NotText,
    TooLarge,
    Stale,
    Denied,
    Sandboxed,
    Io,
    InvalidPattern,
    SearchTimeout,
}

impl FaultCode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Spawn => "SPAWN_FAILED",
            Self::NotFound => "FS_NOT_FOUND",
            Self::NotRegular => "FS_NOT_REGULAR_FILE",
            Self::NotText => "FS_NOT_TEXT",
            Self::TooLarge => "FS_TOO_LARGE",
            Self::Stale => "FS_STALE_VERSION",
            Self::Denied => "FS_PERMISSION_DENIED",
            Self::Sandboxed => "FS_SANDBOX_DENIED",
            Self::Io => "FS_IO_ERROR",
            Self::InvalidPattern => "SEARCH_INVALID_PATTERN",
            Self::SearchTimeout => "SEARCH_TIMEOUT",
        }
    }

    pub fn fault(self, message: impl Into<String>) -> WorkerFault {
        WorkerFault { code: self, message: message.into() }
    }
}

impl From<WorkerFault> for ToolError {
    fn from(WorkerFault { code, message }: WorkerFault) -> Self {
        Self::new(code.name(), message)
    }
}

pub struct Frame<M> {
    pub call: u32,
    pub message: M,
    pub data: Bytes,
}

impl<M: DeserializeOwned> Frame<M> {
    pub async fn read(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let call = input.read_u32().await?;
        let message_len = input.read_u32().await? as usize;
        let data_len = input.read_u32().await? as usize;
        if message_len > MAX_MESSAGE || data_len > MAX_DATA {
            return Err(io::Error::other("a frame is too large"));
        }
        let mut body = vec![0; message_len + data_len];
        input.read_exact(&mut body).await?;
        let message = serde_json::from_slice(&body[..message_len])?;
        Ok(Self { call, message, data: Bytes::from(body).slice(message_len..) })
    }
}

/// Queues frames for [`write_all`]. Sending never waits; the window bounds what is queued.
#[derive(Clone)]
pub struct Outbox(mpsc::UnboundedSender<Frame<Vec<u8>>>);

pub struct Queued(mpsc::UnboundedReceiver<Frame<Vec<u8>>>);

impl Outbox {
    pub fn new() -> (Self, Queued) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), Queued(receiver))
    }

    /// Refuses what the other side would hang up on. That it has gone is for the reader to notice.
    pub fn send(&self, call: u32, message: &impl Serialize, data: Bytes) -> io::Result<()> {
        let message = serde_json::to_vec(message)?;
        if message.len() > MAX_MESSAGE || data.len() > MAX_DATA {
            return Err(io::Error::other("it is too large"));
        }
        let _ = self.0.send(Frame { call, message, data });
        Ok(())
    }
}

pub async fn write_all(mut queued: Queued, output: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    while let Some(Frame { call, message, data }) = queued.0.recv().await {
        for number in [call, message.len() as u32, data.len() as u32] {
            output.write_u32(number).await?;
        }
        output.write_all(&message).await?;
        output.write_all(&data).await?;
        if queued.0.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_frame_comes_back_as_it_was_sent() {
        let (outbox, queued) = Outbox::new();
        outbox.send(7, &"hello", Bytes::from_static(b"\0\xff")).unwrap();
        drop(outbox);
        let mut wire = Vec::new();
        write_all(queued, &mut wire).await.unwrap();
        let frame = Frame::<String>::read(&mut wire.as_slice()).await.unwrap();
        assert_eq!((frame.call, &*frame.message, &*frame.data), (7, "hello", &b"\0\xff"[..]));
    }

    #[tokio::test]
    async fn an_oversized_frame_is_refused_before_it_is_read() {
        let wire = [1, 2, u32::MAX].map(u32::to_be_bytes).concat();
        let error = Frame::<String>::read(&mut wire.as_slice()).await.err().unwrap();
        assert_eq!(error.to_string(), "a frame is too large");
    }
}
