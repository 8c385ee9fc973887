//! A draft with a caret: the prompt, and the one-line fields of dialogs.

#[cfg(test)]
pub(super) mod tests;

use std::ops::Range;

use crossterm::event::KeyCode;

use super::edit::Edit;
use super::folds::{self, Folds};
use super::journal::{TextChange, UndoJournal, UndoStep};
use super::layout::{self, ComposerLayout, Wrapper};
use super::{mention, text};
use crate::apps::tui::input::Key;

#[derive(Debug, Default)]
pub struct Editor {
    /// Holds a marker for each fold, and no control character but LF and tab.
    draft: String,
    /// Always on a grapheme boundary.
    caret: usize,
    kind: EditorKind,
    folds: Folds,
    journal: UndoJournal,
    run: Option<LastAction>,
    pub(super) register: Register,
    /// The width of the last layout, which decides where Up and Down lead.
    width: Option<usize>,
    /// Where the last layout's first row began.
    top: usize,
}

#[derive(Debug, Default, PartialEq)]
enum EditorKind {
    #[default]
    Prompt,
    Field,
}

/// What the last action was, where the next may continue it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum LastAction {
    Typing,
    Deleting,
    Killing,
    Climbing { goal_column: usize },
}

/// What was last cut or copied.
#[derive(Debug, Default, Clone)]
pub(super) struct Register {
    pub text: String,
    /// Vi puts these back as lines of their own.
    pub whole_lines: bool,
}

/// Text just before the caret, and the range to [`Editor::replace`] when completing it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word<'a> {
    pub text: &'a str,
    pub range: Range<usize>,
}

impl Editor {
    /// An editor that never folds, and that trims and joins the lines of a paste.
    pub fn single_line() -> Self {
        Self { kind: EditorKind::Field, ..Self::default() }
    }

    /// The draft with its folds expanded.
    pub fn text(&self) -> String {
        self.folds.expand(&self.draft)
    }

    pub fn is_empty(&self) -> bool {
        self.draft.is_empty()
    }

    pub fn starts_with(&self, c: char) -> bool {
        self.draft.starts_with(c)
    }

    /// Hands over the draft and starts a new one, with nothing to undo.
    pub fn take(&mut self) -> String {
        let text = self.text();
        self.draft.clear();
        self.journal.clear();
        self.set_caret(0);
        self.drop_unused_folds();
        text
    }

    /// Empties the draft in a way that can be undone.
    pub fn clear(&mut self) {
        self.set_text("");
    }

    /// Replaces the draft, unfolded, and puts the caret at its end.
    pub fn set_text(&mut self, text: &str) {
        self.replace(0..self.draft.len(), text);
    }

