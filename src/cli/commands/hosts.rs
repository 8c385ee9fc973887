//! `dsh attach`, `dsh ps` and `dsh kill`, and the client's side of plain `dsh`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context as _, bail};

use crate::cli::signals::Signals;
use crate::cli::{Stop, report};
use crate::plugins::host::connect::{self, FoundHost};
use crate::plugins::host::terminal;
use crate::plugins::host::{Client, ClientEnding, HostStatus, HostsFolder};
use crate::seams::launch::Exit;
use crate::support::table::table;
use crate::support::text::{printable, shortened};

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
    let hosts = connect::survey(&HostsFolder::of(home));
    match host_command {
        HostCommand::Attach(id) => {
            let host = match id {
                Some(id) => named(&hosts, &id)?,
                None => nearest(&hosts, &crate::cli::workspace(cwd)?)?,
            };
            // Before attaching, which takes the screen from whoever has it.
            let client = terminal::check().map(|()| connect::attach(&host.address))?;
            Ok(relay(client?)?)
        }
        HostCommand::Kill(id) => {
            connect::kill(&named(&hosts, &id)?.address)?;
            Ok(Exit::Success as u8)
        }
        HostCommand::List { json } => {
            let reached = hosts.iter().filter_map(|host| host.status.as_ref().map_err(report).ok());
            let reached: Vec<_> = reached.collect();
            let text =
                if json { serde_json::to_string(&reached)? + "\n" } else { listing(&reached) };
            let exit = crate::cli::answer(&text);
            Ok(if reached.len() < hosts.len() { Exit::Failure } else { exit } as u8)
        }
    }
}

/// Gives this terminal to the host, and returns the exit status.
pub fn relay(client: Client) -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let id = client.address.id.clone();
    let ending = runtime.block_on(async {
        let mut signals = Signals::listen().context("cannot listen for signals")?;
        anyhow::Ok(client.relay(signals.next()).await?)
    });
    // A thread may be blocked for good, on a stalled link or a stuck host.
    runtime.shutdown_background();
    let (status, errors, orphan) = match ending? {
        ClientEnding::Stopped(status) => return Ok(status),
        ClientEnding::Moved(other) => return relay(connect::attach(&other)?),
        ClientEnding::TerminalLost => return Ok(Exit::Failure as u8),
        ClientEnding::Detached => {
            report(format!("detached. To come back: dsh attach {id}"));
            return Ok(Exit::Success as u8);
        }
        ClientEnding::Displaced => {
            report(format!("another terminal has attached. To take it back: dsh attach {id}"));
            return Ok(Exit::Success as u8);
        }
        ClientEnding::Exited { status, errors, orphan } => (status, errors, orphan),
        ClientEnding::Crashed { errors, orphan } => {
            (Exit::Failure as u8, errors + "dsh: the host ended unexpectedly\n", orphan)
        }
    };
    let _ = write!(io::stderr(), "{}", printable(&errors));
    orphan.inspect(|session| report(format!("to go on: dsh --resume {}", session.short())));
    Ok(status)
}

/// By the start of its own id, or else of its session's.
fn named<'a>(hosts: &'a [FoundHost], prefix: &str) -> anyhow::Result<&'a FoundHost> {
    let holds = |host: &&FoundHost| {
        let session = host.status.as_ref().ok().and_then(|status| status.session.as_ref());
        session.is_some_and(|id| id.0.starts_with(prefix))
    };
    let mut found: Vec<_> = hosts.iter().filter(|it| it.address.id.starts_with(prefix)).collect();
    if found.is_empty() {
        found.extend(hosts.iter().filter(holds));
    }
    match found[..] {
        [only] if !prefix.is_empty() => Ok(only),
        [_, _, ..] => bail!("`{prefix}` could be {}; give more of the id", ids(&found)),
        _ => bail!("no host on this machine has the id `{prefix}`; `dsh ps` lists them"),
    }
}

/// This folder's host before any other, and then a detached one.
fn nearest<'a>(hosts: &'a [FoundHost], cwd: &Path) -> anyhow::Result<&'a FoundHost> {
    let fit = |host: &FoundHost| host.status.as_ref().ok().map(|it| (it.cwd == cwd, !it.attached));
    let best = hosts.iter().map(fit).max();
    let found: Vec<_> = hosts.iter().filter(|host| Some(fit(host)) == best).collect();
    match found[..] {
        [] => bail!("no host is running; `dsh --continue` resumes this folder's last session"),
        [only] if hosts.len() == 1 || fit(only).is_some_and(|(here, free)| here || free) => {
            Ok(only)
        }
        _ => bail!("several hosts are running; see `dsh ps`, and name one: `dsh attach ID`"),
    }
}

fn ids(hosts: &[&FoundHost]) -> String {
    Vec::from_iter(hosts.iter().map(|host| &*host.address.id)).join(" or ")
}

fn listing(hosts: &[&HostStatus]) -> String {
    let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
    let row = |host: &&HostStatus| {
        [
            host.id.clone(),
            host.pid.to_string(),
            or_dash(host.state.map(|state| state.word())),
            or_dash(host.title.as_deref().map(|title| shortened(title, TITLE_LENGTH)).as_deref()),
            host.cwd.display().to_string(),
            or_dash(host.branch.as_deref()),
            if host.attached { "attached" } else { "detached" }.to_owned(),
            if host.busy.is_empty() { "-".to_owned() } else { host.busy.join(", ") },
        ]
    };
    let heading = ["ID", "PID", "STATE", "TITLE", "FOLDER", "BRANCH", "TERMINAL", "BUSY WITH"];
    table(heading, hosts.iter().map(row))
}
