//! What a key can do to a draft, and the rows that this adds to the command table.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Edit {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
    DraftStart,
    DraftEnd,
    Up,
    Down,
    DeleteBack,
    DeleteForward,
    DeleteWordBack,
    DeleteToSpace,
    DeleteWordForward,
    KillToLineEnd,
    KillToLineStart,
    Yank,
    Transpose,
    Newline,
    Undo,
    Redo,
    Unfold,
}

#[derive(Debug)]
pub struct EditCommand {
    pub id: &'static str,
    pub description: &'static str,
    /// The default keys, in the keymap's spelling.
    pub keys: &'static [&'static str],
    pub edit: Edit,
}

const fn row(
    edit: Edit,
    id: &'static str,
    description: &'static str,
    keys: &'static [&'static str],
) -> EditCommand {
    EditCommand { id, description, keys, edit }
}

/// Readline's keys, less those that the rest of the interface takes.
#[rustfmt::skip]
pub const EDIT_COMMANDS: &[EditCommand] = &[
    row(Edit::Left, "edit.left", "Move left", &["left", "ctrl+b"]),
    row(Edit::Right, "edit.right", "Move right", &["right", "ctrl+f"]),
    row(Edit::WordLeft, "edit.word-left", "Move a word left", &["alt+b", "ctrl+left", "alt+left"]),
    row(Edit::WordRight, "edit.word-right", "Move a word right", &["alt+f", "ctrl+right", "alt+right"]),
    row(Edit::LineStart, "edit.line-start", "Move to the start of the line", &["home", "ctrl+a"]),
    row(Edit::LineEnd, "edit.line-end", "Move to the end of the line", &["end", "ctrl+e"]),
    row(Edit::DraftStart, "edit.draft-start", "Move to the start of the draft", &["ctrl+home", "alt+<"]),
    row(Edit::DraftEnd, "edit.draft-end", "Move to the end of the draft", &["ctrl+end", "alt+>"]),
    row(Edit::Up, "edit.up", "Move up, or recall an older prompt", &["up"]),
    row(Edit::Down, "edit.down", "Move down, or recall a newer prompt", &["down", "ctrl+n"]),
    row(Edit::DeleteBack, "edit.delete-back", "Delete the previous character", &["backspace", "shift+backspace"]),
    row(Edit::DeleteForward, "edit.delete-forward", "Delete the next character", &["delete", "ctrl+d"]),
    row(Edit::DeleteWordBack, "edit.delete-word-back", "Cut the previous word", &["alt+backspace", "ctrl+backspace"]),
    row(Edit::DeleteToSpace, "edit.delete-to-space", "Cut back to a space", &["ctrl+w"]),
    row(Edit::DeleteWordForward, "edit.delete-word-forward", "Cut the next word", &["alt+d", "ctrl+delete"]),
    row(Edit::KillToLineEnd, "edit.kill-to-line-end", "Cut to the end of the line", &["ctrl+k"]),
    row(Edit::KillToLineStart, "edit.kill-to-line-start", "Cut to the start of the line", &["ctrl+u"]),
    row(Edit::Yank, "edit.yank", "Put back what was cut", &["ctrl+y"]),
    row(Edit::Transpose, "edit.transpose", "Swap two characters", &["alt+t"]),
    row(Edit::Newline, "edit.newline", "Add a line", &["ctrl+j", "alt+enter", "shift+enter"]),
    row(Edit::Undo, "edit.undo", "Undo", &["ctrl+_"]),
    row(Edit::Redo, "edit.redo", "Redo", &["alt+_"]),
    row(Edit::Unfold, "edit.unfold", "Open a folded paste for editing", &["alt+e"]),
];
