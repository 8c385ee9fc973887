//! Calls on this machine's hosts from outside: to list, start, enter, order or end one. It all blocks.

use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fmt, thread};

use anyhow::{Context as _, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::client::Connection;
use super::folder::{Address, HostsFolder};
use super::token;
use super::wire::{self, Greeting, Hello, PROTOCOL, Purpose, VERSION, Welcome};
use crate::log::SessionId;
use crate::seams::tasks::{HostStatus, Order};
use crate::support::path::expand;
use crate::support::processes::this_binary;

const PATIENCE: Duration = Duration::from_secs(5);
/// Longer than a host's own time to end its turn and unload.
const SHUTDOWN: Duration = Duration::from_secs(15);

pub struct FoundHost {
    pub address: Address,
    pub status: anyhow::Result<HostStatus>,
}

/// What a client has done on a machine, be that its own or one behind a gateway.
#[derive(Serialize, Deserialize)]
pub enum MachineCall {
    /// Runs dsh with arguments that make it start a host, and answers with what it prints.
    Launch {
        folder: Option<PathBuf>,
        arguments: Vec<String>,
    },
    Order {
        host: String,
        order: Order,
    },
    End {
        host: String,
    },
}

/// A host whose protocol is not this client's. Its own program can still attach to it.
#[derive(Debug)]
pub struct OtherVersion {
    pub status: HostStatus,
}

impl OtherVersion {
    /// Linux keeps a running program within reach even after its file has been replaced.
    pub fn program(&self) -> Option<PathBuf> {
        Some(PathBuf::from(format!("/proc/{}/exe", self.status.pid))).filter(|path| path.exists())
    }
}

impl fmt::Display for OtherVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let HostStatus { id, version, machine, .. } = &self.status;
        write!(f, "host {id} runs an incompatible build of dsh ({version}); ")?;
        match self.program() {
            Some(program) => {
                let place = machine.as_deref().unwrap_or("its machine");
                write!(f, "on {place}, run `{} attach {id}`", program.display())
            }
            None => write!(f, "end it with `dsh kill {id}`, and go on with `dsh --continue`"),
        }
    }
}

impl std::error::Error for OtherVersion {}

/// Removes what dead hosts left behind, and gives the id and the session of each that had one.
pub fn bury(folder: &HostsFolder) -> Vec<(String, SessionId)> {
    let mut lost = Vec::new();
    for address in folder.addresses().into_iter().filter(is_dead) {
        lost.extend(address.noted_session().map(|session| (address.id.clone(), session)));
        address.clear();
    }
    lost
}

fn is_dead(address: &Address) -> bool {
    connect(address).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

/// Every live host.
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
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => return None,
        Err(error) => Err(anyhow!("cannot reach host {}: {error}", address.id)),
        Ok(socket) => greet(&address, &socket, Purpose::Status).map(|it| it.status),
    };
    // One that was just ending has taken its socket with it.
    (status.is_ok() || address.file("sock").exists()).then_some(FoundHost { address, status })
}

/// A stopped host would not answer, and Linux can say so without the wait.
#[cfg(target_os = "linux")]
pub(super) fn stopped_process(socket: &UnixStream) -> Option<libc::pid_t> {
    let pid = token::peer(socket).ok()?;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_name, fields) = stat.rsplit_once(") ")?;
    fields.starts_with('T').then_some(pid)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn stopped_process(_: &UnixStream) -> Option<libc::pid_t> {
    None
}

/// The host's screen is taken only once the client says what terminal it has.
pub fn attach(address: &Address) -> anyhow::Result<Connection> {
    let socket = reach(address)?;
    let greeting = greet(address, &socket, Purpose::Attach);
    if !greeting.as_ref().is_ok_and(|it| it.protocol == Some(PROTOCOL)) {
        let Greeting { status, protocol } = greet(address, &reach(address)?, Purpose::Status)?;
        ensure!(protocol == Some(PROTOCOL), OtherVersion { status });
    }
    greeting?;
    socket.set_read_timeout(None)?;
    Ok(Connection::here(address, socket)?)
}

