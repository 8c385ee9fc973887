//! The provider on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::Processor;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{LocalModes, tcgetattr};

use super::*;
use crate::seams::terminal::Modes;

struct Rig {
    user: File,
    device: File,
    tty: Arc<Tty>,
    emulator: Term<VoidListener>,
}

impl Rig {
    fn new() -> Self {
        let user = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&user, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&user).unwrap();
        pty::unlockpt(&user).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device =
            rustix::fs::open(pty::ptsname(&user, []).unwrap(), flags, Mode::empty()).unwrap();
        let tty = Arc::new(Tty::new(device.as_fd(), device.as_fd()).unwrap());
        let config = Config { kitty_keyboard: true, ..Config::default() };
        let emulator = Term::new(config, &TermSize::new(80, 24), VoidListener);
        Self { user: user.into(), device: device.into(), tty, emulator }
    }

    fn open(&self) -> Port {
        connect(&self.tty, Facts::default()).unwrap().0
    }

    fn is_raw(&self) -> bool {
        !tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ICANON)
    }

    /// The emulator's modes after everything written so far.
    fn modes(&mut self) -> TermMode {
        self.device.write_all(b"\0").unwrap();
        let mut output = Vec::new();
        while output.last() != Some(&0) {
            let mut buffer = [0; 1024];
            let count = self.user.read(&mut buffer).unwrap();
            output.extend(&buffer[..count]);
        }
        <Processor>::new().advance(&mut self.emulator, &output);
        *self.emulator.mode()
    }

    async fn open_with_every_mode(&mut self) -> Port {
        let mut port = self.open();
        port.set_modes(Modes { alternate_screen: true, mouse: true });
        port.write(b"\x1b[?25l\x1b[?7l".to_vec());
        assert_eq!(port.next().await, TerminalEvent::Drained);
        self.assert_held();
        port
    }

    fn assert_held(&mut self) {
        let keys = TermMode::BRACKETED_PASTE | TermMode::DISAMBIGUATE_ESC_CODES;
        assert!(self.modes().contains(keys | TermMode::ALT_SCREEN | TermMode::SGR_MOUSE));
        assert!(self.is_raw());
    }

    fn assert_restored(&mut self) {
        assert_eq!(self.modes(), TermMode::default());
        assert!(!self.is_raw());
    }
}

#[tokio::test]
async fn closing_undoes_every_mode() {
    let mut rig = Rig::new();
    rig.open_with_every_mode().await.close().await;
    rig.assert_restored();
}

#[tokio::test]
async fn dropping_undoes_every_mode() {
    let mut rig = Rig::new();
    drop(rig.open_with_every_mode().await);
    rig.assert_restored();
}

#[tokio::test]
async fn a_borrower_gets_a_restored_terminal_and_the_keys() {
    let mut rig = Rig::new();
    let mut port = rig.open_with_every_mode().await;
    let tty = rig.tty.clone();
    let borrower = || {
        rig.assert_restored();
        rig.user.write_all(b":wq\n").unwrap();
        rig.device.read_exact(&mut [0; 4]).unwrap();
    };
    tty.lend(borrower).unwrap();
    rig.assert_held();
    rig.user.write_all(b"x").unwrap();
    assert_eq!(port.next().await, TerminalEvent::Input(b"x".to_vec()));
}

#[tokio::test]
async fn the_terminal_is_neither_lent_nor_closed_before_its_answers_have_been_read() {
    let lend: fn(&Tty) = |tty| tty.lend(|| ()).unwrap();
    for give_up in [lend, Tty::close] {
        let mut rig = Rig::new();
        let _port = rig.open();
        rig.tty.inquiry.begin(Instant::now() + Duration::from_secs(600));
        let tty = rig.tty.clone();
        let giving_up = thread::spawn(move || {
            give_up(&tty);
            tty.inquiry.answers().has_light_background
        });
        rig.modes();
        assert!(rig.is_raw());
        rig.user.write_all(b"\x1b]11;rgb:ff/ff/ff\x07\x1b[?6c").unwrap();
        assert_eq!(giving_up.join().unwrap(), Some(true));
    }
}

#[tokio::test]
async fn a_panic_prints_on_a_restored_terminal_and_painting_takes_it_back() {
    let mut rig = Rig::new();
    let mut port = rig.open_with_every_mode().await;
    rig.tty.clone().interrupt(|| rig.assert_restored());
    port.write(b"frame".to_vec());
    assert_eq!(port.next().await, TerminalEvent::Drained);
    rig.assert_held();
}

#[tokio::test]
async fn keys_typed_ahead_arrive() {
    let mut rig = Rig::new();
    rig.user.write_all(b"early").unwrap();
    rig.user.read_exact(&mut [0; 5]).unwrap();
    assert_eq!(rig.open().next().await, TerminalEvent::Input(b"early".to_vec()));
}

#[tokio::test]
async fn a_hang_up_closes_the_port() {
    let rig = Rig::new();
    let mut port = rig.open();
    drop(rig.user);
    assert_eq!(port.next().await, TerminalEvent::Closed);
    port.close().await;
}
