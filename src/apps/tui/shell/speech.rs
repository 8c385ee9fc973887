//! The plain layout. Nothing is ever repainted, so each row that is news is printed once.

use ratatui::text::Line;

use crate::apps::tui::canvas::Lines;
use crate::apps::tui::paint::{Frame, Plain};
use crate::apps::tui::screen::State;
use crate::seams::terminal::Size;

pub struct Speech {
    pub painter: Plain,
    /// The rows of the last frame.
    said: Vec<String>,
}

impl Speech {
    pub fn new(size: Size) -> Self {
        Self { painter: Plain::new(size), said: Vec::new() }
    }

    pub fn paint(
        &mut self,
        out: &mut Vec<u8>,
        mut lines: Lines,
        live: Lines,
        footer: Frame,
        state: &State,
    ) {
        // Half a sentence is not worth hearing, but a call that has started is.
        let live = if state.transcript.is_streaming() { Vec::new() } else { live };
        let input = footer.cursor.map(|at| usize::from(at.y));
        let others = footer.rows.iter().enumerate().filter(|(index, _)| Some(*index) != input);
        let rows = live.iter().chain(others.map(|(_, row)| row));
        let rows: Vec<_> = rows.map(|row| row.to_string().trim_end().to_owned()).collect();
        let news = rows.iter().filter(|row| !row.is_empty() && !self.said.contains(row));
        lines.extend(news.cloned().map(Line::from));
        self.said = rows;
        self.painter.paint(out, &lines, &footer);
    }
}
