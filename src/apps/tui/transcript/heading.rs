//! The first rows of a card: what ran, all of it, and how it ended.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::support::text::visible;

/// The least space between the title and the outcome.
const GAP: usize = 2;

pub struct Heading<'a> {
    /// The mark and the tool's name.
    pub lead: Line<'static>,
    pub title: &'a str,
    pub title_style: Style,
    pub outcome: Line<'static>,
}

impl Heading<'_> {
    /// Nothing of the title is cut or hidden, since it may be all that the user sees of a command.
    pub fn rows(self, canvas: &Canvas) -> Lines {
        let Self { lead, title, title_style, outcome } = self;
        let whole = canvas.narrowed(1);
        let lead_width = text::line_width(&lead);
        // Under a long name, the title would have too little room.
        let hangs_under_title = lead_width <= whole.width / 3;
        let margin = Line::from(" ".repeat(if hangs_under_title { lead_width } else { 6 }));
        let mut lead = Some(lead);
        let mut rows = Vec::new();
        for line in visible(title.trim_end()).split('\n') {
            let line = Line::from(Span::styled(text::expand_tabs(line), title_style));
            let first = lead.take().unwrap_or_else(|| margin.clone());
            if canvas.plain {
                rows.push(concat([first, line]));
            } else if hangs_under_title {
                rows.extend(text::hang(line, whole.width, first, margin.clone()));
            } else {
                rows.extend(wrap_with_margin(concat([first, line]), &margin, whole.width));
            }
        }
        let last = rows.pop().unwrap_or_default();
        let needed = text::line_width(&last) + GAP + text::line_width(&outcome);
        if text::line_width(&outcome) == 0 {
            rows.push(last);
        } else if canvas.plain || needed <= canvas.readable().width {
            rows.push(canvas.readable().spread(last, outcome));
        } else if needed <= whole.width {
            rows.push(concat([last, " ".repeat(GAP).into(), outcome]));
        } else {
            rows.extend([last, canvas.readable().spread(Line::default(), outcome)]);
        }
        rows
    }
}

/// `line` from the left edge, with `margin` before each of its further rows.
fn wrap_with_margin(line: Line<'static>, margin: &Line<'static>, width: usize) -> Lines {
    if text::line_width(&line) <= width {
        return vec![line];
    }
    text::hang(line, width, "", margin.clone())
}
