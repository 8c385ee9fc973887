//! A terminal's past, held still to be searched and selected from.

use std::ops::RangeInclusive;

use ratatui::style::Modifier;
use ratatui::text::Line;

use super::pane::{folded, line_of};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, pad};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, TextSearch, Typed, WHEEL_ROWS};
use crate::seams::terminals::{self, TerminalPage, TerminalRow};

pub struct Scrollback {
    /// Never empty.
    rows: Vec<TerminalRow>,
    /// The row that the user is at, and the one where the selection began.
    at: usize,
    anchor: Option<usize>,
    /// The first row on show, and how many there are.
    top: usize,
    page: usize,
    search: TextSearch,
    /// The first row of each line that holds the needle.
    matches: Vec<usize>,
}

impl Scrollback {
    pub fn new(page: &TerminalPage) -> Self {
        let rows = page.rows[..page.used().len().max(1)].to_vec();
        let (anchor, top, page, search, matches) = Default::default();
        Self { at: rows.len() - 1, rows, anchor, top, page, search, matches }
    }

    pub fn toggle_selection(&mut self) {
        self.anchor = self.anchor.xor(Some(self.at));
    }

    /// The selected lines, or else the one that the user is at.
    pub fn selection(&self) -> String {
        terminals::text(&self.rows[self.selected()])
    }

    /// Takes in the whole of a line that wraps.
    fn selected(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.at);
        let (first, last) = (anchor.min(self.at), anchor.max(self.at));
        let before = self.rows[..first].iter().rev().take_while(|row| row.wraps).count();
        let after = self.rows[last..self.rows.len() - 1].iter().take_while(|row| row.wraps).count();
        first - before..=last + after
    }

    /// Goes to the last match up to row `from`, or else to the first after it.
    fn find(&mut self, from: usize) {
        let lines = terminals::lines(&self.rows).filter(|(_, line)| self.search.is_in(line));
        self.matches = lines.map(|(row, _)| row).collect();
        let above = self.matches.iter().rfind(|row| **row <= from);
        self.at = above.or(self.matches.first()).copied().unwrap_or(from);
    }

    /// The next match is the next older one, since a search starts from the end.
    fn navigate(&mut self, nav: Nav) -> Reaction<()> {
        let (at, matches) = (self.at, || self.matches.iter().copied());
        let to = match nav {
            Nav::Close if self.anchor.take().is_some() => at,
            Nav::Close => return Reaction::Close,
            Nav::Previous => at.saturating_sub(1),
            Nav::Next => at + 1,
            Nav::PageUp => at.saturating_sub(self.page),
            Nav::PageDown => at + self.page,
            Nav::First => 0,
            Nav::Last => usize::MAX,
            Nav::NextMatch => {
                matches().rfind(|row| *row < at).or(matches().next_back()).unwrap_or(at)
            }
            Nav::PreviousMatch => {
                matches().find(|row| *row > at).or(matches().next()).unwrap_or(at)
            }
            Nav::Search => {
                self.search.begin(at);
                at
            }
            Nav::Accept | Nav::Toggle | Nav::Advance | Nav::Retreat => return Reaction::Pass,
        };
        self.at = to.min(self.rows.len() - 1);
        Reaction::Stay
    }

    /// The wheel moves the view, and rolling past the end goes back to the program.
    fn roll(&mut self, nav: Nav) -> Reaction<()> {
        let (bottom, last) = (self.top + self.page.saturating_sub(1), self.rows.len() - 1);
        self.at = match nav {
            Nav::Previous => self.top.saturating_sub(WHEEL_ROWS),
            _ if bottom >= last && self.anchor.is_none() => return Reaction::Close,
            _ => (bottom + WHEEL_ROWS).min(last),
        };
        Reaction::Stay
    }

    pub fn input(&mut self, stroke: &Stroke) -> Reaction<()> {
        match (self.search.input(stroke), stroke) {
            (None, Stroke::Wheel(nav)) => return self.roll(*nav),
            (None, _) => return stroke.nav().map_or(Reaction::Pass, |nav| self.navigate(nav)),
            (Some(Typed::Changed { from }), _) => self.find(from),
            (Some(Typed::Kept), _) => {}
            (Some(Typed::Unused), _) => return Reaction::Pass,
        }
        Reaction::Stay
    }

    fn rows_of(&self, index: usize, selected: bool, canvas: &Canvas) -> Lines {
        let plain = self.rows[index].text();
        let found = self.search.positions(&plain);
        if !selected && found.is_empty() {
            return folded(line_of(&self.rows[index], canvas), canvas);
        }
        let mut rows = folded(canvas.matched("ui.item", &plain, &found), canvas);
        for row in rows.iter_mut().filter(|_| selected) {
            *row = pad(std::mem::take(row), canvas.width);
            for span in &mut row.spans {
                span.style.add_modifier |= Modifier::REVERSED;
            }
        }
        rows
    }

    pub fn view(&mut self, canvas: &Canvas) -> Panel {
        let (height, selected) = (canvas.height.saturating_sub(1).max(1), self.selected());
        let rows_of = |index| self.rows_of(index, selected.contains(&index), canvas);
        let mut used = 0;
        let fitting = (0..=self.at).rev().take_while(|index| {
            used += rows_of(*index).len();
            used <= height
        });
        let top = self.top.clamp(fitting.last().unwrap_or(self.at), self.at);
        let (mut rows, mut end) = (Vec::new(), top);
        while rows.len() < height && end < self.rows.len() {
            rows.extend(rows_of(end));
            end += 1;
        }
        rows.resize(height, Line::default());
        (self.top, self.page) = (top, end - top);

        let found = match (self.matches.binary_search(&self.at), self.matches.len()) {
            _ if self.search.is_empty() => String::new(),
            (_, 0) => "no match".to_owned(),
            (Ok(index), count) => format!("match {} of {count}", count - index),
            (Err(_), count) => format!("{count} found"),
        };
        let place = format!("row {} of {} ", self.at + 1, self.rows.len());
        let place = canvas.dotted([canvas.styled("accent", found), canvas.styled("muted", place)]);
        let title = if self.anchor.is_some() { "Selecting" } else { "Scrollback" };
        let mut frame = Frame::from(rows);
        frame.stack(self.search.foot(title, &place, canvas));
        let hints = self.search.hints(&[
            (Nav::Close, "back"),
            (Nav::Search, "search"),
            (Nav::NextMatch, "older"),
        ]);
        Panel { frame, hints }
    }
}
