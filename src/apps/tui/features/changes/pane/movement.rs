//! How the cursor, the selection and the view move among the files and within a diff.

use super::{ChangesPane, Focus, Landing};
use crate::apps::tui::features::changes::layout::DiffLayout;
use crate::apps::tui::input::Nav;
use crate::apps::tui::widgets::dialog::{Reaction, Stroke, TextSearch, WHEEL_ROWS};

/// The rows that stay in sight above a place that the user jumps to.
const LEAD_IN: usize = 3;

impl ChangesPane {
    pub(super) fn navigate(&mut self, stroke: &Stroke) -> Reaction<()> {
        let at = self.place();
        let page = self.room.saturating_sub(1).max(1).cast_signed();
        let wheel = WHEEL_ROWS.cast_signed();
        let is_searching = !self.search.is_empty();
        match (stroke, stroke.nav(), self.focus) {
            (Stroke::Click(row), ..) => self.click(*row),
            (Stroke::Wheel(Nav::Previous), ..) => self.scroll(-wheel),
            (Stroke::Wheel(_), ..) => self.scroll(wheel),
            (_, None, _) => return Reaction::Pass,
            (_, Some(Nav::Search), _) => self.search.begin(0),
            (_, Some(Nav::Close), _) if self.mark.is_some() => self.mark = None,
            (_, Some(Nav::Close), Focus::Diff) => self.focus = Focus::List,
            (_, Some(Nav::Close), Focus::List) if is_searching => {
                self.search = TextSearch::default()
            }
            (_, Some(Nav::Close), Focus::List) => return Reaction::Close,
            (_, Some(Nav::NextMatch), _) if is_searching => self.jump(&self.matches(), 1),
            (_, Some(Nav::PreviousMatch), _) if is_searching => self.jump(&self.matches(), -1),
            (_, Some(Nav::Accept), Focus::List) => self.focus = Focus::Diff,
            (_, Some(Nav::Next), Focus::List) | (_, Some(Nav::Advance | Nav::NextMatch), _) => {
                self.choose(at + 1);
            }
            (_, Some(Nav::Previous), Focus::List)
            | (_, Some(Nav::Retreat | Nav::PreviousMatch), _) => self.choose(at.saturating_sub(1)),
            (_, Some(Nav::First), Focus::List) => self.choose(0),
            (_, Some(Nav::Last), Focus::List) => self.choose(self.shown.len().saturating_sub(1)),
            (_, Some(Nav::Previous), Focus::Diff) => self.move_to(self.cursor.saturating_sub(1)),
            (_, Some(Nav::Next | Nav::Accept), Focus::Diff) => self.move_to(self.cursor + 1),
            (_, Some(Nav::First), Focus::Diff) => self.move_to(0),
            (_, Some(Nav::Last), Focus::Diff) => self.move_to(usize::MAX),
            (_, Some(Nav::PageUp), _) => self.scroll(-page),
            (_, Some(Nav::PageDown | Nav::Toggle), _) => self.scroll(page),
        }
        Reaction::Stay
    }

    fn click(&mut self, row: usize) {
        if let Some(below) = row.checked_sub(self.diff_top) {
            self.move_to(self.top + below);
            self.focus = Focus::Diff;
        } else if let Some(place) = row.checked_sub(1).and_then(|row| self.file_list.place_at(row))
        {
            self.choose(place);
        }
    }

    pub(super) fn choose(&mut self, place: usize) {
        let path = self.file_at(place).map(|file| file.path.clone());
        if path.is_some() && path != self.chosen {
            self.chosen = path;
            self.counted_in = None;
            self.mark = None;
            self.landing = Landing::Start;
        }
    }

    /// Puts the cursor where it belongs in rows that have just been laid out.
    pub(super) fn follow_layout(&mut self, line_before: Option<usize>) {
        let (Some(layout), Some((key, _))) = (self.layout(), self.diff.latest()) else { return };
        if self.counted_in.as_ref() == Some(key) {
            return;
        }
        for (id, text) in &layout.anchors {
            self.review.notebook(&self.agent).anchor(*id, text.clone());
        }
        let reaches = |row: &usize| layout.line_number_at(*row) >= line_before;
        let same_line = (0..layout.rows.len()).find(reaches).unwrap_or(usize::MAX);
        let is_same_file = self.counted_in.replace(key.clone()).is_some();
        self.mark = None;
        if is_same_file {
            let height = self.cursor.saturating_sub(self.top);
            self.move_to(same_line);
            self.top = self.cursor.saturating_sub(height);
        } else {
            self.land();
        }
    }

