//! The files that commands changed. The checkpoint that names them is taken after their step, and a
//! printed line cannot be changed, so their cards stay live until it is logged.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Detail, Transcript, TranscriptEntry};
use crate::apps::tui::render::diff;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::log::{Activity, CallId, Card, Event};
use crate::seams::checkpoints::{Cause, ChangedFile, Checkpoint, FilesChanged, Moved};
use crate::support::words::counted;

/// In brief, no more files are named than fit in this many rows.
const BRIEF_ROWS: usize = 2;

#[derive(Clone, Default)]
pub(super) struct PendingChanges {
    /// A checkpoint was taken before a write, and the one after it is still to come.
    is_open: bool,
    /// The calls that may have changed files since.
    calls: Vec<CallId>,
    /// The number of the first entry that waits.
    first_held: Option<usize>,
}

impl PendingChanges {
    /// Keeps that entry from being printed, if a checkpoint is to come.
    pub fn hold(&mut self, number: usize) {
        if self.is_open {
            self.first_held = Some(self.first_held.map_or(number, |first| first.min(number)));
        }
    }

    pub fn holds(&self, number: usize) -> bool {
        self.first_held.is_some_and(|first| first <= number)
    }
}

#[derive(Clone)]
pub struct ChangedFiles {
    /// How many calls ran between the two checkpoints. There is no telling which of them did what.
    calls: usize,
    count: usize,
    pub(super) files: Vec<ChangedFile>,
}

impl Transcript {
    pub(super) fn follow_checkpoints(&mut self, event: &Event) {
        if event.is::<Checkpoint>() {
            self.pending = PendingChanges { is_open: true, ..PendingChanges::default() };
        } else if let Some(Moved { change, cause: Cause::Tools { .. } }) = event.read() {
            if change.is_empty() {
                self.pending = PendingChanges::default();
            }
        } else if let Some(changed) = event.read() {
            self.add_changes(changed);
        }
    }

    /// For a call that has just ended with that card.
    pub(super) fn expect_changes(&mut self, id: &CallId, card: &Card) {
        if card.activity != Some(Activity::Write) || !self.pending.is_open {
            return;
        }
        let has_call = |entry: &mut TranscriptEntry| match entry {
            TranscriptEntry::Tool(card) => card.find(id).is_some(),
            _ => false,
        };
        if let Some(index) = self.entries.iter_mut().rposition(has_call) {
            self.pending.hold(self.dropped + index);
            self.pending.calls.push(id.clone());
        }
    }

    fn add_changes(&mut self, changed: FilesChanged) {
        if let Some(turn) = &mut self.turn {
            turn.so_far.add_changes(&changed);
        }
        let held = self.pending.first_held.map_or(0, |first| self.end().saturating_sub(first));
        for entry in self.entries.iter_mut().rev().take(held) {
            if let TranscriptEntry::Summary(summary) = entry {
                summary.add_changes(&changed);
            }
        }
        let calls = std::mem::take(&mut self.pending).calls;
        if changed.count == 0 {
            return;
        }
        let files = ChangedFiles { calls: calls.len(), count: changed.count, files: changed.files };
        match calls.last().and_then(|id| self.card(id)) {
            Some(card) => card.changed = Some(files),
            None => self.push(TranscriptEntry::Changed(files)),
        }
    }
}

impl ChangedFiles {
    /// `changed 4 files  core.py +3 -3 · termui.py +1 -1 · 2 more`, or in full a row for each file.
    pub(super) fn view(&self, canvas: &Canvas, detail: Detail) -> Lines {
        let who =
            if self.calls > 1 { format!("these {} calls ", self.calls) } else { String::new() };
        let heading =
            Line::from(format!("{who}changed {}", counted(self.count, ["file", "files"])));
        let mut names: Lines = self.files.iter().map(|file| file_name(file, canvas)).collect();
        let with_rest = |names: &[Line<'static>]| {
            let rest = self.count.saturating_sub(names.len());
            let more = (rest > 0).then(|| canvas.styled("muted", format!("{rest} more")));
            names.iter().cloned().chain(more).collect::<Lines>()
        };
        if detail == Detail::Full {
            return [vec![heading], indent(with_rest(&names), 2)].concat();
        }
        // Each name takes several columns, so more than this would never fit.
        names.truncate(canvas.width * BRIEF_ROWS / 8 + 1);
        loop {
            let rows = fill_rows(heading.clone(), with_rest(&names), canvas);
            if rows.len() <= BRIEF_ROWS || names.len() <= 1 {
                return rows;
            }
            names.pop();
        }
    }
}

/// The heading and then the names, none of them broken between two rows.
fn fill_rows(heading: Line<'static>, names: Lines, canvas: &Canvas) -> Lines {
    let mut rows = Vec::new();
    let mut row = heading;
    for (index, name) in names.into_iter().enumerate() {
        let longer = match index {
            0 => concat([row.clone(), "  ".into(), name.clone()]),
            _ => canvas.dotted([row.clone(), name.clone()]),
        };
        if text::line_width(&longer) <= canvas.width {
            row = longer;
        } else {
            rows.push(std::mem::replace(&mut row, concat(["  ".into(), name])));
        }
    }
    rows.push(row);
    rows
}

fn file_name(file: &ChangedFile, canvas: &Canvas) -> Line<'static> {
    let name = diff::name(&file.path);
    if file.deleted {
        return concat([name.into(), canvas.styled("diff.removed", " deleted")]);
    }
    let name = Line::from(Span::styled(name, canvas.theme.link(Style::new())));
    match file.lines {
        Some(lines) => {
            concat([name, " ".into(), diff::counts(lines.added, lines.removed, canvas.theme)])
        }
        None => name,
    }
}
