//! The thin client: this process's terminal at one end, and one host after another at the other.
//!
//! It alone knows every task and machine, and does for the host on the screen whatever concerns
//! the others. So a host needs no connections of its own, and a far one is trusted with nothing.

mod calls;
mod fleet;
mod inbox;
mod launch;
mod uplink;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;

pub use self::fleet::Fleet;
use self::inbox::Inbox;
pub use self::launch::{FOR_BOARD, FOR_CLIENT, Launched, for_resuming};
use self::uplink::Uplink;
use super::folder::Address;
use super::terminal::driver::{Driver, WindowSignals};
use super::terminal::tty::CloseOnDrop;
use super::terminal::{own_facts, own_tty};
use super::wire::{self, DisconnectReason, HostMessage};
use crate::log::SessionId;
use crate::seams::tasks::{Order, TaskId};
use crate::seams::terminal::TerminalEvent;
use crate::support::task;

/// How long a client that is leaving a host waits for it to tidy the screen.
const TIDYING: Duration = Duration::from_secs(2);
/// The most that is repeated of a host's standard error.
const MOST_ERRORS: u64 = 1 << 20;

/// To a host that has let the client in, and waits to hear what terminal it has.
pub struct Connection {
    pub task: TaskId,
    /// What the task is to do as the user arrives.
    pub arrival: Option<Order>,
    pub(super) socket: UnixStream,
    /// The host's standard error. It stays readable after the host has removed it.
    pub(super) errors: Option<File>,
}

pub enum ClientEnding {
    Exited {
        status: u8,
        errors: String,
        /// The session, if the host ended without saying how to go on with it.
        orphan: Option<SessionId>,
    },
    Crashed {
        errors: String,
        orphan: Option<SessionId>,
    },
    Detached,
    /// Another client has attached.
    Displaced,
    /// The terminal is to be given to this task, once it has been restored.
    Moved(TaskId),
    TerminalLost,
    /// By a signal, which this status tells of.
    Stopped(u8),
}

impl Connection {
    pub(super) fn here(address: &Address, socket: UnixStream) -> io::Result<Self> {
        let task = TaskId { machine: None, host: address.id.clone() };
        Ok(Self { task, arrival: None, socket, errors: Some(File::open(address.file("err"))?) })
    }

    /// Blocks until a host that was started with no terminal is ready, and gives the id of the host
    /// that has the task. `Err` has its exit status and what it said.
    pub fn wait_until_ready(self) -> Result<String, (u8, String)> {
        let status = match wire::receive(io::BufReader::new(&self.socket)) {
            Ok(HostMessage::Ready) => return Ok(self.task.host),
            Ok(HostMessage::Parting(DisconnectReason::Moved(holder))) => return Ok(holder),
            Ok(HostMessage::Parting(DisconnectReason::Exited(status))) => status,
            _ => return Err((1, read_errors(self.errors) + "dsh: the host ended unexpectedly\n")),
        };
        Err((status, read_errors(self.errors)))
    }
}

pub(super) fn read_errors(file: Option<File>) -> String {
    let mut errors = Vec::new();
    if let Some(file) = file {
        // What could be read is all that there is to tell.
        let _ = file.take(MOST_ERRORS).read_to_end(&mut errors);
    }
    String::from_utf8_lossy(&errors).into_owned()
}

/// Moves all that is on a screen of so many rows into the scrollback, and goes to the top.
pub(super) fn new_page(rows: u16) -> Vec<u8> {
    format!("\r\x1b[m\x1b[J{}\x1b[H", "\n".repeat(usize::from(rows).saturating_sub(1))).into_bytes()
}

/// Relays until either side ends or `stop` gives an exit status, and restores the terminal. Also
/// says which task was on the screen last.
pub async fn relay(
    fleet: &Arc<Fleet>,
    first: Connection,
    stop: impl Future<Output = u8>,
) -> io::Result<(TaskId, ClientEnding)> {
    let tty = own_tty()?;
    let signals = WindowSignals::listen()?;
    let facts = own_facts();
    let _restore = CloseOnDrop(tty.clone());
    let uplink = Arc::new(Uplink::new(&first)?);
    let driver = Driver::new(tty.clone(), &facts, {
        let uplink = uplink.clone();
        move |event| uplink.tell(event)
    })?;
    driver.restore_on_panic();

    let (news, heard) = unbounded_channel();
    let inbox =
        Inbox::begin(first, uplink.clone(), driver.clone(), tty.clone(), fleet.clone(), news);
    let (stopped, running) = io::pipe()?;
    let (end, mut ended) = unbounded_channel();
    thread::Builder::new().name("tty-read".into()).spawn({
        let driver = driver.clone();
        let end = end.clone();
        move || {
            driver.forward_input(&stopped);
            if !tty.is_closed() {
                let _ = end.send(ClientEnding::TerminalLost);
            }
        }
    })?;
    thread::Builder::new()
        .name("tty-write".into())
        .spawn(move || drop(end.send(inbox.follow(running))))?;
    task::spawn(driver.clone().forward_signals(signals));
    let serving = task::spawn(calls::serve(fleet.clone(), uplink.clone(), heard));
    let ending = tokio::select! {
        biased;
        status = stop => {
            uplink.stay();
            task::spawn_blocking(move || driver.tell(TerminalEvent::Leaving));
            let _ = timeout(TIDYING, ended.recv()).await;
            ClientEnding::Stopped(status)
        }
        ending = ended.recv() => ending.unwrap_or(ClientEnding::TerminalLost),
    };
    serving.abort();
    Ok((uplink.current().task(), ending))
}
