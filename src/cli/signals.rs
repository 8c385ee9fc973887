//! The signals that ask the process to end.

use std::io;
use std::mem::MaybeUninit;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Vec<(SignalKind, Signal)>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let hangup = (!hangup_is_ignored()).then_some(SignalKind::hangup());
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
        kinds.map(|kind| Ok((kind, signal(kind)?))).collect::<io::Result<_>>().map(Self)
    }

    /// Waits for one, and gives the exit status that tells of it.
    pub async fn next(&mut self) -> u8 {
        std::future::poll_fn(|cx| {
            let arrived = (self.0.iter_mut())
                .find_map(|(kind, signal)| signal.poll_recv(cx).is_ready().then_some(*kind));
            arrived.map_or(Poll::Pending, |kind| Poll::Ready(128 + kind.as_raw_value() as u8))
        })
        .await
    }
}

/// As under `nohup`, whose whole purpose a handler would defeat.
fn hangup_is_ignored() -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills in `action`, for which all zeroes are valid too.
    unsafe {
        libc::sigaction(libc::SIGHUP, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
