//! The one PTY of a worker that was started for a terminal.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use portable_pty::{CommandBuilder, PtyPair, PtySize, native_pty_system};
use rustix::process::{self, kill_process_group};
use rustix::termios::{
    LocalModes, OptionalActions, Winsize, tcgetattr, tcgetpgrp, tcsetattr, tcsetwinsize,
};

use super::unattended::environment_of;
use crate::seams::subprocess::{Signal, Spec, Terminal};

pub struct Pty(PtyPair);

impl Pty {
    pub fn open() -> anyhow::Result<Self> {
        native_pty_system().openpty(PtySize::default()).map(Self)
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.0.master.tty_name()
    }

    pub fn controls(&self) -> anyhow::Result<Controls> {
        self.our_end().map(Controls)
    }

    fn our_end(&self) -> anyhow::Result<OwnedFd> {
        let raw = self.0.master.as_raw_fd().context("the terminal has no descriptor")?;
        // SAFETY: `self` owns the descriptor, and outlives this borrow.
        Ok(unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()?)
    }

    /// Returns the process's id, and our end of its terminal.
    pub fn spawn(
        self,
        spec: &Spec,
        cwd: &Path,
        terminal: Terminal,
    ) -> anyhow::Result<(u32, OwnedFd)> {
        let ours = self.our_end()?;
        let (PtyPair { master, slave }, Terminal { rows, cols, echo, .. }) = (self.0, terminal);
        master.resize(PtySize { rows, cols, ..PtySize::default() })?;
        let mut modes = tcgetattr(&ours)?;
        modes.local_modes.set(LocalModes::ECHO, echo);
        // So that Backspace takes back a whole character.
        modes.input_modes.insert(rustix::termios::InputModes::IUTF8);
        tcsetattr(&ours, OptionalActions::Now, &modes)?;

        let mut command = CommandBuilder::new(&spec.program);
        command.args(&spec.args);
        command.cwd(cwd);
        for (name, value) in environment_of(spec) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            }
        }
        let pid = slave.spawn_command(command)?.process_id().context("the process has no id")?;
        Ok((pid, ours))
    }
}

/// Acts on the terminal at once, however much input lies unread.
pub struct Controls(OwnedFd);

impl Controls {
    pub fn resize(&self, rows: u16, cols: u16) -> io::Result<()> {
        Ok(tcsetwinsize(
            &self.0,
            Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 },
        )?)
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let signal = match signal {
            Signal::Interrupt => process::Signal::INT,
            Signal::Terminate => process::Signal::TERM,
            Signal::Kill => process::Signal::KILL,
            Signal::Suspend => process::Signal::TSTP,
            Signal::HangUp => process::Signal::HUP,
            Signal::Quit => process::Signal::QUIT,
        };
        Ok(kill_process_group(tcgetpgrp(&self.0)?, signal)?)
    }
}