    /// Replaces the range of a [`Word`] and puts the caret after the new text.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        let end = text::snap(&self.draft, range.end);
        let start = text::snap(&self.draft, range.start).min(end);
        self.splice(start..end, &self.admit(text));
    }

    /// Types a printable key. Any other is refused: what it does is the keymap's to say.
    pub fn key(&mut self, key: Key) -> bool {
        match key.code {
            KeyCode::Char(c) if key.modifiers.is_empty() => self.insert(c),
            _ => return false,
        }
        true
    }

    pub fn insert(&mut self, c: char) {
        let typed = self.admit(c.encode_utf8(&mut [0; 4]));
        let before = &self.draft[..self.caret];
        if !c.is_whitespace() && before.ends_with(char::is_whitespace) {
            self.run = None;
        }
        self.splice_in(LastAction::Typing, self.caret..self.caret, &typed);
    }

    /// Inserts text as one step, folded if it is large.
    pub fn paste(&mut self, text: &str) {
        let mut pasted = self.admit(text);
        if self.kind == EditorKind::Field {
            pasted = pasted.trim().to_owned();
        } else if folds::is_large(&pasted) {
            self.drop_unused_folds();
            pasted = self.folds.fold(pasted);
        }
        self.splice(self.caret..self.caret, &pasted);
    }

    /// Returns false when there was nothing to do, as with Up on the first row.
    pub fn apply(&mut self, edit: Edit) -> bool {
        let (draft, caret) = (self.draft.as_str(), self.caret);
        let (previous, next) = (text::previous(draft, caret), text::next(draft, caret));
        let line = text::line(draft, caret);
        match edit {
            Edit::Left => self.go(previous),
            Edit::Right => self.go(next),
            Edit::WordLeft => self.go(text::word_start(draft, caret, text::is_word)),
            Edit::WordRight => self.go(text::word_end(draft, caret)),
            Edit::LineStart => self.go(line.start),
            Edit::LineEnd => self.go(line.end),
            Edit::DraftStart => self.go(0),
            Edit::DraftEnd => self.go(draft.len()),
            Edit::Up => self.climb(-1),
            Edit::Down => self.climb(1),
            Edit::DeleteBack => self.splice_in(LastAction::Deleting, previous..caret, ""),
            Edit::DeleteForward => self.splice_in(LastAction::Deleting, caret..next, ""),
            Edit::DeleteWordBack => self.kill(text::word_start(draft, caret, text::is_word)..caret),
            Edit::DeleteToSpace => {
                self.kill(text::word_start(draft, caret, |c| !c.is_whitespace())..caret)
            }
            Edit::DeleteWordForward => self.kill(caret..text::word_end(draft, caret)),
            // At the edge of a line these two take the newline, so that repeating them goes on.
            Edit::KillToLineEnd => self.kill(caret..line.end.max(next)),
            Edit::KillToLineStart => self.kill(line.start.min(previous)..caret),
            Edit::Yank => self.splice(caret..caret, &self.register.text.clone()),
            Edit::Transpose => self.transpose(line),
            Edit::Newline => self.kind == EditorKind::Prompt && self.splice(caret..caret, "\n"),
            Edit::Undo => self.travel(UndoJournal::undo),
            Edit::Redo => self.travel(UndoJournal::redo),
            Edit::Unfold => self.unfold(),
        }
    }

    /// Turns a backslash before the caret into a line break. Returns whether there was one.
    pub fn continue_line(&mut self) -> bool {
        let Some(before) = self.draft[..self.caret].strip_suffix('\\') else { return false };
        self.splice(before.len()..self.caret, "\n")
    }

    /// What stands between the caret and the last space or fold. It opens the draft when its
    /// range starts at 0.
    pub fn word_before_caret(&self) -> Word<'_> {
        let in_word = |c: char| !c.is_whitespace() && !folds::is_marker(c);
        let range = self.draft[..self.caret].trim_end_matches(in_word).len()..self.caret;
        Word { text: &self.draft[range.clone()], range }
    }

    /// The `@query` being typed. Its text is the query alone, and its range takes in the `@`.
    pub fn mention_before_caret(&self) -> Option<Word<'_>> {
        mention::being_typed(&self.draft[..self.caret])
    }

    /// Wraps the draft and scrolls as little as keeps the caret among `max_rows` rows.
    pub fn layout(&mut self, width: usize, max_rows: usize) -> ComposerLayout {
        self.width = Some(width);
        let (layout, top) = self.wrapper().layout(self.caret, self.top, max_rows);
        self.top = top;
        layout
    }

    /// One row that shows a one-cell `mark` for each grapheme of a secret.
    pub fn masked_layout(&self, width: usize, mark: char) -> ComposerLayout {
        layout::masked(self.draft.split_at(self.caret), width, mark)
    }

    pub(super) fn draft(&self) -> &str {
        &self.draft
    }

    pub(super) fn folds(&self) -> &Folds {
        &self.folds
    }

    pub(super) fn caret(&self) -> usize {
        self.caret
    }

    pub(super) fn set_caret(&mut self, at: usize) {
        self.caret = text::snap(&self.draft, at);
        self.run = None;
    }

    /// Marks the point from which [`Self::merge_steps`] will make one undo step.
    pub(super) fn begin_step(&mut self) -> UndoStep {
        self.run = None;
        self.journal.begin()
    }

    pub(super) fn merge_steps(&mut self, first: UndoStep) {
        self.journal.merge_since(first);
    }

    /// Replaces `range` with text that is already fit for the draft, as an undo step of its own.
    pub(super) fn splice(&mut self, range: Range<usize>, inserted: &str) -> bool {
        self.begin_step();
        self.change(range, inserted)
    }

    /// As [`Self::splice`], but shares the last step if that belongs to the same run.
    fn splice_in(&mut self, run: LastAction, range: Range<usize>, inserted: &str) -> bool {
        if self.run != Some(run) {
            self.begin_step();
        }
        let changed = self.change(range, inserted);
        if changed {
            self.run = Some(run);
        }
        changed
    }

    fn change(&mut self, range: Range<usize>, inserted: &str) -> bool {
        if range.is_empty() && inserted.is_empty() {
            return false;
        }
        let (at, removed) = (range.start, self.draft[range.clone()].to_owned());
        self.draft.replace_range(range, inserted);
        self.journal.record(TextChange {
            at,
            bytes: self.folds.expanded_len(&removed) + self.folds.expanded_len(inserted),
            removed,
            inserted: inserted.to_owned(),
            caret_before: self.caret,
        });
        self.set_caret(at + inserted.len());
        true
    }

    fn admit(&self, text: &str) -> String {
        let text = text::clean(text);
        match self.kind {
            EditorKind::Prompt => text,
            EditorKind::Field => text.trim_matches('\n').replace(['\n', '\t'], " "),
        }
    }

    fn go(&mut self, to: usize) -> bool {
        let from = self.caret;
        self.set_caret(to);
        self.caret != from
    }

    fn climb(&mut self, rows: isize) -> bool {
        let goal = match self.run {
            Some(LastAction::Climbing { goal_column }) => Some(goal_column),
            _ => None,
        };
        let Some((to, goal_column)) = self.wrapper().climb(self.caret, rows, goal) else {
            return false;
        };
        self.caret = to;
        self.run = Some(LastAction::Climbing { goal_column });
        true
    }

    fn kill(&mut self, range: Range<usize>) -> bool {
        if range.is_empty() {
            return false;
        }
        if self.run != Some(LastAction::Killing) {
            self.register = Register::default();
        }
        let side = if range.start < self.caret { 0 } else { self.register.text.len() };
        self.register.text.insert_str(side, &self.draft[range.clone()]);
        self.splice_in(LastAction::Killing, range, "")
    }

    /// Swaps the graphemes on either side of the caret, or the last two at the end of a line.
    fn transpose(&mut self, line: Range<usize>) -> bool {
        let end = text::next(&self.draft, self.caret).min(line.end);
        let middle = text::previous(&self.draft, end);
        if middle <= line.start {
            return false;
        }
        let start = text::previous(&self.draft, middle);
        self.splice(start..end, &[&self.draft[middle..end], &self.draft[start..middle]].concat())
    }

    fn travel(&mut self, through: fn(&mut UndoJournal, &mut String) -> Option<usize>) -> bool {
        let Some(caret) = through(&mut self.journal, &mut self.draft) else { return false };
        self.set_caret(caret);
        true
    }

    fn unfold(&mut self) -> bool {
        let markers = self.draft.match_indices(folds::is_marker).map(|(at, it)| at..at + it.len());
        let distance = |marker: &Range<usize>| {
            marker.start.abs_diff(self.caret).min(marker.end.abs_diff(self.caret))
        };
        let Some(nearest) = markers.min_by_key(distance) else { return false };
        self.splice(nearest.clone(), &self.folds.expand(&self.draft[nearest]))
    }

    fn drop_unused_folds(&mut self) {
        let Self { folds, draft, register, journal, .. } = self;
        folds.retain(|c| draft.contains(c) || register.text.contains(c) || journal.holds(c));
    }

    fn wrapper(&self) -> Wrapper<'_> {
        let width = self.width.unwrap_or(usize::MAX);
        Wrapper { draft: &self.draft, folds: &self.folds, width }
    }
}
