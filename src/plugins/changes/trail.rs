//! What is known of one agent's changes, from git's snapshots and from the log.
//!
//! A turn that writes lies between two snapshots. What changes between turns is the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::{Mutex, OnceCell};

use super::git::{Git, Snapshot};
use super::logged;
use crate::seams::changes::{FileChange, Kind, Report};
use crate::seams::sandbox::{Confinement, SandboxMode};
use crate::session::{Resumed, Seq};

pub struct Trail {
    pub git: Arc<Git>,
    snapshots: Mutex<Snapshots>,
    /// The last turn that was cleared to write. Its later calls do not wait for a report.
    cleared: AtomicU32,
    edits: parking_lot::Mutex<Edits>,
    /// In a resumed session, the first event that this process saw.
    resumed_at: Option<Seq>,
    earlier: OnceCell<Vec<FileChange>>,
}

#[derive(Default)]
struct Snapshots {
    /// The rights with which the private folder was made.
    made_within: Option<Confinement>,
    /// Why git was given up on.
    lost: Option<String>,
    /// The last turn that began with a snapshot.
    turn: u32,
    /// That turn has made a call that can write, and no snapshot has been taken since it ended.
    writing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Git,
    Log,
}

#[derive(Clone, Default)]
struct Edits {
    /// What the file tools did in this process.
    made: Vec<(Cover, FileChange)>,
    /// A call was allowed to write while the session was read-only.
    escalated: bool,
}

impl Trail {
    pub fn new(git: Git) -> Self {
        let session = git.agent.session();
        let resumed_at = session.latest::<Resumed>().map(|_| session.history(|it| it.next_seq()));
        let (snapshots, cleared, edits, earlier) = Default::default();
        Self { git: Arc::new(git), snapshots, cleared, edits, resumed_at, earlier }
    }

    pub async fn begin_turn(&self, turn: u32) {
        self.snapshots.lock().await.begin(turn, &self.git).await;
    }

    /// Returns once a call of that turn may write.
    pub async fn begin_writing(&self, turn: u32) -> Cover {
        if self.git.confinement().mode == SandboxMode::ReadOnly {
            return Cover::Log;
        }
        if self.cleared.load(Ordering::Relaxed) == turn {
            return Cover::Git;
        }
        let mut snapshots = self.snapshots.lock().await;
        snapshots.begin(turn, &self.git).await;
        if snapshots.turn != turn {
            return Cover::Log;
        }
        snapshots.writing = true;
        self.cleared.store(turn, Ordering::Relaxed);
        Cover::Git
    }

    pub async fn end_turn(&self, turn: u32) {
        let mut snapshots = self.snapshots.lock().await;
        if snapshots.turn == turn {
            snapshots.end(&self.git).await;
        }
    }

    /// Takes note of a call that could write, and of the change that it logged, if any.
    pub fn note(&self, cover: Cover, change: Option<FileChange>) {
        let mut edits = self.edits.lock();
        edits.escalated |= cover == Cover::Log;
        edits.made.extend(change.map(|change| (cover, change)));
    }

    pub async fn report(&self) -> Report {
        let (mut changes, mut caveats) = (Vec::new(), Vec::new());
        if let Some(end) = self.resumed_at {
            let read = || logged::before(end, self.git.agent.clone());
            caveats.push(match self.earlier.get_or_try_init(read).await {
                Ok(earlier) => {
                    changes.clone_from(earlier);
                    "From before the resume: edits by file tools only, one by one.".to_owned()
                }
                Err(error) => format!("Nothing from before the resume: {error:#}."),
            });
        }
        let Edits { made, escalated } = self.edits.lock().clone();
        match self.according_to_git(&made).await {
            Ok(seen) => {
                changes.extend(seen);
                if self.snapshots.lock().await.made_within.is_some() {
                    caveats.push("Covers commands too, except in files that git ignores.".into());
                }
                caveats.extend(escalated.then(|| {
                    "Commands that you approved in read-only mode are not covered.".to_owned()
                }));
            }
            Err(error) => {
                changes.extend(made.into_iter().map(|(_, change)| change));
                caveats.push(format!(
                    "Edits by file tools only, one by one. Commands are not covered: {error:#}."
                ));
            }
        }
        Report { files: by_file(changes), caveats }
    }

