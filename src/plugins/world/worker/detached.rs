//! Tells the processes that were detached on purpose from those that were merely left behind, and
//! lets the former outlive the worker.
//!
//! A process is detached if it has a session of its own, ignores SIGHUP, or was left by a command
//! that asked for it. So is all that it starts.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::process::{Pid, getpid, getsid, test_kill_process_group};

use super::children::Children;
use super::process::OutputPipe;
use crate::plugins::world::protocol::DetachedProcess;
use crate::support::processes::{self, ProcessEntry};
use crate::support::task;
use crate::support::text::shortened;

const NAME_BYTES: usize = 200;

pub struct Detached {
    children: Arc<Children>,
    state: Mutex<DetachedState>,
}

#[derive(Default)]
struct DetachedState {
    /// The shell on the worker's terminal, which leads the session of that terminal.
    terminal_shell: Option<Pid>,
    /// The process groups of commands that asked to detach what they left.
    asked: HashSet<Pid>,
    /// The ids and groups of the detached processes that a command's result has told of.
    reported: HashSet<Pid>,
    /// The pipes that are still open although their command has ended.
    pipes: Vec<Weak<OutputPipe>>,
}

impl Detached {
    pub fn new(children: Arc<Children>) -> Self {
        Self { children, state: Mutex::default() }
    }

    pub fn set_terminal_shell(&self, shell: Pid) {
        self.state.lock().terminal_shell = Some(shell);
    }

    /// Reads a pipe for as long as anything writes to it.
    pub fn discard_output(&self, pipe: OutputPipe) {
        let pipe = Arc::new(pipe);
        let mut state = self.state.lock();
        state.pipes.retain(|pipe| pipe.strong_count() > 0);
        state.pipes.push(Arc::downgrade(&pipe));
        task::spawn(async move { pipe.read_to_end().await });
    }

    /// Says that all that is left in the process group of a command was meant to be detached.
    pub fn add_group(&self, group: Pid) {
        self.state.lock().asked.insert(group);
    }

    /// Whether a process has been detached since this was last asked.
    pub fn has_new(&self) -> bool {
        // The id of a group that has gone may be given to another.
        self.state.lock().asked.retain(|group| test_kill_process_group(*group).is_ok());
        if !self.children.reap() {
            return false;
        }
        let below = processes::below(getpid());
        let mut roots = self.roots(&below);
        let mut state = self.state.lock();
        roots.retain(|entry| {
            let was_asked_for = entry.group.is_some_and(|group| state.asked.contains(&group));
            was_asked_for || !is_passing(&processes::command_line(entry.pid))
        });
        let reported = &mut state.reported;
        let ids = |entry: &ProcessEntry| [Some(entry.pid), entry.group].into_iter().flatten();
        let has_new = roots.iter().any(|entry| !ids(entry).any(|id| reported.contains(&id)));
        *reported = roots.into_iter().flat_map(ids).collect();
        has_new
    }

    /// Ends every process but the detached ones, and names those.
    pub async fn end_others(&self) -> Vec<DetachedProcess> {
        if !self.children.reap() {
            return Vec::new();
        }
        self.children.end_all_but(|below| self.members(below)).await;
        let survivor = |entry: &ProcessEntry| DetachedProcess {
            pid: entry.pid.as_raw_nonzero().get(),
            command: shortened(&processes::command_line(entry.pid), NAME_BYTES),
        };
        self.roots(&processes::below(getpid())).into_iter().map(survivor).collect()
    }

    /// Gives each open pipe another reader, or its writers would die of SIGPIPE once the worker has
    /// gone. The worker must not read them afterwards.
    pub fn hand_over_pipes(&self) {
        for pipe in self.state.lock().pipes.iter().filter_map(Weak::upgrade) {
            // There is nobody left to tell, and a process that writes nothing is unharmed.
            let _ = pipe.hand_over();
        }
    }

    /// The detached processes whose parents are not.
    fn roots<'a>(&self, below: &'a [ProcessEntry]) -> Vec<&'a ProcessEntry> {
        let members = self.members(below);
        let is_root = |entry: &&ProcessEntry| {
            members.contains(&entry.pid) && !entry.parent.is_some_and(|it| members.contains(&it))
        };
        below.iter().filter(is_root).collect()
    }

    fn members(&self, below: &[ProcessEntry]) -> HashSet<Pid> {
        let state = self.state.lock();
        let usual_session = state.terminal_shell.or(getsid(None).ok());
        let mut members = HashSet::new();
        // What a running command or job has started is its own, and ends with it.
        let mut at_work = HashSet::new();
        for entry in below {
            let has_parent_in =
                |set: &HashSet<Pid>| entry.parent.is_some_and(|it| set.contains(&it));
            if entry.is_zombie || Some(entry.pid) == state.terminal_shell {
                continue;
            }
            if self.children.is_awaited(entry.pid) || has_parent_in(&at_work) {
                at_work.insert(entry.pid);
                continue;
            }
            if entry.group.is_some_and(|group| self.children.is_ending(group)) {
                continue;
            }
            let was_asked_for = entry.group.is_some_and(|group| state.asked.contains(&group));
            let has_own_session = entry.session != usual_session;
            if was_asked_for || has_own_session || entry.ignores_hangup || has_parent_in(&members) {
                members.insert(entry.pid);
            }
        }
        members
    }
}

/// After a commit or a fetch, git detaches its own housekeeping, which nobody asked for and which
/// mostly ends at once. A process with no command line has ended already.
fn is_passing(command_line: &str) -> bool {
    let mut words = command_line.split_whitespace();
    let Some(program) = words.next() else { return true };
    let is_git = program.rsplit('/').next() == Some("git");
    is_git && matches!(words.next(), Some("maintenance" | "gc")) && words.any(|it| it == "--auto")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gits_housekeeping_is_no_news_and_its_daemon_is() {
        assert!(is_passing("/usr/lib/git-core/git maintenance run --auto --quiet --detach"));
        assert!(is_passing("git gc --auto --quiet"));
        assert!(!is_passing("git daemon --detach"));
    }
}
