//! What passes over a host's socket: lines of JSON.
//!
//! A visitor says [`Hello`] and gets a [`Welcome`]. Those two must stay readable by every version.
//! A client then sends its [`ClientInfo`], and from there on [`ClientMessage`] against [`HostMessage`].

use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::config::MachineConfig;
use crate::log::SessionId;
use crate::seams::tasks::{Board, HostStatus, Limits, NewTask, Order, TaskId};
use crate::seams::terminal::{Facts, Request, Size, TerminalEvent};
use crate::support::task;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A client and a host of any versions work together if this is the same. Each passes over a
/// message that it cannot read, so adding one needs no new number.
pub const PROTOCOL: u32 = 1;
/// The most that is read from someone who has not shown the token.
pub const GREETING: u64 = 1024;
/// A draft from the editor or a long transcript is one message.
pub const MESSAGE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub token: String,
    pub version: String,
    pub protocol: Option<u32>,
    pub purpose: Purpose,
    /// Asks for another [`Welcome`] whenever the status changes.
    #[serde(default)]
    pub keeps_watching: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Status,
    Attach,
    /// An [`Order`] follows, and is answered with a `Result<(), String>`.
    Order,
    /// The connection then stays open until the process has ended.
    Kill,
}

/// `Err` is a refusal, in words for the user.
pub type Welcome = Result<Greeting, String>;

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    #[serde(flatten)]
    pub status: HostStatus,
    pub protocol: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClientInfo {
    pub size: Size,
    pub facts: Facts,
    /// The variables that name sockets of the client's login.
    pub sockets: Vec<(String, OsString)>,
    /// Set by a client that comes back by itself when its link drops.
    pub stay: Option<StayMark>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StayMark {
    pub id: u64,
    /// It had the screen before, and wants it only if nobody else has taken it since.
    pub is_return: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ClientMessage {
    Event(TerminalEvent),
    /// An event that is sent again after a drop, until it is [taken](HostMessage::Taken).
    Numbered(u64, TerminalEvent),
    Board(Board),
    /// What the user wanted of this task when they opened it.
    Arrival(Order),
    /// To the [`HostMessage::Call`] of that number. A task that was started is named.
    Answer(u64, Result<Option<TaskId>, String>),
}

#[derive(Serialize, Deserialize)]
pub enum HostMessage {
    Request(Request),
    /// The session to resume if the host is lost.
    Holding(Option<SessionId>),
    /// Every numbered event up to this one has arrived.
    Taken(u64),
    StartedWith(StartedWith),
    /// Those in the host's settings.
    Machines(IndexMap<String, MachineConfig>),
    Call(u64, ClientCall),
    /// All that was typed for the task that the terminal is about to go to.
    TypedOnTheWay {
        sent: Vec<String>,
        draft: String,
    },
    /// For whoever started the host with no terminal.
    Ready,
    /// The host's standard error, from a gateway.
    Errors(String),
    /// The host had ended by the time the link was back, and this one has taken its place.
    Replaced(String),
    Parting(DisconnectReason),
}

/// What it takes to start the same task again, or another like it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StartedWith {
    /// The one that the process started in.
    pub folder: Option<PathBuf>,
    /// Its whole command line, unless running that again could repeat a prompt.
    pub arguments: Option<Vec<String>>,
    /// The flags that a task gets if it is started from this one.
    pub inherited: Vec<String>,
    pub workspace: String,
    pub read_only: bool,
}

/// What a host asks of its client, which alone can reach the other tasks.
#[derive(Serialize, Deserialize)]
pub enum ClientCall {
    Start { task: Box<NewTask>, inherited: Vec<String> },
    Open { task: TaskId, arrival: Option<Order> },
    Order { task: TaskId, order: Order },
    End(TaskId),
    LeaveForBoard(Limits),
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

pub async fn send_async(
    socket: &mut (dyn AsyncWrite + Send + Unpin),
    message: &(impl Serialize + Sync),
) -> io::Result<()> {
    socket.write_all(&encode(message)?).await
}

pub fn receive<T: DeserializeOwned>(socket: impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    Read::take(socket, MESSAGE).read_until(b'\n', &mut line)?;
    decode(&line)
}

pub async fn receive_up_to<T: DeserializeOwned>(
    limit: u64,
    socket: &mut (dyn AsyncBufRead + Send + Unpin),
) -> io::Result<T> {
    let mut line = Vec::new();
    socket.take(limit).read_until(b'\n', &mut line).await?;
    decode(&line)
}

/// The next message that this version can read, or `None` once there are no more. Not cancel safe.
pub async fn receive_known<T: DeserializeOwned>(
    socket: &mut (dyn AsyncBufRead + Send + Unpin),
) -> Option<T> {
    loop {
        match receive_up_to(MESSAGE, socket).await {
            Err(error) if is_unknown(&error) => {}
            received => return received.ok(),
        }
    }
}

/// For a reader that waits for other things too. It reads until the guard is dropped.
pub fn read_in_background<T: DeserializeOwned + Send + 'static>(
    socket: impl AsyncRead + Send + Unpin + 'static,
) -> (DropGuard, UnboundedReceiver<T>) {
    let (sender, messages) = unbounded_channel();
    let stop = CancellationToken::new();
    task::spawn(stop.clone().run_until_cancelled_owned(async move {
        let mut socket = BufReader::new(socket);
        while let Some(message) = receive_known(&mut socket).await {
            let _ = sender.send(message);
        }
    }));
    (stop.drop_guard(), messages)
}

/// Whether a whole line came that could not be read.
pub fn is_unknown(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

fn decode<T: DeserializeOwned>(line: &[u8]) -> io::Result<T> {
    if !line.ends_with(b"\n") {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    serde_json::from_slice(line).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::support::fuzz::{each_seed, spoilt_json};

    /// Whatever becomes of `spoilt`, `last` must arrive after it, and what is read must be fit to relay.
    fn check<T: Serialize + DeserializeOwned>(spoilt: &str, last: &Value) {
        let lines = format!("{spoilt}\n{last}\n{last}");
        let mut socket = lines.as_bytes();
        let mut received = Vec::new();
        while let Some(message) = receive_known::<T>(&mut socket).now_or_never().unwrap() {
            let relayed: T = receive(&encode(&message).unwrap()[..]).unwrap();
            received.push(json!(relayed));
        }
        // The line that has no end is no message.
        assert!(received.len() <= 2 && received.last() == Some(last), "{spoilt}");
    }

    #[test]
    fn fuzz_a_spoilt_message_costs_only_its_own_line() {
        let task = json!({"machine": "far", "host": "a1"});
        let status = json!({
            "id": "a1", "pid": 7, "version": "0.2.0", "cwd": "/shop", "attached": false, "busy": [],
            "state": "waiting", "question": {"number": 1, "title": "Run?", "text": "ls", "choices": ["Yes"]},
        });
        let tasks = json!([{"id": task, "status": {"Ok": status}}]);
        let board =
            json!({"Board": {"tasks": tasks, "machines": [], "others_waiting": 1, "is_far": true}});
        let call = json!({"Call": [3, {"Open": {"task": task, "arrival": null}}]});
        serde_json::from_value::<ClientMessage>(board.clone()).unwrap();
        serde_json::from_value::<HostMessage>(call.clone()).unwrap();
        each_seed(500, |rng| {
            check::<ClientMessage>(
                &spoilt_json(rng, &board),
                &json!({"Answer": [1, {"Ok": null}]}),
            );
            check::<HostMessage>(&spoilt_json(rng, &call), &json!("Ready"));
        });
    }
}
