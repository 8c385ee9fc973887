//! Carries out the port's requests on a tty, and tells of what happens there.
//!
//! One thread reads and another carries out requests, both with blocking calls: the tty is shared
//! with the user's shell, which `O_NONBLOCK` would break.

use std::io::{self, PipeReader};
use std::sync::{Arc, Weak, mpsc};
use std::time::Instant;
use std::{panic, thread};

use anyhow::{Context as _, ensure};
use parking_lot::{Condvar, Mutex};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::consent::Consent;
use super::input_watch::{InputWatch, Seen};
use super::inquiry::{self, BACKGROUND_QUERY, Consequence, VERSION_QUERY};
use super::pace::{PROBE, Pace, SILENCE};
use super::terminal_clipboard::TerminalClipboard;
use super::tty::Tty;
use super::{handover, images};
use crate::seams::terminal::{
    Facts, ImageBytes, ImageSource, Request, TerminalEvent, ensure_image_fits,
};
use crate::support::task;

const UNASKED: &str = "no key of yours had just asked for that; press it again";

pub struct Driver {
    /// For the threads that read images.
    this: Weak<Self>,
    tty: Arc<Tty>,
    listener: Box<dyn Fn(TerminalEvent) + Send + Sync>,
    /// Only a remote terminal is paced.
    pace: Option<Mutex<Pace>>,
    answered: Condvar,
    consent: Mutex<Consent>,
    /// A terminal that would print a query about its clipboard is not asked.
    may_be_asked: bool,
    /// Whoever waits for what the terminal says of its clipboard.
    clipboard_reader: Mutex<Option<mpsc::Sender<Seen>>>,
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
        let driver = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            tty,
            listener,
            pace,
            answered: Condvar::new(),
            consent: Mutex::default(),
            may_be_asked: !["linux", "dumb"].contains(&facts.term.as_str()),
            clipboard_reader: Mutex::default(),
        });
        driver.set_far_host(facts.far_host);
        let mut queries = Vec::new();
        if inquiry::may_ask(facts) {
            driver.tty.inquiry.begin(Instant::now() + SILENCE);
            queries.extend(BACKGROUND_QUERY);
            if driver.pace.is_none() {
                queries.extend(PROBE);
            }
        }
        // A paced write adds the probe. While the link is empty, that measures its bare round trip.
        driver.write(queries)?;
        Ok(driver)
    }

    /// Call it whenever another host gets the terminal. A far one may have this machine run or read
    /// something only just after the user's own key or paste.
    pub fn set_far_host(&self, is_far: bool) {
        self.consent.lock().begin_host(is_far);
    }

    pub fn tell(&self, event: TerminalEvent) {
        (self.listener)(event);
    }

    /// Blocks until the tty is lost, or the other end of `stopped` is dropped.
    pub fn forward_input(&self, stopped: &PipeReader) {
        let mut buffer = [0; 8192];
        let mut watch = InputWatch::default();
        while let Ok(count @ 1..) = self.tty.read(&mut buffer, stopped) {
            let (input, seen) = watch.read(&buffer[..count]);
            for seen in seen {
                self.note(seen);
            }
            let keys = match &self.pace {
                Some(pace) => pace.lock().read(&input, Instant::now()),
                None => input,
            };
            self.answered.notify_all();
            if !keys.is_empty() {
                self.tell(TerminalEvent::Input(keys));
            }
        }
        self.tty.inquiry.give_up();
    }

    fn note(&self, seen: Seen) {
        self.consent.lock().note(&seen, Instant::now());
        if let Seen::Answer(answer) = &seen {
            match self.tty.inquiry.hear(answer) {
                Some(Consequence::Tell(answers)) => self.tell(TerminalEvent::Answered(answers)),
                // A terminal that has gone is noticed by the next read.
                Some(Consequence::AskForVersion) => drop(self.tty.write(VERSION_QUERY)),
                None => {}
            }
        }
        if matches!(seen, Seen::ClipboardPacket(_) | Seen::StatusReport)
            && let Some(reader) = &*self.clipboard_reader.lock()
        {
            // The reader may have given up.
            let _ = reader.send(seen);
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
        let is_handover =
            matches!(request, Request::Edit(_) | Request::Suspend | Request::FillTmuxBuffer(_));
        if is_handover && !self.consent.lock().take_for_handover(Instant::now()) {
            self.refuse(&request);
            return Ok(());
        }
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
            Request::ReadImage(number, source) => self.start_reading(number, source),
            Request::Close => {}
        }
        Ok(())
    }

    /// The app has left the screen for these two, and waits to hear that it may draw again.
    fn refuse(&self, request: &Request) {
        if matches!(request, Request::Edit(_)) {
            self.tell(TerminalEvent::Edited(Err(UNASKED.to_owned())));
        }
        if matches!(request, Request::Edit(_) | Request::Suspend) {
            self.resume();
        }
    }

    /// On a thread of its own, so that the screen is still painted.
    fn start_reading(&self, number: u64, source: ImageSource) {
        let mut consent = self.consent.lock();
        let is_asked = consent.take_for_image(&source, Instant::now());
        let host_number = consent.host_number;
        drop(consent);
        let fail = |why: &str| self.tell(TerminalEvent::Image(number, Err(why.to_owned())));
        let Some(this) = self.this.upgrade().filter(|_| is_asked) else {
            return match source {
                ImageSource::Clipboard => {
                    fail("only Ctrl+V or Alt+V reads the clipboard from here")
                }
                ImageSource::Dropped(_) => fail("it was not dropped just now; drop it again"),
            };
        };
        let reading = move || {
            let read = this.read_image(&source).map(ImageBytes).map_err(|it| format!("{it:#}"));
            // It must not go to a host that has got the terminal since.
            if this.consent.lock().host_number == host_number {
                this.tell(TerminalEvent::Image(number, read));
            }
        };
        if let Err(error) = thread::Builder::new().name("image-read".into()).spawn(reading) {
            fail(&error.to_string());
        }
    }

    fn read_image(&self, source: &ImageSource) -> anyhow::Result<Vec<u8>> {
        let bytes = match source {
            ImageSource::Dropped(path) => images::from_file(path)?,
            ImageSource::Clipboard => match images::from_clipboard_program()? {
                Some(bytes) => bytes,
                None => self.ask_terminal_for_image()?.with_context(images::advice)?,
            },
        };
        ensure_image_fits(bytes.len())?;
        // Whatever else it is stays on this machine.
        ensure!(image::guess_format(&bytes).is_ok(), "it is not a PNG, JPEG, WebP or GIF image");
        Ok(bytes)
    }

    fn ask_terminal_for_image(&self) -> anyhow::Result<Option<Vec<u8>>> {
        if !self.may_be_asked {
            return Ok(None);
        }
        let (reader, answers) = mpsc::channel();
        // An earlier reader is cut off by this, and ends.
        *self.clipboard_reader.lock() = Some(reader);
        TerminalClipboard { write: &|bytes| self.tty.write(bytes), answers }.image()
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
