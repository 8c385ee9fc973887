//! The providers of the terminal port: the process's own terminal, and a client's across a socket.

mod consent;
pub(super) mod driver;
mod handover;
mod images;
mod input_watch;
mod inquiry;
mod modes;
mod pace;
mod terminal_clipboard;
pub(super) mod tty;

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::{env, iter, thread};

use async_trait::async_trait;

use self::driver::{Driver, WindowSignals};
use self::tty::{CloseOnDrop, Tty};
use super::HostSocket;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::terminal::{Facts, Peer, Port, Terminal, TerminalEvent};
use crate::support::task;

/// The terminal on standard input and output.
pub struct Stdio;

impl Plugin for Stdio {
    const NAME: &str = "terminal-stdio";
    const ABOUT: &str = "The terminal that dsh was started in";
    const PROVIDES: &[&str] = &[<dyn Terminal>::NAME];
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        // A host has left this terminal to its client.
        if ctx.get::<HostSocket>().is_none() {
            ctx.provide::<dyn Terminal>(Arc::new(Self))?;
        }
        Ok(())
    }
}

#[async_trait]
impl Terminal for Stdio {
    async fn open(&self) -> io::Result<Port> {
        let (tty, signals) = (own_tty()?, WindowSignals::listen()?);
        let (port, driver) = connect(&tty, own_facts())?;
        driver.restore_on_panic();
        task::spawn(driver.forward_signals(signals));
        Ok(port)
    }
}

/// Says why not, unless standard input and output are a terminal.
pub fn check() -> io::Result<()> {
    let ends = [("input", io::stdin().is_terminal()), ("output", io::stdout().is_terminal())];
    match ends.into_iter().find(|(_, is_terminal)| !is_terminal) {
        Some((name, _)) => Err(io::Error::other(format!(
            "standard {name} is not a terminal; use `dsh run TASK` to work without one"
        ))),
        None => Ok(()),
    }
}

pub(super) fn own_tty() -> io::Result<Arc<Tty>> {
    check()?;
    Tty::new(io::stdin().as_fd(), io::stdout().as_fd()).map(Arc::new)
}

pub(super) fn own_facts() -> Facts {
    Facts::gather(|name| env::var(name).ok())
}

/// Takes `tty` over and starts the two threads.
fn connect(tty: &Arc<Tty>, facts: Facts) -> io::Result<(Port, Arc<Driver>)> {
    let (port, Peer { events, mut requests }) = Port::pair(tty.size(), facts);
    let port = port.with_guard(CloseOnDrop(tty.clone()));
    let driver = Driver::new(tty.clone(), port.facts(), move |event| drop(events.send(event)))?;

    let (stopped, running) = io::pipe()?;
    let (reader, writer) = (driver.clone(), driver.clone());
    thread::Builder::new().name("tty-read".into()).spawn(move || {
        reader.forward_input(&stopped);
        reader.tell(TerminalEvent::Closed);
    })?;
    thread::Builder::new().name("tty-write".into()).spawn(move || {
        // Whether it was closed or lost, the app is told the same.
        let _ = writer.serve(iter::from_fn(|| requests.blocking_recv()));
        writer.tell(TerminalEvent::Closed);
        drop(running);
    })?;
    Ok((port, driver))
}

#[cfg(test)]
mod tests;
