//! Carries out the port's requests on a tty, and tells of what happens there.
//!
//! One thread reads and another carries out requests, both with blocking calls: the tty is shared
//! with the user's shell, which `O_NONBLOCK` would break.

use std::io::{self, PipeReader};
use std::panic;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::handover;
use super::pace::{PROBE, Pace};
use super::tty::Tty;
use crate::seams::terminal::{Facts, Request, TerminalEvent};
use crate::support::task;

pub struct Driver {
    tty: Arc<Tty>,
    listener: Box<dyn Fn(TerminalEvent) + Send + Sync>,
    /// Only a remote terminal is paced.
    pace: Option<Mutex<Pace>>,
    answered: Condvar,
}

/// Listen before the size is first read, so that no change falls between the two.
pub struct WindowSignals {
    resized: Signal,
    continued: Signal,
}

impl WindowSignals {
    pub fn listen() -> io::Result<Self> {
        let continued = signal(SignalKind::from_raw(libc::SIGCONT))?;
        Ok(Self { resized: signal(SignalKind::window_change())?, continued })
    }
}

impl Driver {
    /// Takes `tty` over.
    pub fn new(
        tty: Arc<Tty>,
        facts: &Facts,
        listener: impl Fn(TerminalEvent) + Send + Sync + 'static,
    ) -> io::Result<Arc<Self>> {
        tty.acquire()?;
        let (listener, pace) = (Box::new(listener), facts.remote.then(Mutex::default));
        let driver = Self { tty, listener, pace, answered: Condvar::new() };
        // While the link is empty, a query measures its bare round trip.
        driver.write(Vec::new())?;
        Ok(Arc::new(driver))
    }

    pub fn tell(&self, event: TerminalEvent) {
        (self.listener)(event);
    }

    /// Blocks until the tty is lost, or the other end of `stopped` is dropped.
    pub fn forward_input(&self, stopped: &PipeReader) {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = self.tty.read(&mut buffer, stopped) {
            let keys = match &self.pace {
                Some(pace) => pace.lock().read(&buffer[..count], Instant::now()),
                None => buffer[..count].to_vec(),
            };
            self.answered.notify_all();
            if !keys.is_empty() {
                self.tell(TerminalEvent::Input(keys));
            }
        }
    }

    /// Blocks until the app lets go, and restores the terminal. `Err` means that the tty is lost.
    pub fn serve(&self, requests: impl Iterator<Item = Request>) -> io::Result<()> {
        let served = requests.take_while(|it| *it != Request::Close).try_for_each(|request| {
            self.carry_out(request).map(|()| self.tell(TerminalEvent::Drained))
        });
        if served.is_ok() {
            self.wait(Pace::answers_due);
        }
        self.tty.close();
        served
    }

    fn carry_out(&self, request: Request) -> io::Result<()> {
        match request {
            Request::Write(bytes) => {
                self.write(bytes)?;
                self.wait(Pace::busy_until);
                if let Some(budget) = self.pace.as_ref().map(|it| it.lock().budget(Instant::now()))
                {
                    self.tell(TerminalEvent::Budget(budget));
                }
            }
            Request::SetModes(modes) => self.tty.set_modes(modes)?,
            Request::Edit(text) => {
                let edited = self.lend(|| handover::edit(&handover::editor(), &text))?;
                self.tell(TerminalEvent::Edited(edited.map_err(|error| format!("{error:#}"))));
                self.resume();
            }
            Request::Suspend => self.lend(handover::suspend).map(|()| self.resume())?,
            Request::FillTmuxBuffer(text) => {
                if let Err(error) = handover::fill_tmux_buffer(&text) {
                    tracing::warn!("cannot fill the tmux buffer: {error}");
                }
            }
            Request::Close => {}
        }
        Ok(())
    }

    fn write(&self, mut bytes: Vec<u8>) -> io::Result<()> {
        if self.pace.as_ref().is_some_and(|pace| pace.lock().write(bytes.len(), Instant::now())) {
            bytes.extend(PROBE);
        }
        self.tty.write(&bytes)
    }

    fn wait(&self, deadline: fn(&Pace, Instant) -> Option<Instant>) {
        let Some(mut pace) = self.pace.as_ref().map(Mutex::lock) else { return };
        while let Some(deadline) = deadline(&pace, Instant::now()) {
            self.answered.wait_until(&mut pace, deadline);
        }
    }

    fn lend<T>(&self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        self.wait(Pace::answers_due);
        self.tty.lend(borrower)
    }

    fn resume(&self) {
        // While we were stopped, SIGWINCH went to the shell.
        self.tell(TerminalEvent::Resized(self.tty.size()));
        self.tell(TerminalEvent::Resumed);
    }

    /// Never returns.
    pub async fn forward_signals(self: Arc<Self>, mut signals: WindowSignals) {
        loop {
            tokio::select! {
                _ = signals.resized.recv() => self.tell(TerminalEvent::Resized(self.tty.size())),
                _ = signals.continued.recv() => {
                    let tty = self.tty.clone();
                    if let Ok(true) = task::spawn_blocking(move || tty.reclaim()).await {
                        self.resume();
                    }
                }
            }
        }
    }

    /// Lets a panic's message print on a sane terminal. An app that outlives the panic, because it
    /// was another task's, takes the terminal back by painting.
    pub fn restore_on_panic(self: &Arc<Self>) {
        let (driver, print) = (Arc::downgrade(self), panic::take_hook());
        panic::set_hook(Box::new(move |info| match driver.upgrade() {
            Some(driver) => {
                driver.tty.interrupt(|| print(info));
                driver.tell(TerminalEvent::Resumed);
            }
            None => print(info),
        }));
    }
}
