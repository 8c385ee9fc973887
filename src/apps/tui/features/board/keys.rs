//! What can be done from the board, and the keys for it.

use crate::apps::tui::input::Key;
use crate::apps::tui::state::command::{Command, CommandAction, Keymap};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Open,
    Answer,
    New,
    NewInWorktree,
    Diff,
    Finish,
    Rename,
    Stop,
    Delete,
}

pub struct BoardCommand {
    pub action: Action,
    pub id: &'static str,
    /// For the hints.
    pub word: &'static str,
    about: &'static str,
    key: &'static str,
}

const fn row(
    action: Action,
    id: &'static str,
    word: &'static str,
    about: &'static str,
    key: &'static str,
) -> BoardCommand {
    BoardCommand { action, id, word, about, key }
}

/// Letters are for searching, so each key has Ctrl.
#[rustfmt::skip]
pub const COMMANDS: [BoardCommand; 8] = [
    row(Action::Answer, "tasks.answer", "answer", "On the board, read and answer a task's question", "ctrl+o"),
    row(Action::New, "tasks.new", "new", "On the board, start a task", "ctrl+n"),
    row(Action::NewInWorktree, "tasks.new-in-worktree", "worktree", "On the board, start a task in a worktree", "ctrl+w"),
    row(Action::Diff, "tasks.diff", "diff", "On the board, see a task's changes", "ctrl+d"),
    row(Action::Finish, "tasks.finish", "finish", "On the board, finish a task in a worktree", "ctrl+f"),
    row(Action::Rename, "tasks.rename", "rename", "On the board, rename a task or a session", "ctrl+r"),
    row(Action::Stop, "tasks.stop", "stop", "On the board, interrupt or end a task", "ctrl+k"),
    row(Action::Delete, "tasks.delete", "delete", "On the board, delete a session", "ctrl+t"),
];

pub fn commands() -> impl Iterator<Item = Command> {
    COMMANDS.iter().map(|it| Command::new(it.id, it.about, CommandAction::InDialog).keys(&[it.key]))
}

/// The keys as the user has them. A dialog hears single keys only.
pub fn bindings(keymap: &Keymap) -> Vec<(Key, Action)> {
    let mut bindings = Vec::new();
    for bound in keymap.all() {
        let Some(command) = COMMANDS.iter().find(|it| it.id == bound.command.id) else { continue };
        for chord in &bound.keys {
            if let [key] = chord.0[..] {
                bindings.push((key, command.action));
            }
        }
    }
    bindings
}
