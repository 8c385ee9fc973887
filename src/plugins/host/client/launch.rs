//! The command lines with which a client starts hosts, and what those print.

use crate::seams::tasks::NewTask;

/// As the first argument: start the host and print its id, for a client that will then attach.
pub const FOR_CLIENT: &str = "--for-client";
/// The same, for a host that is only to show the board.
pub const FOR_BOARD: &str = "--for-board";
pub const OFFLINE: &str = "--network=off";
pub const PLAN: &str = "--plan";
pub const READ_ONLY: &str = "--sandbox=read-only";

/// What such a command line came to.
pub enum Launched {
    Host(String),
    /// `dsh attach` has several hosts to choose from, or none.
    Board,
    /// It is a command that has no screen, and it was not run.
    NoScreen,
}

impl Launched {
    const BOARD: &str = "(board)";
    const NO_SCREEN: &str = "(no screen)";

    pub fn read(printed: String) -> Self {
        match &*printed {
            Self::BOARD => Self::Board,
            Self::NO_SCREEN => Self::NoScreen,
            _ => Self::Host(printed),
        }
    }

    pub fn line(&self) -> String {
        let word = match self {
            Self::Host(id) => id,
            Self::Board => Self::BOARD,
            Self::NoScreen => Self::NO_SCREEN,
        };
        format!("{word}\n")
    }
}

/// A session has a network of its own, which a flag that was meant for another must not widen.
pub fn for_resuming(mut inherited: Vec<String>) -> Vec<String> {
    inherited.retain(|flag| flag == OFFLINE || !flag.starts_with("--network="));
    inherited
}

/// Each value is joined to its flag, so none can be taken for another flag.
pub fn arguments(task: NewTask, inherited: Vec<String>) -> Vec<String> {
    let prompt = task.prompt.filter(|prompt| !prompt.trim().is_empty());
    let mut arguments = vec![if prompt.is_some() { "--detach" } else { FOR_CLIENT }.to_owned()];
    arguments.extend(if task.resume.is_some() { for_resuming(inherited) } else { inherited });
    let values = [
        ("session-id", task.resume.map(|session| session.0)),
        ("model", task.model),
        ("effort", task.effort),
        ("mode", task.mode),
        ("network", task.network.map(|network| network.as_typed())),
    ];
    for (flag, value) in values {
        arguments.extend(value.map(|value| format!("--{flag}={value}")));
    }
    if task.read_only {
        arguments.push(READ_ONLY.to_owned());
    }
    if task.plan {
        arguments.push(PLAN.to_owned());
    }
    if task.in_worktree {
        arguments.push("--worktree".to_owned());
    }
    if let Some(prompt) = prompt {
        arguments.extend(["--".to_owned(), prompt]);
    }
    arguments
}
