//! What passes over a host's socket: lines of JSON.
//!
//! A visitor says [`Hello`] and gets a [`Welcome`]. Those two must stay readable by every version.
//! A client then sends its [`ClientInfo`], and from there on the port's events, against [`HostMessage`].

use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::log::SessionId;
use crate::seams::terminal::{Facts, Request, Size};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most that is read from someone who has not shown the token.
pub const GREETING: u64 = 1024;
/// A draft from the editor or a long transcript is one message.
pub const MESSAGE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub token: String,
    pub version: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Status,
    Attach,
    /// The connection then stays open until the process has ended.
    Kill,
}

/// `Err` is a refusal, in words for the user.
pub type Welcome = Result<HostStatus, String>;

#[derive(Debug, Serialize, Deserialize)]
pub struct HostStatus {
    pub id: String,
    pub pid: u32,
    pub version: String,
    pub cwd: PathBuf,
    /// None until something has been said in it.
    pub session: Option<SessionId>,
    pub attached: bool,
    pub busy: Vec<String>,
    // A host that outlived an upgrade may say none of what follows.
    pub title: Option<String>,
    pub branch: Option<String>,
    pub machine: Option<String>,
    pub state: Option<TaskState>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    Working,
    /// For the user's answer.
    Waiting,
    Done,
    Failed,
    /// It has had no turn, or the last one was interrupted.
    Idle,
}

impl TaskState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Idle => "idle",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ClientInfo {
    pub size: Size,
    pub facts: Facts,
    /// The variables that name sockets of the client's login.
    pub sockets: Vec<(String, OsString)>,
}

#[derive(Serialize, Deserialize)]
pub enum HostMessage {
    Request(Request),
    /// The session to resume if the host is lost.
    Holding(Option<SessionId>),
    Parting(DisconnectReason),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DisconnectReason {
    Detached,
    Displaced,
    Exited(u8),
    /// The client is to go on with the host that has this id.
    Moved(String),
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message)?)
}

pub fn receive<T: DeserializeOwned>(socket: impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    Read::take(socket, MESSAGE).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

pub async fn receive_up_to<T: DeserializeOwned>(
    limit: u64,
    socket: impl AsyncBufRead + Unpin,
) -> io::Result<T> {
    let mut line = Vec::new();
    socket.take(limit).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