/// Returns once the host has ended.
pub fn kill(address: &Address) -> anyhow::Result<()> {
    if is_dead(address) {
        address.clear();
        return Ok(());
    }
    let mut socket = reach(address)?;
    if let Some(pid) = stopped_process(&socket).and_then(Pid::from_raw) {
        kill_process(pid, Signal::CONT)?;
    }
    greet(address, &socket, Purpose::Kill)?;
    socket.set_read_timeout(Some(SHUTDOWN))?;
    let ended = socket.read_to_end(&mut Vec::new()).map(drop);
    ended.with_context(|| format!("host {} is not ending; `dsh ps` shows its pid", address.id))
}

pub(super) fn carry_out(hosts: &HostsFolder, call: MachineCall) -> anyhow::Result<String> {
    match call {
        MachineCall::Launch { folder, arguments } => return launch(folder.as_deref(), &arguments),
        MachineCall::Order { host, order: given } => order(&hosts.address(&host)?, &given)?,
        MachineCall::End { host } => kill(&hosts.address(&host)?)?,
    }
    Ok(String::new())
}

/// This very program, in that folder.
pub(super) fn own_command(folder: Option<&Path>, arguments: &[String]) -> anyhow::Result<Command> {
    let mut command = Command::new(this_binary()?);
    command.arg0("dsh").args(arguments);
    if let Some(folder) = folder.map(expand) {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        command.current_dir(folder);
    }
    Ok(command)
}

fn launch(folder: Option<&Path>, arguments: &[String]) -> anyhow::Result<String> {
    let mut command = own_command(folder, arguments)?;
    let output = command.stdin(Stdio::null()).output().context("cannot start dsh")?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let lines = complaint.lines().map(|line| line.trim_start_matches("dsh: "));
        bail!("{}", Vec::from_iter(lines).join("\n"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn order(address: &Address, order: &Order) -> anyhow::Result<()> {
    let Greeting { status, protocol } = greet(address, &reach(address)?, Purpose::Status)?;
    let HostStatus { id, version, .. } = status;
    ensure!(
        protocol == Some(PROTOCOL),
        "task {id} runs another dsh ({version}); open it to do this"
    );
    let socket = reach(address)?;
    greet(address, &socket, Purpose::Order)?;
    wire::send(&socket, order)
        .and_then(|()| wire::receive::<Result<(), String>>(BufReader::new(&socket)))
        .map_err(|_| anyhow!("task {id} does not answer; open it to do this"))?
        .map_err(|refusal| anyhow!(refusal))
}

pub(super) fn connect(address: &Address) -> io::Result<UnixStream> {
    let socket = address.socket("sock", UnixStream::connect)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(socket)
}

fn reach(address: &Address) -> anyhow::Result<UnixStream> {
    connect(address).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
            anyhow!(HostGone { id: address.id.clone() })
        }
        _ => anyhow!("cannot reach host {}: {error}", address.id),
    })
}

#[derive(Debug, thiserror::Error)]
#[error("host {id} has ended")]
pub struct HostGone {
    pub(super) id: String,
}

pub(super) fn hello(
    address: &Address,
    socket: &UnixStream,
    purpose: Purpose,
) -> anyhow::Result<Hello> {
    let token = token::read(address, socket).map_err(|error| {
        let id = &address.id;
        anyhow!("cannot read the token of host {id} ({error}); no sandboxed command may reach it")
    })?;
    let version = VERSION.to_owned();
    Ok(Hello { token, version, protocol: Some(PROTOCOL), purpose, keeps_watching: false })
}

fn greet(address: &Address, socket: &UnixStream, purpose: Purpose) -> anyhow::Result<Greeting> {
    let id = &address.id;
    if let Some(pid) = stopped_process(socket).filter(|_| purpose != Purpose::Kill) {
        bail!("host {id} is stopped; `kill -CONT {pid}` wakes it");
    }
    // A host says no more until the visitor does, so the buffer takes nothing with it.
    wire::send(socket, &hello(address, socket, purpose)?)
        .and_then(|()| wire::receive::<Welcome>(BufReader::new(socket)))
        .map_err(|_| anyhow!("host {id} does not answer; if it is stuck, kill its process"))?
        .map_err(|refusal| anyhow!(refusal))
}
