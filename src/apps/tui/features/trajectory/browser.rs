//! Which rows are on show, and which is selected. No frame looks at more than a bounded number.

use regex::{Regex, RegexBuilder};

use super::fold::{RowKind, RowOrigin, Trajectory, TrajectoryRow};
use crate::apps::tui::widgets::list::List;

/// How much is looked through for one frame, in bytes of text.
const BUDGET: usize = 4 << 20;
/// What a row counts for, whether or not its text is searched.
const ROW_BYTES: usize = 128;

#[derive(Default)]
pub struct Filter {
    /// The least kind of row to show. [`RowKind::Step`] is the timeline.
    pub down_to: RowKind,
    /// Empty for all.
    pub origins: Vec<RowOrigin>,
    pub query: String,
}

impl Filter {
    pub fn is_narrow(&self) -> bool {
        !self.origins.is_empty() || !self.query.is_empty()
    }
}

#[derive(Default)]
pub struct Browser {
    filter: Filter,
    needle: Option<Regex>,
    /// Places in the fold's rows, ascending.
    pub shown: Vec<usize>,
    /// How many rows have been looked at, how many of them were settled, and the events behind them.
    scanned: usize,
    settled: usize,
    events: usize,
    /// The selected row, or the one after which to select. `None` follows the end.
    cursor: Option<usize>,
    /// Its places are those of `shown`.
    pub list: List,
}

impl Browser {
    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    pub fn needle(&self) -> Option<&Regex> {
        self.needle.as_ref()
    }

    pub fn refilter(&mut self, change: impl FnOnce(&mut Filter)) {
        change(&mut self.filter);
        let query = Some(&self.filter.query).filter(|query| !query.is_empty());
        let pattern =
            |it: &String| RegexBuilder::new(&regex::escape(it)).case_insensitive(true).build();
        self.needle = query.and_then(|query| pattern(query).ok());
        (self.scanned, self.shown) = Default::default();
    }

    /// Looks at more rows, and says whether that was all of them.
    pub fn catch_up(&mut self, trajectory: &Trajectory) -> bool {
        if std::mem::replace(&mut self.events, trajectory.events.len()) != self.events {
            let changed = std::mem::replace(&mut self.settled, trajectory.settled());
            self.scanned = self.scanned.min(changed);
            self.shown.truncate(self.shown.partition_point(|row| *row < self.scanned));
        }
        let mut spent = 0;
        while let Some(row) = trajectory.rows.get(self.scanned).filter(|_| spent < BUDGET) {
            spent +=
                ROW_BYTES + self.needle.as_ref().map_or(0, |_| row.input.len() + row.text.len());
            if self.admits(row) {
                // A row that a filter found comes under the heading of its turn.
                let heading = row.turn.map(|turn| trajectory.turns[turn].row);
                let is_new = |it: &usize| *it < self.scanned && self.shown.last() < Some(it);
                let heading = heading.filter(is_new);
                self.shown.extend(heading.into_iter().chain([self.scanned]));
            }
            self.scanned += 1;
        }
        self.scanned == trajectory.rows.len()
    }

    fn admits(&self, row: &TrajectoryRow) -> bool {
        let Filter { down_to, origins, .. } = &self.filter;
        if !self.filter.is_narrow() {
            return row.kind <= *down_to;
        }
        let texts = [&row.gist, &row.outcome, &row.input, &row.text];
        let is_listed =
            if origins.is_empty() { row.kind == RowKind::Event } else { row.is_listed() };
        (is_listed || row.kind == RowKind::Bookkeeping && *down_to == RowKind::Bookkeeping)
            && (origins.is_empty() || origins.contains(&row.origin))
            && self.needle.as_ref().is_none_or(|it| texts.iter().any(|text| it.is_match(text)))
    }

    pub fn is_following(&self) -> bool {
        self.cursor.is_none()
    }

    /// Where the selected row is in `shown`.
    pub fn place(&self) -> usize {
        let up_to = |cursor| self.shown.partition_point(|row| *row <= cursor);
        self.cursor.map_or(self.shown.len(), up_to).saturating_sub(1)
    }

    pub fn selected<'a>(&self, trajectory: &'a Trajectory) -> Option<&'a TrajectoryRow> {
        trajectory.rows.get(*self.shown.get(self.place())?)
    }

    /// Going past the last row follows the end.
    pub fn go_to(&mut self, place: usize) {
        self.cursor = self.shown.get(place).copied();
    }

    /// To the next row that `is_it`, round the end if need be. Says whether there is one.
    pub fn seek(
        &mut self,
        trajectory: &Trajectory,
        direction: SeekDirection,
        is_it: fn(&TrajectoryRow) -> bool,
    ) -> bool {
        let (at, count) = (self.place(), self.shown.len());
        let places = (1..=count).map(|steps| match direction {
            SeekDirection::On => (at + steps) % count,
            SeekDirection::Back => (at + count - steps) % count,
        });
        let found = places.into_iter().find(|place| is_it(&trajectory.rows[self.shown[*place]]));
        found.inspect(|place| self.go_to(*place)).is_some()
    }

    /// Moves the window of `height` rows no more than the selection needs.
    pub fn scroll(&mut self, height: usize) {
        self.list.select(self.place());
        self.list.scroll_with_margin(self.shown.len(), height, (height / 4).min(2));
    }
}

#[derive(Clone, Copy)]
pub enum SeekDirection {
    On,
    Back,
}
