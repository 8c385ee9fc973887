//! A command that goes on as a job.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::capture::{Capture, Limits};
use super::denial::denial_in;
use crate::seams::jobs::{Ending, Printed, Work};
use crate::seams::sandbox::Confinement;
use crate::seams::subprocess::{Activity, Process};
use crate::support::text::printable;

/// How much the user can look back on.
const RECENT_BYTES: usize = 64 << 10;

/// Both streams, in the order that they came.
struct Output {
    limits: Limits,
    unread: Mutex<Capture>,
    recent: Mutex<VecDeque<u8>>,
}

pub struct Started {
    pub process: Box<dyn Process>,
    pub title: String,
    pub within: Confinement,
    pub limits: Limits,
    /// What it printed in the foreground, which the model has been given.
    pub so_far: String,
}

impl From<Started> for Work {
    fn from(Started { process, title, within, limits, so_far }: Started) -> Self {
        let (unread, recent) =
            (Capture::new(limits).into(), Mutex::new(so_far.into_bytes().into()));
        let (output, stop) =
            (Arc::new(Output { limits, unread, recent }), CancellationToken::new());
        let mode = within.mode;
        let run = Box::pin(attend(process, within, output.clone(), stop.clone()));
        Self { kind: "bash", title, mode, output, stop, run }
    }
}

async fn attend(
    mut process: Box<dyn Process>,
    within: Confinement,
    output: Arc<Output>,
    stop: CancellationToken,
) -> Ending {
    let mut killed = false;
    let ending = loop {
        tokio::select! {
            biased;
            () = stop.cancelled(), if !killed => {
                killed = true;
                process.terminate();
            }
            activity = process.next() => match activity {
                Ok(Activity::Output(_, data)) => output.push(&data),
                Ok(Activity::Exited(_)) if killed => return Ending::Killed,
                Ok(Activity::Exited(exit)) => break Ending::Exited(exit),
                Err(error) => return Ending::Failed(error.message),
            },
        }
    };
    if ending.is_failure()
        && let Some(denial) = denial_in(&within, &output.recent())
    {
        let how = "If it is needed, start it again with a wider sandbox_permissions";
        output.push(format!("\n[sandbox: {denial}. {how}]\n").as_bytes());
    }
    ending
}

impl Output {
    fn push(&self, data: &[u8]) {
        self.unread.lock().push(data);
        let mut recent = self.recent.lock();
        recent.extend(&data[data.len().saturating_sub(RECENT_BYTES)..]);
        let excess = recent.len().saturating_sub(RECENT_BYTES);
        recent.drain(..excess);
    }
}

impl Printed for Output {
    fn take(&self) -> String {
        let unread = std::mem::replace(&mut *self.unread.lock(), Capture::new(self.limits));
        unread.finish()
    }

    fn recent(&self) -> String {
        let recent = Vec::from(self.recent.lock().clone());
        printable(&String::from_utf8_lossy(&recent)).into_owned()
    }
}
