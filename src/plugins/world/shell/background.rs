//! A command that goes on as a job.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Started;
use super::denial::denial_in;
use crate::seams::jobs::{JobEnding, Printed, Work};
use crate::seams::shell::{DETACHED_ENDS, not_whole};
use crate::seams::subprocess::Activity;
use crate::seams::tools::ToolError;
use crate::support::capture::Capture;
use crate::support::text::printable;

/// How much the user can look back on.
const RECENT_BYTES: usize = 64 << 10;

/// Both streams, in the order that they came.
struct Output {
    unread: Mutex<Capture>,
    recent: Mutex<VecDeque<u8>>,
}

impl Started {
    /// The model has yet to get `unread`, and has been given `so_far`.
    pub(super) fn into_work(self, unread: Capture, so_far: &str) -> Work {
        let recent = Mutex::new(so_far.bytes().collect());
        let output = Arc::new(Output { unread: Mutex::new(unread), recent });
        let stop = CancellationToken::new();
        let title = self.script.clone();
        let mode = self.within.mode;
        let run = Box::pin(attend(self, output.clone(), stop.clone()));
        Work { kind: "bash", title, mode, output, stop, run }
    }
}

async fn attend(mut started: Started, output: Arc<Output>, stop: CancellationToken) -> JobEnding {
    let mut killed = false;
    let ending = loop {
        tokio::select! {
            biased;
            () = stop.cancelled(), if !killed => {
                killed = true;
                started.process.terminate();
            }
            activity = started.process.next() => match activity {
                Ok(Activity::Output(_, data)) => output.push(&data),
                Ok(Activity::Exited(_)) if killed => break JobEnding::Killed,
                Ok(Activity::Exited(exit)) => break JobEnding::Exited(exit),
                Err(error) => break JobEnding::Failed(error.message),
            },
        }
    };
    output.unread.lock().close();
    if started.has_detached_in_vain() {
        output.push(format!("\n{DETACHED_ENDS}\n").as_bytes());
    }
    if ending.is_failure()
        && let Some(denial) = denial_in(&started.within, &output.recent())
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
        let unread = self.unread.lock().take();
        unread.finish()
    }

    fn take_whole(&self) -> Result<String, ToolError> {
        let unread = self.unread.lock().take();
        unread.into_whole().map_err(|why| not_whole("the job's new output", &why))
    }

    fn recent(&self) -> String {
        let recent = Vec::from(self.recent.lock().clone());
        printable(&String::from_utf8_lossy(&recent)).into_owned()
    }
}
