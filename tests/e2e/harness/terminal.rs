//! One run of the executable in a pseudo-terminal, watched through a terminal emulator.
//!
//! Output is taken in only while a test waits, so the screen holds still between two waits.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::BorrowedFd;
use std::process::Command;
use std::time::Instant;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::tcgetattr;

use super::emulator::Emulator;
use super::{PATIENCE, Rig, keys};

const NOW: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const SOON: Timespec = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };

/// Killed if the test ends first. It derefs to what the terminal shows.
pub struct Tui {
    child: Box<dyn Child + Send + Sync>,
    /// `None` once the line is cut.
    line: Option<Line>,
    emulator: Emulator,
    first_termios: String,
    /// The test answers the program's queries itself, if at all.
    pub is_mute: bool,
}

struct Line {
    pty: Box<dyn MasterPty + Send>,
    ours: File,
    theirs: File,
}

impl Rig {
    pub fn tui(&self, args: &[&str], columns: u16, rows: u16) -> Tui {
        Tui::start(&self.command(args), columns, rows)
    }
}

impl Tui {
    /// `command` gets only the variables that were set on it.
    pub fn start(command: &Command, columns: u16, rows: u16) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        // The emulator reflows on a resize, and this is how the real one makes itself known.
        builder.env("ALACRITTY_WINDOW_ID", "1");
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap()));

        let pair = native_pty_system().openpty(size(columns, rows)).unwrap();
        // SAFETY: `pair` keeps the descriptor open for longer than this borrow.
        let ours = unsafe { BorrowedFd::borrow_raw(pair.master.as_raw_fd().unwrap()) };
        let ours = File::from(ours.try_clone_to_owned().unwrap());
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(pair.master.tty_name().unwrap(), flags, Mode::empty());
        let line = Line { pty: pair.master, ours, theirs: theirs.unwrap().into() };
        Self {
            first_termios: line.termios(),
            is_mute: false,
            child: pair.slave.spawn_command(builder).unwrap(),
            line: Some(line),
            emulator: Emulator::new(columns, rows),
        }
    }

    /// Types text and named keys, as in `hi<enter>` or `<ctrl+x>m`. Each is a read of its own.
    #[track_caller]
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        for bytes in keys::encode(keys) {
            self.send(bytes);
        }
        self
    }

    #[track_caller]
    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.send(format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Returns once the program has read the bytes, or has ended.
    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        (&self.line().ours).write_all(bytes.as_ref()).unwrap();
        self.wait_until("its input to be read", |tui| {
            !is_readable(&tui.line().theirs, NOW) || tui.has_ended()
        })
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.take_output(NOW);
        self.emulator.resize(columns, rows);
        self.line().pty.resize(size(columns, rows)).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        let pid = Pid::from_raw(self.child.process_id().unwrap().cast_signed()).unwrap();
        kill_process(pid, signal).unwrap();
        self
    }

    /// Closes the terminal's end, as a dropped connection does.
    pub fn hang_up(&mut self) -> &mut Self {
        self.line = None;
        self
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, holds: impl FnMut(&mut Self) -> bool) -> &mut Self {
        self.wait_within(PATIENCE, what, holds)
    }

    #[track_caller]
    pub fn wait_within(
        &mut self,
        patience: std::time::Duration,
        what: &str,
        mut holds: impl FnMut(&mut Self) -> bool,
    ) -> &mut Self {
        let start = Instant::now();
        loop {
            let ended = self.has_ended();
            self.take_output(NOW);
            if holds(self) {
                return self;
            }
            assert!(!ended, "it ended before {what}:\n{}", self.text());
            assert!(start.elapsed() < patience, "timed out waiting for {what}:\n{}", self.text());
            self.take_output(SOON);
        }
    }

    /// Waits for `text` on the screen or in the scrollback.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(&format!("{text:?}"), |tui| tui.text().contains(text))
    }

    #[track_caller]
    pub fn wait_until_gone(&mut self, text: &str) -> &mut Self {
        self.wait_until(&format!("{text:?} to go"), |tui| !tui.screen().contains(text))
    }

    /// The exit status, once there is one. `None` if a signal killed it.
    #[track_caller]
    pub fn finish(&mut self) -> Option<u32> {
        self.wait_until("it to exit", Self::has_ended).take_output(NOW);
        let status = self.child.wait().unwrap();
        status.signal().is_none().then(|| status.exit_code())
    }

    /// Whether the line discipline is as the program found it.
    pub fn has_first_termios(&self) -> bool {
        self.line().termios() == self.first_termios
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn line(&self) -> &Line {
        self.line.as_ref().expect("the line was cut")
    }

    fn take_output(&mut self, mut wait: Timespec) {
        let Some(Line { ours, .. }) = &mut self.line else {
            return std::thread::sleep(wait.try_into().unwrap());
        };
        let mut buffer = [0; 8192];
        while is_readable(ours, std::mem::replace(&mut wait, NOW)) {
            let count = ours.read(&mut buffer).unwrap();
            let answers = self.emulator.feed(&buffer[..count]);
            if !self.is_mute {
                ours.write_all(answers.as_bytes()).unwrap();
            }
        }
    }
}

impl std::ops::Deref for Tui {
    type Target = Emulator;

    fn deref(&self) -> &Emulator {
        &self.emulator
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        if !self.has_ended() {
            let _ = self.signal(Signal::KILL).child.wait();
        }
    }
}

impl Line {
    fn termios(&self) -> String {
        format!("{:?}", tcgetattr(&self.theirs).unwrap())
    }
}

fn is_readable(file: &File, wait: Timespec) -> bool {
    poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&wait)) == Ok(1)
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { cols, rows, ..PtySize::default() }
}
