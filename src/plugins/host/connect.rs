//! Calls on live hosts from outside: to list them, to attach to one, or to end one. It all blocks.

use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, anyhow};

use super::client::Client;
use super::folder::{Address, HostsFolder};
use super::token;
use super::wire::{self, Hello, HostStatus, Purpose, VERSION, Welcome};

const PATIENCE: Duration = Duration::from_secs(5);
/// Longer than a host's own time to end its turn and unload.
const SHUTDOWN: Duration = Duration::from_secs(15);

pub struct FoundHost {
    pub address: Address,
    pub status: anyhow::Result<HostStatus>,
}

/// Every live host. What dead ones left behind is removed.
pub fn survey(folder: &HostsFolder) -> Vec<FoundHost> {
    inspect_all(folder.addresses())
}

/// All are asked at once, so that those which are stuck cost one wait between them.
pub(super) fn inspect_all(addresses: impl IntoIterator<Item = Address>) -> Vec<FoundHost> {
    let ask = |address| thread::spawn(|| inspect(address));
    let asking = Vec::from_iter(addresses.into_iter().map(ask));
    asking.into_iter().filter_map(|asked| asked.join().ok()?).collect()
}

fn inspect(address: Address) -> Option<FoundHost> {
    let status = match connect(&address) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            address.clear();
            return None;
        }
        Err(error) => Err(anyhow!("cannot reach host {}: {error}", address.id)),
        Ok(socket) => match stopped_process(&socket) {
            Some(pid) => {
                Err(anyhow!("host {} is stopped; `kill -CONT {pid}` wakes it", address.id))
            }
            None => greet(&address, &socket, Purpose::Status),
        },
    };
    // One that was just ending has taken its socket with it.
    (status.is_ok() || address.file("sock").exists()).then_some(FoundHost { address, status })
}

/// A stopped host would not answer, and Linux can say so without the wait.
#[cfg(target_os = "linux")]
fn stopped_process(socket: &UnixStream) -> Option<libc::pid_t> {
    let pid = token::peer(socket).ok()?;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_name, fields) = stat.rsplit_once(") ")?;
    fields.starts_with('T').then_some(pid)
}

#[cfg(not(target_os = "linux"))]
fn stopped_process(_: &UnixStream) -> Option<libc::pid_t> {
    None
}

pub fn attach(address: &Address) -> anyhow::Result<Client> {
    let socket = enter(address, Purpose::Attach)?;
    socket.set_read_timeout(None)?;
    Ok(Client::new(address, socket)?)
}

/// Returns once the host has ended.
pub fn kill(address: &Address) -> anyhow::Result<()> {
    let mut socket = enter(address, Purpose::Kill)?;
    socket.set_read_timeout(Some(SHUTDOWN))?;
    let ended = socket.read_to_end(&mut Vec::new()).map(drop);
    ended.with_context(|| format!("host {} is not ending; `dsh ps` shows its pid", address.id))
}

fn connect(address: &Address) -> io::Result<UnixStream> {
    let socket = address.socket("sock", UnixStream::connect)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(socket)
}

fn enter(address: &Address, purpose: Purpose) -> anyhow::Result<UnixStream> {
    let socket = connect(address).with_context(|| format!("cannot reach host {}", address.id))?;
    greet(address, &socket, purpose)?;
    Ok(socket)
}

fn greet(address: &Address, socket: &UnixStream, purpose: Purpose) -> anyhow::Result<HostStatus> {
    let id = &address.id;
    let token = token::read(address, socket).map_err(|error| {
        anyhow!("cannot read the token of host {id} ({error}); no sandboxed command may reach it")
    })?;
    // A host says no more until the visitor does, so the buffer takes nothing with it.
    wire::send(socket, &Hello { token, version: VERSION.to_owned(), purpose })
        .and_then(|()| wire::receive::<Welcome>(BufReader::new(socket)))
        .map_err(|_| anyhow!("host {id} does not answer; if it is stuck, kill its process"))?
        .map_err(|refusal| anyhow!(refusal))
}
