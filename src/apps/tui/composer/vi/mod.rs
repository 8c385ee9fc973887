//! Vi's modal keys, on top of an [`Editor`].

mod change;
mod command;
mod motion;
#[cfg(test)]
mod tests;

use crossterm::event::KeyCode;
use unicode_segmentation::UnicodeSegmentation;

use self::command::{
    Find, InsertPosition, Motion, Operator, OperatorTarget, Unparsed, ViAction, ViCommand,
};
use self::motion::Cursor;
use super::edit::Edit;
use super::editor::Editor;
use super::journal::UndoStep;
use super::text;
use crate::apps::tui::input::Key;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum ViMode {
    #[default]
    Insert,
    Normal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViOutcome {
    Handled,
    /// The key means what it would without vi.
    Unhandled,
    /// `k` on the first line.
    HistoryOlder,
    /// `j` on the last line.
    HistoryNewer,
}

#[derive(Debug, Default)]
pub struct Vi {
    mode: ViMode,
    /// The keys of an unfinished command.
    pending: String,
    insertion: Option<Insertion>,
    /// What `.` repeats, with the text typed as part of it.
    last_change: Option<(ViCommand, String)>,
    last_find: Option<Find>,
    /// The column, in graphemes, that a series of `j` and `k` aims for.
    goal_column: Option<usize>,
}

/// How insert mode was entered. What was typed is read off the draft at the end, so that pastes,
/// completions and corrections count as well.
#[derive(Debug)]
struct Insertion {
    command: ViCommand,
    step: UndoStep,
    start: usize,
    /// The bytes that followed the caret.
    tail: usize,
}

impl Vi {
    pub fn mode(&self) -> ViMode {
        self.mode
    }

    /// Returns to insert mode for a new draft.
    pub fn reset(&mut self) {
        *self = Self { last_change: self.last_change.take(), ..Self::default() };
    }

    pub fn key(&mut self, editor: &mut Editor, key: Key) -> ViOutcome {
        let plain = key.modifiers.is_empty();
        let outcome = match (self.mode, key.code) {
            (ViMode::Insert, KeyCode::Esc) if plain => {
                self.leave_insert(editor);
                ViOutcome::Handled
            }
            (ViMode::Insert, _) => ViOutcome::Unhandled,
            (ViMode::Normal, KeyCode::Esc) if !self.pending.is_empty() => {
                self.pending.clear();
                ViOutcome::Handled
            }
            (ViMode::Normal, code) => match self.spelling(code).filter(|_| plain) {
                Some(c) => self.normal(editor, c),
                None => {
                    self.pending.clear();
                    return ViOutcome::Unhandled;
                }
            },
        };
        if self.mode == ViMode::Normal {
            rest_on_character(editor);
        }
        outcome
    }

    /// The normal-mode letter for a key. A named key only starts a command, lest `r` insert it.
    fn spelling(&self, code: KeyCode) -> Option<char> {
        match code {
            KeyCode::Char(c) => Some(c),
            _ if !self.pending.chars().all(|c| c.is_ascii_digit()) => None,
            KeyCode::Left | KeyCode::Backspace => Some('h'),
            KeyCode::Right => Some('l'),
            KeyCode::Up => Some('k'),
            KeyCode::Down => Some('j'),
            KeyCode::Delete => Some('x'),
            _ => None,
        }
    }

    fn normal(&mut self, editor: &mut Editor, c: char) -> ViOutcome {
        self.pending.push(c);
        let parsed = command::parse(&self.pending);
        if !matches!(parsed, Err(Unparsed::Incomplete)) {
            self.pending.clear();
        }
        let Ok(command) = parsed else { return ViOutcome::Handled };
        // The app may have recalled a prompt or run a chord since the last key.
        rest_on_character(editor);
        if let ViAction::Move(Motion::Find(find))
        | ViAction::Operate(_, OperatorTarget::Motion(Motion::Find(find))) = command.action
        {
            self.last_find = Some(find);
        }
        let goal_column = self.goal_column.take();
        let done = match command.action {
            ViAction::Move(motion @ (Motion::Up | Motion::Down)) => {
                self.climb(editor, motion, command.count, goal_column)
            }
            _ => self.run(editor, command),
        };
        match (done, command.action) {
            (None, ViAction::Move(Motion::Up)) => ViOutcome::HistoryOlder,
            (None, ViAction::Move(Motion::Down)) => ViOutcome::HistoryNewer,
            _ => ViOutcome::Handled,
        }
    }

    fn run(&mut self, editor: &mut Editor, command: ViCommand) -> Option<()> {
        let ViCommand { count, action } = command;
        let times = count.unwrap_or(1);
        let step = editor.begin_step();
        let cursor = self.cursor(editor);
        match action {
            ViAction::Move(motion) => {
                editor.set_caret(cursor.follow(motion, count)?);
                self.goal_column = (motion == Motion::LineEnd).then_some(usize::MAX);
            }
            ViAction::Operate(operator, target) => {
                let span = cursor.span(operator, target, count)?;
                change::operate(editor, operator, span)?;
            }
            ViAction::Insert(place) => change::open(editor, place),
            ViAction::Put(direction) => change::put(editor, direction, times)?,
            ViAction::Replace(with) => change::replace(editor, with, times)?,
            ViAction::SwitchCase => {
                let end = cursor.follow(Motion::Right, count)?;
                change::switch_case(editor, end)?;
            }
            ViAction::Join => change::join(editor, times)?,
            ViAction::Undo => {
                (0..times).try_for_each(|_| editor.apply(Edit::Undo).then_some(()))?
            }
            ViAction::Redo => {
                (0..times).try_for_each(|_| editor.apply(Edit::Redo).then_some(()))?
            }
            ViAction::Repeat => self.repeat(editor, count)?,
        }
        editor.merge_steps(step);
        match action {
            ViAction::Insert(_) | ViAction::Operate(Operator::Change, _) => {
                let start = editor.caret();
                let tail = editor.draft().len() - start;
                self.insertion = Some(Insertion { command, step, start, tail });
                self.mode = ViMode::Insert;
            }
            ViAction::Operate(Operator::Delete, _)
            | ViAction::Put(_)
            | ViAction::Replace(_)
            | ViAction::SwitchCase
            | ViAction::Join => self.last_change = Some((command, String::new())),
            _ => {}
        }
        Some(())
    }

    fn climb(
        &mut self,
        editor: &mut Editor,
        motion: Motion,
        count: Option<usize>,
        goal_column: Option<usize>,
    ) -> Option<()> {
        let cursor = self.cursor(editor);
        let draft = cursor.draft;
        let line = text::line(draft, cursor.follow(motion, count)?);
        let column = goal_column
            .unwrap_or_else(|| draft[cursor.line().start..cursor.at].graphemes(true).count());
        let offset: usize = draft[line.clone()].graphemes(true).take(column).map(str::len).sum();
        editor.set_caret(line.start + offset);
        self.goal_column = Some(column);
        Some(())
    }

    fn repeat(&mut self, editor: &mut Editor, count: Option<usize>) -> Option<()> {
        let (last, typed) = self.last_change.clone()?;
        self.run(editor, ViCommand { count: count.or(last.count), ..last })?;
        if self.mode == ViMode::Insert {
            editor.paste(&typed);
            self.leave_insert(editor);
        }
        Some(())
    }

    fn leave_insert(&mut self, editor: &mut Editor) {
        if let Some(Insertion { command, step, start, tail }) = self.insertion.take() {
            let (draft, caret) = (editor.draft(), editor.caret());
            let typed = draft.get(start..caret).filter(|_| draft.len() - caret == tail);
            let typed = typed.unwrap_or_default();
            let expanded = editor.folds().expand(typed);
            if let ViAction::Insert(place) = command.action {
                let on_own_line =
                    matches!(place, InsertPosition::LineAbove | InsertPosition::LineBelow);
                let copy = [if on_own_line { "\n" } else { "" }, typed].concat();
                let times = change::affordable(command.count.unwrap_or(1), expanded.len());
                editor.splice(caret..caret, &copy.repeat(times - 1));
            }
            editor.merge_steps(step);
            self.last_change = Some((command, expanded));
        }
        self.mode = ViMode::Normal;
        change::step_back(editor);
    }

    fn cursor<'a>(&self, editor: &'a Editor) -> Cursor<'a> {
        Cursor { draft: editor.draft(), at: editor.caret(), last_find: self.last_find }
    }
}

/// In normal mode the caret is on a character, and past the end only of an empty line.
fn rest_on_character(editor: &mut Editor) {
    if text::char_at(editor.draft(), editor.caret()).is_none_or(|c| c == '\n') {
        change::step_back(editor);
    }
}
