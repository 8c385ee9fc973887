//! How much of each file an agent has been shown, so that a write loses nothing that it has not.

use std::ops::Range;

use super::{Excerpt, Opened, Stamp};
use crate::kernel::Service;
use crate::log::CallId;
use crate::seams::tools::{Execution, ToolError};

/// The file tools report to it and ask it. Without a provider, any write is allowed.
pub trait SeenFiles: Send + Sync {
    /// The call's result has these lines of the file.
    fn note_read(&self, call: &Execution, file: &Stamp, excerpt: &Excerpt);

    /// The call has changed the file, which is now `after`.
    fn note_change(&self, call: &Execution, before: &Opened, after: &Stamp, change: &LineChanges);

    /// The calls that have read the file as it is now.
    fn readers(&self, call: &Execution, file: &Stamp) -> Vec<CallId>;

    /// Whether the caller knows these lines of the file as it is now.
    fn knows(&self, call: &Execution, file: &Opened, lines: &[Range<u64>]) -> bool;

    /// `Err` if replacing the file whole would lose something that the caller has not been shown.
    fn check_overwrite(
        &self,
        call: &Execution,
        file: &Opened,
        change: &LineChanges,
    ) -> Result<(), ToolError>;
}

impl Service for dyn SeenFiles {
    const NAME: &str = "seenFiles";
}

/// How the lines of a file became those of its next version. Together the runs cover both, in order.
pub struct LineChanges {
    pub runs: Vec<LineRun>,
    /// The caller gave all of the new content.
    pub is_whole: bool,
}

/// Lines are counted from 1.
pub struct LineRun {
    pub before: Range<u64>,
    pub after: Range<u64>,
    pub is_changed: bool,
}

impl LineChanges {
    pub fn changed(&self) -> impl Iterator<Item = &LineRun> {
        self.runs.iter().filter(|run| run.is_changed)
    }
}
