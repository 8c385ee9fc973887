//! A tty and the record of what has been done to it.

use std::fs::File;
use std::io::{self, PipeReader, Write};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

use super::inquiry::Inquiry;
use super::modes;
use crate::seams::terminal::{Modes, Size};

/// How long an exit or a panic waits for a write that a stalled link holds up.
const PATIENCE: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[J";

pub struct Tty {
    input: File,
    output: File,
    original: Termios,
    /// Locked for every write, so that a frame and a change of modes never interleave.
    state: Mutex<TtyState>,
    /// Locked while another program is meant to get the keys.
    keyboard: Mutex<()>,
    /// The terminal is not given up while it owes an answer, which another program would get.
    pub inquiry: Inquiry,
}

pub struct CloseOnDrop(pub Arc<Tty>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

#[derive(Default)]
struct TtyState {
    phase: TtyPhase,
    modes: Modes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum TtyPhase {
    #[default]
    Released,
    Held,
    Closed,
}

impl Tty {
    pub fn new(input: BorrowedFd, output: BorrowedFd) -> io::Result<Self> {
        Ok(Self {
            input: input.try_clone_to_owned()?.into(),
            output: output.try_clone_to_owned()?.into(),
            original: tcgetattr(input)?,
            state: Mutex::default(),
            keyboard: Mutex::default(),
            inquiry: Inquiry::default(),
        })
    }

    pub fn size(&self) -> Size {
        match tcgetwinsize(&self.output) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Size { columns: size.ws_col, rows: size.ws_row }
            }
            // Serial lines and some containers report no size.
            _ => Size { columns: 80, rows: 24 },
        }
    }

    /// Waits for input. Returns 0 at its end, or once the other end of `stopped` is dropped.
    pub fn read(&self, buffer: &mut [u8], stopped: &PipeReader) -> io::Result<usize> {
        let mut sources =
            [PollFd::new(&self.input, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        loop {
            retry_on_intr(|| poll(&mut sources, None))?;
            let _keyboard = self.keyboard.lock();
            // What woke us may since have gone to the editor, and a read would then block.
            if retry_on_intr(|| poll(&mut sources, Some(&Timespec::default())))? == 0 {
                continue;
            }
            if !sources[1].revents().is_empty() {
                return Ok(0);
            }
            return Ok(retry_on_intr(|| rustix::io::read(&self.input, &mut *buffer))?);
        }
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock();
        self.hold(&mut state)?;
        self.send(bytes)
    }

    pub fn set_modes(&self, modes: Modes) -> io::Result<()> {
        let mut state = self.state.lock();
        self.hold(&mut state)?;
        let before = std::mem::replace(&mut state.modes, modes);
        self.send(modes::change(before, modes).as_bytes())?;
        self.erase_what_mosh_keeps(before, modes)
    }

    /// Enters raw mode and turns the modes on.
    pub fn acquire(&self) -> io::Result<()> {
        self.hold(&mut self.state.lock())
    }

    /// Gives the terminal, as it was found, to `borrower`, and takes it back afterwards.
    pub fn lend<T>(&self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        self.inquiry.wait();
        let _keyboard = self.keyboard.lock();
        self.release(&mut self.state.lock());
        let result = borrower();
        self.acquire()?;
        Ok(result)
    }

    /// Takes the terminal back if a shell reset it while a signal from outside had us stopped.
    /// Returns whether it did.
    pub fn reclaim(&self) -> bool {
        let mut state = self.state.lock();
        let was_reset = state.phase == TtyPhase::Held
            && tcgetattr(&self.input).is_ok_and(|now| now.local_modes.contains(LocalModes::ICANON));
        if was_reset {
            self.release(&mut state);
        }
        was_reset && self.hold(&mut state).is_ok()
    }

    /// Restores the terminal and runs `print` undisturbed. The next write takes the terminal back.
    pub fn interrupt(&self, print: impl FnOnce()) {
        let mut state = self.state.try_lock_for(PATIENCE);
        match &mut state {
            Some(state) if state.phase == TtyPhase::Held => {
                self.release(state);
                let _ = self.send(b"\r\n");
            }
            Some(_) => {}
            None => self.leave_raw_mode(),
        }
        print();
    }

    /// Restores the terminal for good.
    pub fn close(&self) {
        self.inquiry.wait();
        match self.state.try_lock_for(PATIENCE) {
            Some(mut state) => {
                self.release(&mut state);
                state.phase = TtyPhase::Closed;
            }
            None => self.leave_raw_mode(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().phase == TtyPhase::Closed
    }

    fn hold(&self, state: &mut TtyState) -> io::Result<()> {
        match state.phase {
            TtyPhase::Held => Ok(()),
            TtyPhase::Closed => Err(io::ErrorKind::NotConnected.into()),
            TtyPhase::Released => {
                let mut raw = self.original.clone();
                raw.make_raw();
                // `Flush` would throw away what the user has typed ahead.
                retry_on_intr(|| tcsetattr(&self.input, OptionalActions::Now, &raw))?;
                state.phase = TtyPhase::Held;
                self.send(modes::enter(state.modes).as_bytes())
            }
        }
    }

    /// Ignores errors: a terminal that has gone needs no restoring.
    fn release(&self, state: &mut TtyState) {
        if state.phase == TtyPhase::Held {
            state.phase = TtyPhase::Released;
            let _ = self.send(modes::leave(state.modes).as_bytes());
            let _ = self.erase_what_mosh_keeps(state.modes, Modes::default());
            self.leave_raw_mode();
        }
    }

    /// Mosh has one screen only, so the last frame of the alternate one would stay on it.
    fn erase_what_mosh_keeps(&self, before: Modes, after: Modes) -> io::Result<()> {
        let has_left = before.alternate_screen && !after.alternate_screen;
        if has_left && self.inquiry.answers().is_mosh { self.send(CLEAR_SCREEN) } else { Ok(()) }
    }

    fn leave_raw_mode(&self) {
        let _ = retry_on_intr(|| tcsetattr(&self.input, OptionalActions::Now, &self.original));
    }

    fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.output).write(bytes) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // Another program has left the shared tty non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    retry_on_intr(|| poll(&mut [PollFd::new(&self.output, PollFlags::OUT)], None))?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
