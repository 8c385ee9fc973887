//! Lays a picker out in the rows that it is given. The list gets its share first.

use ratatui::text::Line;

use super::choices::Choices;
use super::{Focus, Panel};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent, pad};
use crate::apps::tui::widgets::draft::field;
use crate::apps::tui::widgets::list::Pointer;

const MOST_ROWS: usize = 10;
const MOST_PREVIEW_ROWS: usize = 8;
/// The fewest columns of a clipped detail that are worth showing.
const LEAST_DETAIL: usize = 3;

impl Choices {
    pub fn lay_out(&mut self, mut preview: Lines, canvas: &Canvas) -> Panel {
        let inner = canvas.narrowed(4);
        let readable = canvas.readable();
        let query = self.query_row(&readable);
        let room = canvas.height.saturating_sub(1 + query.rows.len()).max(1);
        self.intro.lay_out(&inner);

        // By the whole list and not by the matches, so that typing does not make it jump.
        let wanted = self.items.len().clamp(1, if canvas.plain { usize::MAX } else { MOST_ROWS });
        let extras = self.intro.rows().len() + preview.len();
        let rows = wanted.min(room - if extras == 0 { 0 } else { (extras + 1).min(room / 2) });
        let intro = self.window_on_intro(&Canvas { height: room - rows, ..inner });
        preview.truncate((room - rows - intro.len()).saturating_sub(1).min(MOST_PREVIEW_ROWS));

        let mut frame = Frame::from(vec![self.heading(rows, &readable)]);
        frame.stack(indent(intro, 3));
        frame.stack(query);
        self.placed.first_row = frame.rows.len();
        frame.stack(self.list(&readable, rows));
        if !preview.is_empty() {
            frame.stack(indent([Line::default()].into_iter().chain(preview), 3));
        }
        Panel { frame, hints: self.hints() }
    }

    fn heading(&self, rows: usize, canvas: &Canvas) -> Line<'static> {
        let title = canvas.styled("ui.title", format!(" {}", self.title));
        let scrolls = !canvas.plain && self.shown.len() > rows;
        let count =
            scrolls.then(|| format!("{} of {}", self.list.selected() + 1, self.shown.len()));
        let note = [Some(self.note.clone()), count].into_iter().flatten();
        let note = canvas.dotted(note.map(|text| canvas.styled("muted", text)));
        let fits = text::line_width(&title) + text::line_width(&note) + 2 <= canvas.width;
        canvas.spread(title, if fits { note } else { Line::default() })
    }

    fn query_row(&mut self, canvas: &Canvas) -> Frame {
        let Some(query) = &mut self.query else { return Frame::default() };
        let lead = canvas.styled("accent", format!(" {} ", canvas.theme.glyphs.prompt));
        let mut frame = field(query.layout(canvas.narrowed(3).width, 1), lead, canvas);
        if let (true, Some(row)) = (query.is_empty() && !canvas.plain, frame.rows.last_mut()) {
            let words = if self.items.is_empty() { "" } else { "type to search" };
            *row = concat([row.clone(), canvas.styled("ui.placeholder", words)]);
        }
        frame
    }

    /// The intro and a blank row, in `canvas.height` rows. What does not fit is counted.
    fn window_on_intro(&mut self, canvas: &Canvas) -> Lines {
        let intro = self.intro.rows();
        self.placed.intro_page = None;
        if intro.len() < canvas.height {
            return intro.iter().cloned().chain((!intro.is_empty()).then(Line::default)).collect();
        }
        let Some(page @ 1..) = canvas.height.checked_sub(1) else { return Vec::new() };
        let top = self.placed.intro_top.min(intro.len() - page);
        (self.placed.intro_top, self.placed.intro_page) = (top, Some(page));
        let (first, last, all) = (top + 1, top + page, intro.len());
        let key = canvas.keys.key_to(if last < all { Nav::PageDown } else { Nav::PageUp });
        let key = key.map(|key| format!(" ({key} for the rest)")).unwrap_or_default();
        let place = canvas.styled("warning", format!("lines {first}-{last} of {all}{key}"));
        intro[top..last].iter().cloned().chain([place]).collect()
    }

    fn list(&mut self, canvas: &Canvas, rows: usize) -> Lines {
        self.list.scroll(self.shown.len(), rows);
        let detailed = self.items.iter().filter(|item| !item.detail.is_empty());
        let column = detailed.map(|item| text::width(&item.label)).max().unwrap_or(0);
        let column = column.min(canvas.width * 2 / 3) + 2;
        let pointer = if self.focus == Focus::Dialog { Pointer::Indented } else { Pointer::Hidden };
        let row = |place, selected, canvas: &Canvas| self.row(place, selected, column, canvas);
        let mut lines = self.list.view(pointer, canvas, &row);
        if lines.is_empty() && !self.items.is_empty() {
            lines.push(canvas.styled("muted", "   nothing matches"));
        }
        if !canvas.plain {
            lines.resize(rows, Line::default());
        }
        lines
    }

    fn row(&self, place: usize, selected: bool, column: usize, canvas: &Canvas) -> Line<'static> {
        let (glyphs, found) = (canvas.theme.glyphs, &self.shown[place]);
        let item = &self.items[found.index];
        let scope = if selected { "ui.selected" } else { "ui.item" };
        let number = match place + 1 {
            number if canvas.plain || self.query.is_none() && number < 10 => format!("{number} "),
            _ if self.query.is_none() => "  ".to_owned(),
            _ => String::new(),
        };
        let tick = match (self.several, item.marked) {
            (true, true) => format!("{} ", glyphs.checked),
            (true, false) => format!("{} ", glyphs.unchecked),
            (false, _) => String::new(),
        };
        let lead = concat([
            canvas.styled("muted", number),
            tick.into(),
            canvas.styled("muted", &item.lead),
        ]);
        let current = if item.marked && !self.several { "current" } else { "" };
        let aside =
            canvas.dotted([canvas.styled("accent", current), canvas.styled("muted", &item.aside)]);
        // On a narrow screen the label matters most.
        let aside =
            if canvas.plain { aside } else { text::clip(aside, canvas.width / 2, canvas.theme) };
        let label = canvas.matched(scope, &item.label, &found.positions);
        let gap = if text::line_width(&aside) == 0 { 0 } else { 2 };
        let taken = text::line_width(&lead) + column + gap + text::line_width(&aside);
        let least = text::width(&item.detail).min(text::width(glyphs.ellipsis) + LEAST_DETAIL);
        // A detail that would break the column or say nothing is left out, unless it is read aloud.
        let crowded = text::line_width(&label) + 2 > column || taken + least > canvas.width;
        let label = if item.detail.is_empty() || crowded && !canvas.plain {
            label
        } else {
            concat([
                pad(concat([label, "  ".into()]), column),
                canvas.styled("muted", &item.detail),
            ])
        };
        canvas.spread(concat([lead, label]), aside)
    }

    fn hints(&self) -> Vec<(Nav, &'static str)> {
        let mut hints = match self.focus {
            Focus::Draft => vec![(Nav::Next, "to answer")],
            Focus::Dialog if self.several => vec![(Nav::Toggle, "tick"), (Nav::Accept, "confirm")],
            Focus::Dialog => vec![(Nav::Next, "move"), (Nav::Accept, "choose")],
        };
        hints.push((Nav::Close, self.closing));
        hints
    }
}
