//! The thin client: this process's terminal at one end, a host's socket at the other.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{iter, thread};

use parking_lot::Mutex;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;

use super::folder::Address;
use super::login;
use super::terminal::driver::{Driver, WindowSignals};
use super::terminal::tty::{CloseOnDrop, Tty};
use super::terminal::{own_facts, own_tty};
use super::wire::{self, ClientInfo, DisconnectReason, HostMessage};
use crate::log::SessionId;
use crate::seams::terminal::{Request, TerminalEvent};
use crate::support::task;

/// How long a client that was told to stop waits for the host to tidy the screen.
const TIDYING: Duration = Duration::from_secs(2);
/// Below the caret lies the footer of a screen that was not handed back.
const PAST_THE_SCREEN: &[u8] = b"\r\n\x1b[J";

pub struct Client {
    pub address: Address,
    socket: UnixStream,
    /// The host's standard error. It stays readable after the host has removed it.
    errors: File,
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
    /// The terminal is to be given to this host.
    Moved(Address),
    TerminalLost,
    /// By a signal, which this status tells of.
    Stopped(u8),
}

impl Client {
    pub(super) fn new(address: &Address, socket: UnixStream) -> io::Result<Self> {
        Ok(Self { address: address.clone(), socket, errors: File::open(address.file("err"))? })
    }

    /// Relays until either side ends or `stop` gives an exit status, and restores the terminal.
    pub async fn relay(self, stop: impl Future<Output = u8>) -> io::Result<ClientEnding> {
        let (tty, signals, facts) = (own_tty()?, WindowSignals::listen()?, own_facts());
        let _restore = CloseOnDrop(tty.clone());
        let upward = Mutex::new(self.socket.try_clone()?);
        // A host that has gone is noticed by reading, once its last words are in.
        let driver = Driver::new(tty.clone(), &facts, move |event| {
            let _ = wire::send(&*upward.lock(), &event);
        })?;
        driver.restore_on_panic();
        let arrival = ClientInfo { size: tty.size(), facts, sockets: login::sockets() };
        let _ = wire::send(&self.socket, &arrival);

        let ((stopped, running), (end, mut ended)) = (io::pipe()?, unbounded_channel());
        thread::Builder::new().name("tty-read".into()).spawn({
            let (driver, tty, end) = (driver.clone(), tty.clone(), end.clone());
            move || {
                driver.forward_input(&stopped);
                if !tty.is_closed() {
                    let _ = end.send(ClientEnding::TerminalLost);
                }
            }
        })?;
        thread::Builder::new().name("tty-write".into()).spawn({
            let driver = driver.clone();
            move || drop(end.send(self.follow(&driver, &tty, running)))
        })?;
        task::spawn(driver.clone().forward_signals(signals));
        let status = tokio::select! {
            biased;
            status = stop => status,
            ending = ended.recv() => return Ok(ending.unwrap_or(ClientEnding::TerminalLost)),
        };
        task::spawn_blocking(move || driver.tell(TerminalEvent::Leaving));
        let _ = timeout(TIDYING, ended.recv()).await;
        Ok(ClientEnding::Stopped(status))
    }

    /// Blocks, carrying out the host's requests. Keys are read until `reading` is dropped.
    fn follow(self, driver: &Driver, tty: &Tty, reading: impl Sized) -> ClientEnding {
        let mut inbox = Inbox { socket: BufReader::new(self.socket), session: None, end: None };
        let (mut painted, mut handed_back) = (false, false);
        let served = driver.serve(iter::from_fn(|| {
            let request = inbox.request();
            handed_back = request == Some(Request::Close);
            painted |= request.is_some();
            if painted && request.is_none() {
                let _ = tty.write(PAST_THE_SCREEN);
            }
            request
        }));
        drop(reading);
        if served.is_err() {
            return ClientEnding::TerminalLost;
        }
        driver.tell(TerminalEvent::Drained);
        while inbox.request().is_some() {}

        let mut errors = Vec::new();
        let _ = self.errors.take(1 << 20).read_to_end(&mut errors);
        let errors = String::from_utf8_lossy(&errors).into_owned();
        let orphan = inbox.session.filter(|_| !handed_back);
        match inbox.end.and_then(Result::ok) {
            Some(DisconnectReason::Exited(status)) => {
                ClientEnding::Exited { status, errors, orphan }
            }
            Some(DisconnectReason::Detached) => ClientEnding::Detached,
            Some(DisconnectReason::Displaced) => ClientEnding::Displaced,
            Some(DisconnectReason::Moved(id)) => {
                ClientEnding::Moved(Address { id, folder: self.address.folder })
            }
            None => ClientEnding::Crashed { errors, orphan },
        }
    }
}

struct Inbox {
    socket: BufReader<UnixStream>,
    session: Option<SessionId>,
    end: Option<io::Result<DisconnectReason>>,
}

impl Inbox {
    /// `None` once the host has no more to say.
    fn request(&mut self) -> Option<Request> {
        while self.end.is_none() {
            match wire::receive(&mut self.socket) {
                Ok(HostMessage::Request(request)) => return Some(request),
                Ok(HostMessage::Holding(session)) => self.session = session,
                Ok(HostMessage::Parting(disconnect_reason)) => {
                    self.end = Some(Ok(disconnect_reason))
                }
                Err(error) => self.end = Some(Err(error)),
            }
        }
        None
    }
}