    pub async fn close(&self) {
        self.git.closing.cancel();
        let made_within = self.snapshots.lock().await.made_within.take();
        if let Some(within) = made_within
            && let Err(error) = self.git.remove(&within).await
        {
            tracing::warn!(%error, "snapshots not removed");
        }
    }

    /// The edits that git did not see, and then all that it did.
    async fn according_to_git(
        &self,
        edits: &[(Cover, FileChange)],
    ) -> anyhow::Result<Vec<FileChange>> {
        let mut snapshots = self.snapshots.lock().await;
        if snapshots.writing && snapshots.can_take(&self.git) {
            snapshots.take(Snapshot::Session, &self.git).await;
        }
        if let Some(reason) = &snapshots.lost {
            anyhow::bail!("{reason}");
        }
        let seen = match snapshots.made_within {
            Some(_) => self.git.list().await?,
            None => Vec::new(),
        };
        let mut unlisted: BTreeSet<_> = (edits.iter())
            .filter_map(|(cover, edit)| (*cover == Cover::Git).then_some(edit.path.as_str()))
            .collect();
        for file in &seen {
            unlisted.remove(file.path.as_str());
        }
        let unseen = self.git.unseen(&Vec::from_iter(unlisted)).await?;
        let missed = edits
            .iter()
            .filter(|(cover, edit)| *cover == Cover::Log || unseen.contains(&edit.path));
        Ok(missed.map(|(_, edit)| edit.clone()).chain(seen).collect())
    }
}

impl Snapshots {
    /// A snapshot writes to the temp folder, which a read-only agent may not.
    fn can_take(&self, git: &Git) -> bool {
        self.lost.is_none() && git.confinement().mode != SandboxMode::ReadOnly
    }

    async fn begin(&mut self, turn: u32, git: &Git) {
        if self.turn >= turn || !self.can_take(git) {
            return;
        }
        self.end(git).await;
        let which = if self.made_within.is_none() { Snapshot::First } else { Snapshot::Others };
        self.made_within.get_or_insert_with(|| git.confinement());
        self.take(which, git).await;
        self.turn = turn;
    }

    async fn end(&mut self, git: &Git) {
        if self.writing && self.can_take(git) {
            self.take(Snapshot::Session, git).await;
            self.writing = false;
        }
    }

    /// After one that is missed, nothing tells the session's changes from the user's.
    async fn take(&mut self, which: Snapshot, git: &Git) {
        let taken = match (git.snapshot(which).await, which) {
            // Git fails on a file that a command is still writing.
            (Err(_), Snapshot::Session) => git.snapshot(which).await,
            (taken, _) => taken,
        };
        if let Err(error) = taken {
            self.lost.get_or_insert(format!("{error:#}"));
        }
    }
}

/// Joins the changes to each file, which must come oldest first.
fn by_file(changes: Vec<FileChange>) -> Vec<FileChange> {
    let mut files = BTreeMap::<String, FileChange>::new();
    for mut change in changes {
        let before = match &change.kind {
            Kind::Renamed { from } => files.remove(from),
            _ => None,
        };
        if let Some(older) = before.or_else(|| files.remove(&change.path)) {
            change.kind = match (older.kind, change.kind) {
                (Kind::Added, Kind::Deleted) => continue,
                (Kind::Added, _) => Kind::Added,
                (_, Kind::Added) => Kind::Modified,
                (_, kind) => kind,
            };
            change.lines = [older.lines, change.lines].into_iter().sum();
            change.patches = {
                let mut patches = older.patches;
                patches.append(&mut change.patches);
                patches
            };
        }
        files.insert(change.path.clone(), change);
    }
    files.into_values().collect()
}
