//! `dsh attach`, `dsh ps` and `dsh kill`, and the client's side of plain `dsh`.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail};

use crate::cli::signals::Signals;
use crate::cli::{Stop, report};
use crate::plugins::host::client::{self, ClientEnding, Connection, Fleet, Launched};
use crate::plugins::host::connect::{self, FoundHost, OtherVersion};
use crate::plugins::host::{HostsFolder, terminal};
use crate::seams::launch::Exit;
use crate::seams::tasks::{HostStatus, Limits, Order, TaskId};
use crate::support::table::table;
use crate::support::text::{one_line, printable, shortened};
use crate::support::words::shell_word;

const TITLE_LENGTH: usize = 40;

pub enum HostCommand {
    Attach(Option<String>),
    List { json: bool },
    Kill(String),
}

pub(in crate::cli) fn run(
    host_command: HostCommand,
    home: &Path,
    cwd: Option<&Path>,
) -> Result<u8, Stop> {
    let survey = || connect::survey(&HostsFolder::of(home));
    match host_command {
        HostCommand::Attach(id) => {
            let chosen = choose(id, home, cwd)?;
            if matches!(chosen, Launched::Board)
                && terminal::check().is_err()
                && survey().is_empty()
            {
                let advice = "`dsh --continue` resumes this folder's last session";
                return Err(anyhow!("no host is running; {advice}").into());
            }
            // Before attaching, which takes the screen from whoever has it.
            terminal::check()?;
            let fleet = Fleet::new(HostsFolder::of(home));
            Ok(as_client(async {
                match chosen {
                    Launched::Host(host) => show(&fleet, TaskId { machine: None, host }).await,
                    Launched::Board | Launched::NoScreen => show_board(&fleet).await,
                }
            })?)
        }
        HostCommand::Kill(id) => {
            connect::kill(&named(&survey(), &id)?.address)?;
            Ok(Exit::Success as u8)
        }
        HostCommand::List { json } => {
            for (id, session) in connect::bury(&HostsFolder::of(home)) {
                report(format!("host {id} is dead; to go on: dsh --resume {}", session.short()));
            }
            let hosts = survey();
            let reached = hosts.iter().filter_map(|host| host.status.as_ref().map_err(report).ok());
            let reached: Vec<_> = reached.collect();
            let text =
                if json { serde_json::to_string(&reached)? + "\n" } else { listing(&reached) };
            let exit = crate::cli::answer(&text);
            Ok(if reached.len() < hosts.len() { Exit::Failure } else { exit } as u8)
        }
    }
}

/// What `dsh attach` opens.
pub(in crate::cli) fn choose(
    id: Option<String>,
    home: &Path,
    cwd: Option<&Path>,
) -> anyhow::Result<Launched> {
    let hosts = connect::survey(&HostsFolder::of(home));
    let host = match id {
        Some(id) => Some(named(&hosts, &id)?),
        None => nearest(&hosts, &crate::cli::workspace(cwd)?),
    };
    Ok(host.map_or(Launched::Board, |host| Launched::Host(host.address.id.clone())))
}

/// Waits for a host that has no terminal to start, and answers with its id.
pub(in crate::cli) fn announce(connection: Connection) -> Result<u8, Stop> {
    match connection.wait_until_ready() {
        Ok(id) => Err(Stop::Answer(Launched::Host(id).line())),
        Err((status, errors)) => {
            let _ = write!(io::stderr(), "{}", printable(&errors));
            Ok(status.max(Exit::Failure as u8))
        }
    }
}

/// Gives this terminal to the host that this process split off, and returns the exit status.
pub fn show_own(home: &Path, connection: Connection) -> anyhow::Result<u8> {
    as_client(relay(&Fleet::new(HostsFolder::of(home)), connection))
}

pub fn as_client(work: impl Future<Output = anyhow::Result<u8>>) -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(work);
    // A thread may be blocked for good, on a stalled link or a stuck host.
    runtime.shutdown_background();
    status
}

pub async fn show_board(fleet: &Arc<Fleet>) -> anyhow::Result<u8> {
    let board = fleet.start_for_board(Limits::default()).await?;
    relay(fleet, fleet.connect(&board, Some(Order::ShowBoard { from: None })).await?).await
}

pub async fn show(fleet: &Arc<Fleet>, task: TaskId) -> anyhow::Result<u8> {
    let error = match fleet.connect(&task, None).await {
        Ok(connection) => return Box::pin(relay(fleet, connection)).await,
        Err(error) => error,
    };
    // An upgrade strands no task: the program that runs it can still show it.
    let Some(program) = error.downcast_ref().and_then(OtherVersion::program) else {
        return Err(error);
    };
    let failure = Command::new(program).arg0("dsh").args(["attach", &task.host]).exec();
    Err(error.context(failure))
}

