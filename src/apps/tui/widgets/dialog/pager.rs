//! Long text on the whole screen, with the keys and the search of `less`.

use ratatui::text::Line;

use super::{Dialog, Panel, Placement, Reaction, Stroke, TextSearch, Typed, WHEEL_ROWS};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::surroundings::Surroundings;

pub struct Pager {
    title: &'static str,
    lines: Lines,
    /// The first line on show. Past the end it means the last page.
    top: usize,
    page: usize,
    search: TextSearch,
    /// The lines that hold the needle, and which of them the user is at.
    matches: Vec<usize>,
    at: usize,
}

impl Pager {
    pub fn new(title: &'static str, lines: Lines) -> Self {
        let (top, page, search, matches, at) = Default::default();
        Self { title, lines, top, page, search, matches, at }
    }

    pub fn at_end(self) -> Self {
        Self { top: usize::MAX, ..self }
    }

    /// Goes to the first match from line `from` on, or else to the last before it.
    fn find(&mut self, from: usize) {
        let holds = |line: &Line| self.search.is_in(&line.to_string());
        self.matches = (0..self.lines.len()).filter(|index| holds(&self.lines[*index])).collect();
        self.top = from;
        let next = self.matches.partition_point(|line| *line < from);
        self.go_to_match(next.min(self.matches.len().saturating_sub(1)));
    }

    fn go_to_match(&mut self, at: usize) {
        self.at = at.checked_rem(self.matches.len()).unwrap_or(0);
        if let Some(line) = self.matches.get(self.at)
            && !(self.top..self.top.saturating_add(self.page)).contains(line)
        {
            self.top = line.saturating_sub(self.page / 3);
        }
    }

    fn navigate(&mut self, nav: Nav, lines: usize) -> Reaction<()> {
        match nav {
            Nav::Close => return Reaction::Close,
            Nav::Previous => self.top = self.top.saturating_sub(lines),
            Nav::Next | Nav::Accept => self.top = self.top.saturating_add(lines),
            Nav::PageUp => self.top = self.top.saturating_sub(self.page),
            Nav::PageDown | Nav::Toggle => self.top = self.top.saturating_add(self.page),
            Nav::First => self.top = 0,
            Nav::Last => self.top = usize::MAX,
            Nav::Search => self.search.begin(self.top),
            Nav::NextMatch => self.go_to_match(self.at + 1),
            Nav::PreviousMatch => {
                self.go_to_match((self.at + self.matches.len()).saturating_sub(1))
            }
            Nav::Advance | Nav::Retreat => return Reaction::Pass,
        }
        Reaction::Stay
    }

    fn rows_of(&self, index: usize, canvas: &Canvas) -> Lines {
        let mut line = self.lines[index].clone();
        if self.matches.binary_search(&index).is_ok() {
            let plain = line.to_string();
            let scope =
                if self.matches.get(self.at) == Some(&index) { "ui.selected" } else { "ui.item" };
            line = canvas.matched(scope, &plain, &self.search.positions(&plain));
        }
        text::fold(line, canvas.width)
    }

    /// The first line of the last page. Only that page's lines are measured.
    fn last_top(&self, rows: usize, canvas: &Canvas) -> usize {
        let mut used = 0;
        let fitting = self.lines.iter().rev().take_while(|line| {
            used += text::line_width(line).div_ceil(canvas.width).max(1);
            used <= rows
        });
        self.lines.len().saturating_sub(fitting.count().max(1))
    }
}

impl Dialog for Pager {
    type Answer = ();

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        match self.search.input(stroke) {
            None => {
                let lines = if matches!(stroke, Stroke::Wheel(_)) { WHEEL_ROWS } else { 1 };
                return stroke.nav().map_or(Reaction::Pass, |nav| self.navigate(nav, lines));
            }
            Some(Typed::Changed { from }) => self.find(from),
            Some(Typed::Kept) => {}
            Some(Typed::Unused) => return Reaction::Pass,
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let height = canvas.height.saturating_sub(2).max(1);
        self.top = self.top.min(self.last_top(height, canvas));
        let (mut rows, mut end) = (Vec::new(), self.top);
        while rows.len() < height && end < self.lines.len() {
            rows.extend(self.rows_of(end, canvas));
            end += 1;
        }
        self.page = (end - self.top).saturating_sub(1).max(1);
        rows.resize(if canvas.plain { rows.len() } else { height }, Line::default());

        let found = match (self.search.is_empty(), self.matches.len()) {
            (true, _) => String::new(),
            (false, 0) => "no match".to_owned(),
            (false, count) => format!("match {} of {count}", self.at + 1),
        };
        let place = format!("lines {}-{end} of {} ", (self.top + 1).min(end), self.lines.len());
        let place = canvas.dotted([canvas.styled("accent", found), canvas.styled("muted", place)]);
        let mut frame = Frame::from(rows);
        frame.stack(Vec::from_iter((!canvas.plain).then(|| canvas.rule())));
        frame.stack(self.search.foot(self.title, &place, canvas));
        let hints = self.search.hints(&[
            (Nav::Search, "search"),
            (Nav::NextMatch, "next"),
            (Nav::PageUp, "page"),
            (Nav::First, "top"),
            (Nav::Close, "close"),
        ]);
        Panel { frame, hints }
    }

    fn placement(&self) -> Placement {
        Placement::WholeScreen
    }
}
