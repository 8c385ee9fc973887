//! Visits a folder on every core, within the sandbox's rules and a time limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use super::super::{explain, may_read};
use crate::plugins::world::protocol::{FaultCode, WorkerFault, expand};
use crate::plugins::world::sandbox::{SandboxPlan, real};
use crate::seams::fs::Search;
use crate::seams::subprocess::locate;

const TIME_LIMIT: Duration = Duration::from_secs(30);

pub struct SearchWalk<'a> {
    pub root: PathBuf,
    plan: &'a SandboxPlan,
    deadline: Instant,
    stop: &'a CancellationToken,
    skipped: AtomicUsize,
}

impl<'a> SearchWalk<'a> {
    pub fn new(
        cwd: &Path,
        search: &Search,
        plan: &'a SandboxPlan,
        stop: &'a CancellationToken,
    ) -> Result<Self, WorkerFault> {
        let root: PathBuf =
            expand(&locate(cwd, search.path.as_deref().unwrap_or_default())).components().collect();
        root.metadata().map_err(|error| {
            may_read(plan, &root).err().unwrap_or_else(|| explain(&root, &error))
        })?;
        Ok(Self { root, plan, deadline: Instant::now() + TIME_LIMIT, stop, skipped: 0.into() })
    }

    fn is_over(&self) -> bool {
        self.stop.is_cancelled() || Instant::now() > self.deadline
    }

    /// Counts a file that could not be read.
    pub fn skip(&self) {
        self.skipped.fetch_add(1, Ordering::Relaxed);
    }

    pub fn skipped(self) -> usize {
        self.skipped.into_inner()
    }

    /// Each thread makes a visitor of its own. Entries come in no order, and no hidden file comes.
    pub fn run<V: FnMut(DirEntry) -> WalkState + Send>(
        &self,
        below_root: &WalkBuilder,
        visitor: impl Fn() -> V,
    ) -> Result<(), WorkerFault> {
        // The walk follows no link below its root.
        let real_root = real(&self.root);
        let hides_any = self.plan.access(&real_root).is_hidden()
            || self.plan.rules.iter().any(|(at, it)| it.is_hidden() && at.starts_with(&real_root));
        let is_hidden = &|path: &Path| {
            let below = || path.strip_prefix(&self.root).unwrap_or(path);
            hides_any && self.plan.access(&real_root.join(below())).is_hidden()
        };
        below_root.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                match entry {
                    // Files are many, so the clock is read only for folders.
                    Ok(entry) if is_folder(&entry) && self.is_over() => return WalkState::Quit,
                    Ok(entry) if is_folder(&entry) || !is_hidden(entry.path()) => {
                        return visit(entry);
                    }
                    Err(error) if !error.is_io() => {}
                    _ => self.skip(),
                }
                WalkState::Continue
            })
        });
        if self.is_over() {
            let seconds = TIME_LIMIT.as_secs();
            let message = format!("the search took over {seconds} s; give a narrower `path`");
            return Err(FaultCode::SearchTimeout.fault(message));
        }
        Ok(())
    }
}

pub fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// Ends the search of one huge file when the walk is over.
pub struct Watched<'a>(pub File, pub &'a SearchWalk<'a>);

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_over() { Ok(0) } else { self.0.read(buffer) }
    }
}
