//! A test is a few lines: script the model, make files, run the binary, compare.

mod emulator;
mod keys;
mod model;
mod reply;
mod rig;
mod rpc;
mod run;
mod sshd;
mod terminal;

use std::time::{Duration, Instant};

pub use model::{Model, Request};
pub use reply::{Gate, Reply};
pub use rig::{Rig, set_hangup_action};
pub use rpc::Rpc;
pub use run::{Run, Running};
pub use sshd::{Speed, Sshd};
pub use terminal::Tui;

/// Only a broken test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls for something that another process is about to do.
#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
