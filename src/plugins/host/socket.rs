//! Splits the process into a host and its first client.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::{env, io};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::client::Connection;
use super::folder::{Address, HostsFolder};
use super::token::HostToken;
use super::wire::{self, DisconnectReason, HostMessage};
use super::{connect, login};
use crate::kernel::Service;
use crate::seams::launch::Opening;

/// What a host owns for as long as its process lives. Boot provides it, in a host only.
pub struct HostSocket {
    pub(super) address: Address,
    pub(super) listener: UnixListener,
    pub(super) token: HostToken,
    /// The first client's connection, until the row takes it up.
    pub(super) first: Mutex<Option<UnixStream>>,
    /// In its place, that of a process with no terminal, until it is told that the host is ready.
    pub(super) starter: Mutex<Option<UnixStream>>,
    /// Fires once it has been.
    pub(super) announced: CancellationToken,
    /// Whom to tell the exit status, after every row has gone.
    pub(super) heir: Mutex<Option<UnixStream>>,
    /// The host that the client is to go on with, once this one has ended.
    successor: Mutex<Option<String>>,
}

impl Service for HostSocket {
    const NAME: &str = "berth";
}

pub enum ProcessRole {
    Host(Arc<HostSocket>),
    Client(Connection),
}

/// Returns in both processes, or with `Err` in the one that there was.
///
/// Forking, and not starting afresh, keeps what has been read and parsed, pipes included.
///
/// # Safety
///
/// The process must have only one thread.
pub unsafe fn split(home: &Path, opening: Opening) -> io::Result<ProcessRole> {
    let folder = HostsFolder::of(home);
    folder.create()?;
    let address = Address { id: format!("{:06x}", fastrand::u32(..1 << 24)), folder };
    // Under this name no visitor takes it for stale before it listens.
    let listener = address.socket("new", UnixListener::bind)?;
    // SAFETY: passed on to the caller.
    unsafe { fork(address.clone(), listener, opening) }.inspect_err(|_| address.clear())
}

/// # Safety
///
/// The process must have only one thread.
unsafe fn fork(
    address: Address,
    listener: UnixListener,
    opening: Opening,
) -> io::Result<ProcessRole> {
    let (token, (near, far)) = (HostToken::new(&address)?, UnixStream::pair()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let errors = File::options().append(true).create(true).mode(0o600).open(address.file("err"))?;
    let heir = far.try_clone()?;
    let client = Connection::here(&address, near)?;
    // SAFETY: with one thread, the child finds no lock held and nothing half done.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => drop(client),
        _ => return Ok(ProcessRole::Client(client)),
    }
    let leave_terminal = || -> io::Result<()> {
        rustix::stdio::dup2_stderr(&errors)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::process::setsid()?;
        // SAFETY: the descriptor is open. Clients see whoever last listened as their peer.
        if unsafe { libc::listen(listener.as_raw_fd(), libc::SOMAXCONN) } != 0 {
            return Err(io::Error::last_os_error());
        }
        fs::rename(address.file("new"), address.file("sock"))
    };
    if let Err(error) = leave_terminal() {
        eprintln!("dsh: cannot start a host: {error}; set `host: {{enabled: false}}`");
        address.clear();
        std::process::exit(1);
    }
    for (name, link) in login::stand_ins(&address) {
        // SAFETY: there is no other thread to read the environment.
        unsafe { env::set_var(name, link) };
    }
    let host_socket = HostSocket {
        address,
        listener,
        token,
        first: Mutex::default(),
        starter: Mutex::default(),
        announced: CancellationToken::new(),
        heir: Mutex::default(),
        successor: Mutex::default(),
    };
    if opening == Opening::Terminal {
        *host_socket.first.lock() = Some(far);
        *host_socket.heir.lock() = Some(heir);
    } else {
        *host_socket.starter.lock() = Some(far);
    }
    Ok(ProcessRole::Host(Arc::new(host_socket)))
}

impl HostSocket {
    pub(super) fn announce(&self) {
        if let Some(starter) = self.starter.lock().take() {
            // It may have been killed while it waited.
            let _ = wire::send(starter, &HostMessage::Ready);
        }
        self.announced.cancel();
    }

    /// Blocks. Passes the client on to the live host that has that session, if there is one.
    pub fn pass_to_holder_of(&self, session: &str) -> bool {
        let others = self.address.folder.addresses().into_iter();
        let others = others.filter(|other| other.id != self.address.id);
        let mut statuses = connect::inspect_all(others).into_iter().flat_map(|found| found.status);
        let holder = statuses.find(|it| it.session.as_ref().is_some_and(|id| id.0 == session));
        let Some(holder) = holder else { return false };
        *self.successor.lock() = Some(holder.id);
        true
    }

    /// The last thing that a host does. Its client repeats its standard error, and exits alike.
    pub fn leave(&self, status: u8) {
        self.address.clear();
        let successor = self.successor.lock().take();
        let why = successor.map_or(DisconnectReason::Exited(status), DisconnectReason::Moved);
        for client in self.starter.lock().iter().chain(&*self.heir.lock()) {
            // The client may have gone, or be stalled.
            let _ = (client.set_nonblocking(true))
                .and_then(|()| wire::send(client, &HostMessage::Parting(why.clone())));
        }
    }
}
