//! A live task as the board shows it. Its host is another process, so every text is cleaned here.

use std::cmp::Reverse;
use std::path::Path;

use crate::log::{Millis, SessionId};
use crate::seams::launch::Launch;
use crate::seams::tasks::{Board, ChangeCount, HostStatus, Task, TaskId, TaskState};
use crate::support::text::{one_line, shortened, visible};

const MOST_BYTES: usize = 500;

/// In the order of the board.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Waiting,
    Failed,
    Working,
    Done,
    Idle,
    /// Its host is stopped or dead.
    Silent,
}

impl Group {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Waiting => "Needs you",
            Self::Failed => "Failed",
            Self::Working => "Working",
            Self::Done => "Done",
            Self::Idle => "Idle",
            Self::Silent => "Not answering",
        }
    }

    pub fn has_turn(self) -> bool {
        matches!(self, Self::Waiting | Self::Working)
    }

    fn of(status: &HostStatus) -> Self {
        match status.state {
            Some(TaskState::Waiting) => Self::Waiting,
            Some(TaskState::Failed) => Self::Failed,
            Some(TaskState::Working) => Self::Working,
            Some(TaskState::Done) => Self::Done,
            None if !status.busy.is_empty() => Self::Working,
            Some(TaskState::Idle) | None => Self::Idle,
        }
    }
}

#[derive(Clone)]
pub struct LiveTask {
    pub id: TaskId,
    pub group: Group,
    /// It is the task whose host shows the board.
    pub is_own: bool,
    /// Its log is in this host's store.
    pub is_local: bool,
    pub session: Option<SessionId>,
    pub title: String,
    /// The name of its folder, and then the whole path.
    pub folder: String,
    pub path: String,
    pub branch: String,
    pub machine: String,
    pub action: String,
    /// Its host's version, if that is not ours.
    pub other_version: Option<String>,
    pub is_attached_elsewhere: bool,
    pub is_in_worktree: bool,
    pub changes: Option<ChangeCount>,
    pub cost: Option<f64>,
    pub since: Option<Millis>,
    /// The title of what it asks, and the start of the text.
    pub question: Option<(String, String)>,
}

/// In the order of the board. The task that shows the board is left out while it is empty.
pub fn tasks_on(board: &Board, launch: &Launch) -> Vec<LiveTask> {
    let mut tasks: Vec<_> = board.tasks.iter().map(|it| LiveTask::of(it, board, launch)).collect();
    tasks.retain(|task| !task.is_own || task.session.is_some());
    tasks.sort_by_cached_key(|task| {
        // Of those that have a turn, the oldest comes first, so that a new one moves no row.
        let oldest_first = task.since.filter(|_| task.group.has_turn());
        (task.group, oldest_first, Reverse(task.since), task.id.host.clone())
    });
    tasks
}

pub fn clean(text: &str) -> String {
    one_line(&shortened(text, MOST_BYTES))
}

pub fn name_of(folder: &Path) -> String {
    clean(&folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy())
}

impl LiveTask {
    fn of(task: &Task, board: &Board, launch: &Launch) -> Self {
        let own_machine = board.own.as_ref().and_then(|own| own.machine.as_ref());
        let silent = Self {
            id: task.id.clone(),
            group: Group::Silent,
            is_own: board.own.as_ref() == Some(&task.id),
            is_local: task.id.machine.as_ref() == own_machine,
            session: None,
            title: format!("host {}", clean(&task.id.host)),
            folder: String::new(),
            path: String::new(),
            branch: String::new(),
            machine: task.id.machine.as_deref().map(clean).unwrap_or_default(),
            action: String::new(),
            other_version: None,
            is_attached_elsewhere: false,
            is_in_worktree: false,
            changes: None,
            cost: None,
            since: None,
            question: None,
        };
        match &task.status {
            Ok(status) => silent.with_status(status, launch),
            Err(why) => Self { action: clean(why), ..silent },
        }
    }

    fn with_status(self, status: &HostStatus, launch: &Launch) -> Self {
        let group = Group::of(status);
        let progress = &status.progress;
        let original = status.repository.as_ref().filter(|top| !status.cwd.starts_with(top));
        let title = match (&status.title, &status.session) {
            (Some(title), _) => clean(title),
            (None, Some(session)) => format!("session {}", clean(&session.short())),
            (None, None) => "(nothing said yet)".to_owned(),
        };
        let path = if self.is_local {
            launch.abbreviate(&status.cwd)
        } else {
            status.cwd.display().to_string()
        };
        let question = progress.question.as_ref().map(|question| {
            // A control character must not be able to hide part of a command.
            let text = visible(&shortened(&question.text, MOST_BYTES)).replace("\n\n", "\n");
            (clean(&question.title), text)
        });
        let action = match &progress.action {
            _ if group == Group::Waiting && question.is_none() => {
                "waits for your answer".to_owned()
            }
            Some(action) => clean(action),
            None => clean(&status.busy.join(", ")),
        };
        let is_our_version = status.version == env!("CARGO_PKG_VERSION");
        Self {
            group,
            session: status.session.clone(),
            title,
            folder: name_of(original.unwrap_or(&status.cwd)),
            path: clean(&path),
            branch: status.branch.as_deref().map(clean).unwrap_or_default(),
            action,
            other_version: (!is_our_version).then(|| clean(&status.version)),
            is_attached_elsewhere: status.attached && !self.is_own,
            is_in_worktree: progress.worktree.is_some(),
            changes: progress.changes.filter(|changes| changes.files > 0),
            cost: progress.cost,
            since: status.since,
            question,
            ..self
        }
    }

    /// Its session, if this host's store has it.
    pub fn local_session(&self) -> Option<&SessionId> {
        self.session.as_ref().filter(|_| self.is_local)
    }
}
