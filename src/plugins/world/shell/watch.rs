//! Attends a running command: stops it when its time is up or the user says so, and shows its output.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::seams::shell::End;
use crate::seams::subprocess::{Activity, Exit, Process};
use crate::seams::tools::{Execution, ToolError};

const SHOW_EVERY: Duration = Duration::from_millis(50);
/// Of a flood, only the newest this much is shown each time.
const SHOW_BYTES: usize = 4096;

pub struct Watch<'a> {
    call: &'a Execution,
    timeout: Option<Duration>,
    began: Instant,
    /// Why the process was told to end.
    stopped: Option<End>,
    unshown: Vec<u8>,
    show_at: Option<Instant>,
}

impl<'a> Watch<'a> {
    pub fn new(call: &'a Execution, timeout: Option<Duration>) -> Self {
        let began = Instant::now();
        Self { call, timeout, began, stopped: None, unshown: Vec::new(), show_at: None }
    }

    /// Cancel safe.
    pub async fn next(&mut self, process: &mut dyn Process) -> Result<Activity, ToolError> {
        loop {
            let running = self.stopped.is_none();
            let timeout = self.timeout.unwrap_or_default();
            let can_time_out = running && self.timeout.is_some();
            let why = tokio::select! {
                biased;
                () = self.call.step.cancel.cancelled(), if running => End::Cancelled,
                () = sleep_until(self.began + timeout), if can_time_out => End::TimedOut(timeout),
                () = sleep_until(self.show_at.unwrap_or(self.began)), if self.show_at.is_some() => {
                    self.flush();
                    continue;
                }
                activity = process.next() => return activity,
            };
            self.stopped = Some(why);
            process.terminate();
        }
    }

    /// A command that ends soon shows nothing this way: its card has it all.
    pub fn show(&mut self, output: &[u8]) {
        self.unshown.extend_from_slice(&output[output.len().saturating_sub(SHOW_BYTES)..]);
        self.unshown.drain(..self.unshown.len().saturating_sub(SHOW_BYTES));
        self.show_at.get_or_insert_with(|| Instant::now() + SHOW_EVERY);
    }

    pub fn has_stopped_it(&self) -> bool {
        self.stopped.is_some()
    }

    pub fn end(self, exit: Exit) -> End {
        self.stopped.unwrap_or(End::Exited(exit))
    }

    fn flush(&mut self) {
        // A character may be split between two reads.
        let split = self.unshown.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let rest = self.unshown.split_off(self.unshown.len() - split);
        if !self.unshown.is_empty() {
            let text = String::from_utf8_lossy(&self.unshown);
            self.call.progress(self.call.agent().session().masked(&text).into_owned());
        }
        (self.unshown, self.show_at) = (rest, None);
    }
}
