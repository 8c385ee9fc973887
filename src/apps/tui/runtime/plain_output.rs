//! The plain layout. Nothing is ever repainted, so each row that is news is printed once.

use ratatui::text::Line;

use crate::apps::tui::render::paint::{Frame, Plain};
use crate::apps::tui::state::contents::State;
use crate::apps::tui::widgets::canvas::Lines;
use crate::seams::terminal::Size;

pub struct PlainOutput {
    pub painter: Plain,
    /// Rows of the transcript that were printed before they were finished.
    early: Vec<String>,
    /// The rows of the last footer.
    said: Vec<String>,
}

impl PlainOutput {
    pub fn new(size: Size) -> Self {
        Self { painter: Plain::new(size), early: Vec::new(), said: Vec::new() }
    }

    pub fn paint(
        &mut self,
        out: &mut Vec<u8>,
        mut lines: Lines,
        live: Lines,
        footer: Frame,
        state: &State,
    ) {
        lines.retain(|line| {
            let words = words(line);
            match self.early.iter().position(|row| *row == words) {
                // This row was printed before it was finished, so it is not printed again.
                Some(index) => {
                    self.early.remove(index);
                    false
                }
                None => true,
            }
        });
        let mut live: Vec<_> = live.iter().map(words).filter(|row| !row.is_empty()).collect();
        self.early.retain(|row| live.contains(row));
        // Half a sentence is not worth hearing, but a call that has started is.
        if !state.transcript.is_streaming() {
            live.retain(|row| !self.early.contains(row));
            lines.extend(live.iter().cloned().map(Line::from));
            self.early.extend(live);
        }
        let input = footer.cursor.map(|at| usize::from(at.y));
        let others = footer.rows.iter().enumerate().filter(|(index, _)| Some(*index) != input);
        let rows: Vec<_> = others.map(|(_, row)| words(row)).collect();
        let news = rows.iter().filter(|row| !row.is_empty() && !self.said.contains(row));
        lines.extend(news.cloned().map(Line::from));
        self.said = rows;
        self.painter.paint(out, &lines, &footer);
    }
}

fn words(line: &Line) -> String {
    line.to_string().trim_end().to_owned()
}