    pub(super) fn land(&mut self) {
        let Some(layout) = self.layout() else { return };
        let hunks = layout.hunk_starts();
        let row = match self.landing {
            Landing::LastHunk => hunks.last().copied(),
            Landing::Start => {
                let note = layout.rows.iter().position(|row| row.note.is_some());
                self.matches().first().copied().or(note).or(hunks.first().copied())
            }
        };
        self.top = 0;
        self.reveal(row.unwrap_or(0));
    }

    fn matches(&self) -> Vec<usize> {
        let Some(layout) = self.layout().filter(|_| !self.search.is_empty()) else {
            return Vec::new();
        };
        let holds_it = |line: &usize| self.search.is_in(&layout.lines[*line].text);
        layout.starts_where(|row| row.note.is_none() && row.lines.iter().any(holds_it))
    }

    /// Moves the cursor, and the view no more than it must.
    fn move_to(&mut self, row: usize) {
        let count = self.layout().map_or(0, |layout| layout.rows.len());
        self.cursor = row.min(count.saturating_sub(1));
        self.top = self.top.max((self.cursor + 1).saturating_sub(self.room)).min(self.cursor);
    }

    fn reveal(&mut self, row: usize) {
        if row < self.top || row + LEAD_IN >= self.top + self.room {
            self.top = row.saturating_sub(LEAD_IN);
        }
        self.cursor = row;
    }

    fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
        self.move_to(self.cursor.saturating_add_signed(rows));
    }

    /// Goes to the next or the previous of those rows, and after the last to the neighbouring file.
    fn jump(&mut self, rows: &[usize], direction: isize) {
        let next = rows.iter().find(|row| **row > self.cursor);
        let previous = rows.iter().rfind(|row| **row < self.cursor);
        self.focus = Focus::Diff;
        match if direction > 0 { next } else { previous } {
            Some(row) => self.reveal(*row),
            None => self.choose(self.place().saturating_add_signed(direction)),
        }
    }

    pub fn go_to_hunk(&mut self, direction: isize) {
        let starts = self.layout().map(DiffLayout::hunk_starts).unwrap_or_default();
        self.jump(&starts, direction);
        if direction < 0 && self.counted_in.is_none() {
            self.landing = Landing::LastHunk;
        }
    }

    /// Goes round to the first after the last.
    pub fn next_note(&mut self) {
        let rows =
            self.layout().map(|it| it.starts_where(|row| row.note.is_some())).unwrap_or_default();
        if let Some(row) = rows.iter().find(|row| **row > self.cursor) {
            self.focus = Focus::Diff;
            return self.reveal(*row);
        }
        let notebook = self.review.notebook(&self.agent);
        let has_notes = |place: &usize| {
            self.file_at(*place)
                .is_some_and(|file| !notebook.about(&file.path, self.files()).is_empty())
        };
        let at = self.place();
        let next = (at + 1..self.shown.len()).chain(0..=at).find(has_notes);
        drop(notebook);
        let Some(next) = next else { return };
        self.focus = Focus::Diff;
        self.choose(next);
        if let Some(row) = rows.first().filter(|_| next == at) {
            self.reveal(*row);
        }
    }

    pub fn toggle_selection(&mut self) {
        self.focus = Focus::Diff;
        self.mark = if self.mark.is_some() { None } else { Some(self.cursor) };
    }

    pub fn toggle_seen(&mut self) {
        let at = self.place();
        let Some(file) = self.file_at(at) else { return };
        let mut notebook = self.review.notebook(&self.agent);
        let is_seen = notebook.toggle_seen(file);
        let is_unseen =
            |place: &usize| self.file_at(*place).is_some_and(|it| !notebook.has_seen(it));
        let next = (at + 1..self.shown.len()).chain(0..at).find(is_unseen);
        drop(notebook);
        if let Some(next) = next.filter(|_| is_seen) {
            self.choose(next);
        }
    }
}