async fn relay(fleet: &Arc<Fleet>, connection: Connection) -> anyhow::Result<u8> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let (task, ending) = client::relay(fleet, connection, signals.next()).await?;
    let dsh = match &task.machine {
        Some(machine) => format!("dsh --ssh {}", shell_word(machine)),
        None => "dsh".to_owned(),
    };
    let id = shell_word(&task.host);
    let (status, errors, orphan) = match ending {
        ClientEnding::Stopped(status) => return Ok(status),
        ClientEnding::Moved(other) => return show(fleet, other).await,
        ClientEnding::TerminalLost => return Ok(Exit::Failure as u8),
        ClientEnding::Detached => {
            report(format!("detached. To come back: {dsh} attach {id}"));
            return Ok(Exit::Success as u8);
        }
        ClientEnding::Displaced => {
            report(format!("another terminal has attached. To take it back: {dsh} attach {id}"));
            return Ok(Exit::Success as u8);
        }
        ClientEnding::Exited { status, errors, orphan } => (status, errors, orphan),
        ClientEnding::Crashed { errors, orphan } => {
            (Exit::Failure as u8, errors + "dsh: the host ended unexpectedly\n", orphan)
        }
    };
    let _ = write!(io::stderr(), "{}", printable(&errors));
    if let Some(session) = orphan {
        report(format!("to go on: {dsh} --resume {}", shell_word(&session.short())));
    }
    Ok(status)
}

/// By the start of its own id, or else of its session's.
fn named<'a>(hosts: &'a [FoundHost], prefix: &str) -> anyhow::Result<&'a FoundHost> {
    find(hosts, prefix)?.with_context(|| {
        format!("no host on this machine has the id `{prefix}`; `dsh ps` lists them")
    })
}

/// `Err` if it could be several.
pub(super) fn find<'a>(
    hosts: &'a [FoundHost],
    prefix: &str,
) -> anyhow::Result<Option<&'a FoundHost>> {
    let holds = |host: &&FoundHost| {
        let session = host.status.as_ref().ok().and_then(|status| status.session.as_ref());
        session.is_some_and(|id| id.0.starts_with(prefix))
    };
    let mut found: Vec<_> = hosts.iter().filter(|it| it.address.id.starts_with(prefix)).collect();
    if found.is_empty() {
        found.extend(hosts.iter().filter(holds));
    }
    match found[..] {
        [only] if !prefix.is_empty() => Ok(Some(only)),
        [_, _, ..] => bail!("`{prefix}` could be {}; give more of the id", ids(&found)),
        _ => Ok(None),
    }
}

/// This folder's host before any other, and then a detached one.
fn nearest<'a>(hosts: &'a [FoundHost], cwd: &Path) -> Option<&'a FoundHost> {
    let fit = |host: &FoundHost| host.status.as_ref().ok().map(|it| (it.cwd == cwd, !it.attached));
    let best = hosts.iter().map(fit).max();
    let found: Vec<_> = hosts.iter().filter(|host| Some(fit(host)) == best).collect();
    match found[..] {
        [only] if hosts.len() == 1 || fit(only).is_some_and(|(here, free)| here || free) => {
            Some(only)
        }
        _ => None,
    }
}

fn ids(hosts: &[&FoundHost]) -> String {
    Vec::from_iter(hosts.iter().map(|host| &*host.address.id)).join(" or ")
}

fn listing(hosts: &[&HostStatus]) -> String {
    let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
    let row = |host: &&HostStatus| {
        let mut state = or_dash(host.state.map(|state| state.word()));
        if host.version != env!("CARGO_PKG_VERSION") {
            state += &format!(" (dsh {})", host.version);
        }
        [
            host.id.clone(),
            host.pid.to_string(),
            state,
            or_dash(host.title.as_deref().map(|title| shortened(title, TITLE_LENGTH)).as_deref()),
            host.cwd.display().to_string(),
            or_dash(host.branch.as_deref()),
            if host.attached { "attached" } else { "detached" }.to_owned(),
            if host.busy.is_empty() { "-".to_owned() } else { host.busy.join(", ") },
        ]
        .map(|cell| one_line(&cell))
    };
    let heading = ["ID", "PID", "STATE", "TITLE", "FOLDER", "BRANCH", "TERMINAL", "BUSY WITH"];
    table(heading, hosts.iter().map(row))
}
