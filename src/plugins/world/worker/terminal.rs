//! The one PTY of a worker that was started for a terminal.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use portable_pty::{CommandBuilder, PtyPair, PtySize, native_pty_system};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::seams::subprocess::{Spec, Terminal};

pub struct Pty(PtyPair);

impl Pty {
    pub fn open() -> anyhow::Result<Self> {
        native_pty_system().openpty(PtySize::default()).map(Self)
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.0.master.tty_name()
    }

    /// Returns the process's id, and our end of its terminal.
    pub fn spawn(
        self,
        spec: &Spec,
        cwd: &Path,
        terminal: Terminal,
    ) -> anyhow::Result<(u32, OwnedFd)> {
        let (PtyPair { master, slave }, Terminal { rows, cols, echo }) = (self.0, terminal);
        master.resize(PtySize { rows, cols, ..PtySize::default() })?;
        let raw = master.as_raw_fd().context("the terminal has no descriptor")?;
        // SAFETY: `master` owns the descriptor, and outlives this borrow.
        let ours = unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()?;
        let mut modes = tcgetattr(&ours)?;
        modes.local_modes.set(LocalModes::ECHO, echo);
        tcsetattr(&ours, OptionalActions::Now, &modes)?;

        let mut command = CommandBuilder::new(&spec.program);
        command.args(&spec.args);
        command.cwd(cwd);
        spec.env.iter().for_each(|(name, value)| command.env(name, value));
        let pid = slave.spawn_command(command)?.process_id().context("the process has no id")?;
        Ok((pid, ours))
    }
}
