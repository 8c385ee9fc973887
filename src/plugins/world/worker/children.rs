//! Reaps the worker's children, adopted orphans included, and ends them when asked.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, kill_process_group,
    test_kill_process_group, wait,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use crate::support::processes::{self, ProcessEntry};
use crate::support::task;

/// What is left when `dsh` exits gets this long after each signal.
const PARTING_GRACE: Duration = Duration::from_millis(200);

pub struct Children {
    /// The signals that ask a process to end, before KILL makes it.
    polite: &'static [Signal],
    awaited: Mutex<HashMap<Pid, oneshot::Sender<WaitStatus>>>,
    /// The process groups that have been told to end, and have not yet.
    ending: Mutex<HashSet<Pid>>,
    reaped: Notify,
}

impl Children {
    pub fn new(polite: &'static [Signal]) -> Arc<Self> {
        Arc::new(Self {
            polite,
            awaited: Mutex::default(),
            ending: Mutex::default(),
            reaped: Notify::new(),
        })
    }

    pub fn keep_reaping(self: &Arc<Self>) -> io::Result<()> {
        let mut ended = signal(SignalKind::child())?;
        let reaper = self.clone();
        task::spawn(async move {
            while ended.recv().await.is_some() {
                reaper.reap();
                reaper.reaped.notify_waiters();
            }
        });
        Ok(())
    }

    /// Call this with no `await` since the spawn, so that the child cannot have been reaped.
    pub fn status_of(&self, pid: Pid) -> oneshot::Receiver<WaitStatus> {
        let (sender, receiver) = oneshot::channel();
        self.awaited.lock().insert(pid, sender);
        receiver
    }

    /// Ends `leader`'s group, and the groups that programs such as `timeout` made below it.
    pub async fn terminate(&self, leader: Pid, grace: Duration) {
        let below = processes::below(leader).into_iter().filter_map(|entry| entry.group);
        let groups: HashSet<_> = below.chain([leader]).collect();
        let send = |signal| {
            for group in &groups {
                // It may have gone already.
                let _ = kill_process_group(*group, signal);
            }
        };
        self.ending.lock().extend(&groups);
        self.polite.iter().copied().for_each(send);
        send(Signal::CONT);
        let gone = || groups.iter().all(|group| test_kill_process_group(*group).is_err());
        if !self.until(grace, gone).await {
            send(Signal::KILL);
            self.until(PARTING_GRACE, gone).await;
        }
        self.ending.lock().retain(|group| !groups.contains(group));
    }

    /// Whether `pid` is a process that was started for a call and still runs.
    pub fn is_awaited(&self, pid: Pid) -> bool {
        self.awaited.lock().contains_key(&pid)
    }

    pub fn is_ending(&self, group: Pid) -> bool {
        self.ending.lock().contains(&group)
    }

    /// Like [`Self::end_all`], but for those that `spared` lists, which is asked before each round.
    pub async fn end_all_but(&self, spared: impl Fn(&[ProcessEntry]) -> HashSet<Pid>) {
        // The death of its parent must not make a process look as if it had been detached.
        let mut condemned = HashSet::new();
        for signals in self.rounds() {
            let below = processes::below(getpid());
            let spared = spared(&below);
            condemned.extend(below.iter().map(|it| it.pid).filter(|pid| !spared.contains(pid)));
            let is_left = |entry: &ProcessEntry| condemned.contains(&entry.pid) && !entry.is_zombie;
            if !below.iter().any(is_left) {
                return;
            }
            for entry in below.iter().filter(|entry| is_left(entry)) {
                for &signal in signals {
                    let _ = kill_process(entry.pid, signal);
                }
            }
            self.until(PARTING_GRACE, || !processes::below(getpid()).iter().any(is_left)).await;
        }
    }

    pub async fn end_all(&self) {
        for signals in self.rounds() {
            if !self.reap() {
                return;
            }
            let below = processes::below(getpid());
            for &signal in signals {
                for group in self.awaited.lock().keys() {
                    let _ = kill_process_group(*group, signal);
                }
                for entry in &below {
                    let _ = kill_process(entry.pid, signal);
                }
            }
            self.until(PARTING_GRACE, || !self.reap()).await;
        }
    }

    /// KILL is repeated for what forked while the table was being read.
    fn rounds(&self) -> [&'static [Signal]; 4] {
        [self.polite, &[Signal::KILL], &[Signal::KILL], &[Signal::KILL]]
    }

    /// Whether `done` came true in time. It is asked again whenever a child ends.
    async fn until(&self, limit: Duration, done: impl Fn() -> bool) -> bool {
        let waiting = async {
            while !done() {
                self.reaped.notified().await;
            }
        };
        timeout(limit, waiting).await.is_ok()
    }

    /// Whether any child is left.
    pub fn reap(&self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    if let Some(awaited) = self.awaited.lock().remove(&pid) {
                        let _ = awaited.send(status);
                    }
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }
}
