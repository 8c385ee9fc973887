//! The process's own terminal, behind the terminal port.
//!
//! One thread reads and another carries out requests, both with blocking calls: the tty is shared
//! with the user's shell, which `O_NONBLOCK` would break.

mod facts;
mod handover;
mod modes;
mod tty;

use std::io::{self, IsTerminal, PipeReader};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::{env, panic, thread};

use async_trait::async_trait;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::UnboundedSender;

use self::tty::Tty;
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::seams::terminal::{Peer, Port, Request, Terminal, TerminalEvent};

pub const PLUGINS: &[Definition] = &[Definition::of::<Stdio>()];

type Events = UnboundedSender<TerminalEvent>;

/// The terminal on standard input and output.
pub struct Stdio;

impl Plugin for Stdio {
    const NAME: &str = "terminal-stdio";
    const ABOUT: &str = "The terminal that dsh was started in";
    const PROVIDES: &[&str] = &[<dyn Terminal>::NAME];
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Terminal>(Arc::new(Self))?)
    }
}

#[async_trait]
impl Terminal for Stdio {
    async fn open(&self) -> io::Result<Port> {
        let (input, output) = (io::stdin(), io::stdout());
        for (name, is_terminal) in
            [("input", input.is_terminal()), ("output", output.is_terminal())]
        {
            if !is_terminal {
                return Err(io::Error::other(format!(
                    "standard {name} is not a terminal; use `dsh run TASK` to work without one"
                )));
            }
        }
        let tty = Arc::new(Tty::new(input.as_fd(), output.as_fd())?);
        // Listen before the size is first read, so that no change falls between the two.
        let resized = signal(SignalKind::window_change())?;
        let continued = signal(SignalKind::from_raw(libc::SIGCONT))?;
        let (port, events) = connect(&tty)?;
        restore_on_panic(&tty, &events);
        tokio::spawn(forward_signals(tty, events, resized, continued));
        Ok(port)
    }
}

/// Takes `tty` over and starts the two threads.
fn connect(tty: &Arc<Tty>) -> io::Result<(Port, Events)> {
    let (port, peer) = Port::pair(tty.size(), facts::gather(|name| env::var(name).ok()));
    let port = port.with_guard(CloseOnDrop(tty.clone()));
    let events = peer.events.clone();
    tty.acquire()?;

    let (stopped, running) = io::pipe()?;
    thread::Builder::new().name("tty-read".into()).spawn({
        let (tty, events) = (tty.clone(), events.clone());
        move || forward_input(&tty, &events, &stopped)
    })?;
    thread::Builder::new().name("tty-write".into()).spawn({
        let tty = tty.clone();
        move || {
            serve(&tty, peer);
            drop(running);
        }
    })?;
    Ok((port, events))
}

struct CloseOnDrop(Arc<Tty>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn forward_input(tty: &Tty, events: &Events, stopped: &PipeReader) {
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = tty.read(&mut buffer, stopped) {
        if events.send(TerminalEvent::Input(buffer[..count].to_vec())).is_err() {
            return;
        }
    }
    let _ = events.send(TerminalEvent::Closed);
}

fn serve(tty: &Tty, Peer { events, mut requests }: Peer) {
    let tell = |event| drop(events.send(event));
    while let Some(request) = requests.blocking_recv() {
        let outcome = match request {
            Request::Write(bytes) => tty.write(&bytes),
            Request::SetModes(modes) => tty.set_modes(modes),
            Request::Edit(text) => {
                tty.lend(|| handover::edit(&handover::editor(), &text)).map(|edited| {
                    tell(TerminalEvent::Edited(edited.map_err(|error| format!("{error:#}"))));
                    tell(TerminalEvent::Resumed);
                })
            }
            Request::Suspend => tty.lend(handover::suspend).map(|()| {
                // While we were stopped, SIGWINCH went to the shell.
                tell(TerminalEvent::Resized(tty.size()));
                tell(TerminalEvent::Resumed);
            }),
            Request::FillTmuxBuffer(text) => {
                if let Err(error) = handover::fill_tmux_buffer(&text) {
                    tracing::warn!("cannot fill the tmux buffer: {error}");
                }
                Ok(())
            }
            Request::Close => break,
        };
        if outcome.is_err() {
            break;
        }
        tell(TerminalEvent::Drained);
    }
    tty.close();
    tell(TerminalEvent::Closed);
}

async fn forward_signals(
    tty: Arc<Tty>,
    events: Events,
    mut resized: Signal,
    mut continued: Signal,
) {
    let tell = |event| drop(events.send(event));
    loop {
        tokio::select! {
            Some(()) = resized.recv() => tell(TerminalEvent::Resized(tty.size())),
            Some(()) = continued.recv() => {
                let shared = tty.clone();
                if let Ok(true) = tokio::task::spawn_blocking(move || shared.reclaim()).await {
                    tell(TerminalEvent::Resized(tty.size()));
                    tell(TerminalEvent::Resumed);
                }
            }
            () = events.closed() => return,
        }
    }
}

/// Lets a panic's message print on a sane terminal. An app that outlives the panic, because it was
/// another task's, takes the terminal back by painting.
fn restore_on_panic(tty: &Arc<Tty>, events: &Events) {
    let (tty, events) = (Arc::downgrade(tty), events.clone());
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| match tty.upgrade() {
        Some(tty) => {
            tty.interrupt(|| print(info));
            let _ = events.send(TerminalEvent::Resumed);
        }
        None => print(info),
    }));
}

#[cfg(test)]
mod tests;
