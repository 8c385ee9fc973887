//! Finished lines that wait for a slow link. Each is printed, a few to a frame, so keys get by.

use std::collections::VecDeque;

use ratatui::text::Line;

use crate::apps::tui::render::markdown::StreamedRows;

/// About what a change of style, or a new line, costs in bytes.
const STYLING: usize = 8;
/// With this many lines waiting, the rest are better left as text.
const LONG: usize = 2_000;

#[derive(Default)]
pub struct Backlog {
    lines: VecDeque<Line<'static>>,
    /// A key waits for its echo.
    pub typed: bool,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn is_long(&self) -> bool {
        self.lines.len() >= LONG
    }

    /// As much as a frame of `budget` bytes can show. What is live waits for the lines above it.
    pub fn admit(
        &mut self,
        StreamedRows { finished, live }: StreamedRows,
        budget: usize,
    ) -> StreamedRows {
        let echo_only = std::mem::take(&mut self.typed) && !self.is_empty();
        self.lines.extend(finished);
        let mut bytes = 0;
        let mut fitting = 0;
        for line in &self.lines {
            bytes += STYLING
                + line.iter().map(|span| span.content.trim_end().len() + STYLING).sum::<usize>();
            if bytes > budget {
                break;
            }
            fitting += 1;
        }
        let count = if echo_only { 0 } else { fitting.max(1).min(self.lines.len()) };
        let finished = self.lines.drain(..count).collect();
        StreamedRows { finished, live: if self.is_empty() { live } else { Vec::new() } }
    }

    pub fn take(&mut self) -> Vec<Line<'static>> {
        std::mem::take(&mut self.lines).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_comes_in_order_and_a_key_goes_first() {
        let mut backlog = Backlog::default();
        let lines = ["a", "b", "c"].map(Line::from);
        let frame = |backlog: &mut Backlog, finished: &[Line<'static>], budget| {
            let progress = StreamedRows { finished: finished.to_vec(), live: vec!["live".into()] };
            let StreamedRows { finished, live } = backlog.admit(progress, budget);
            String::from_iter(finished.iter().chain(&live).map(Line::to_string))
        };
        assert_eq!(frame(&mut backlog, &lines, 0), "a");
        backlog.typed = true;
        assert_eq!(frame(&mut backlog, &[], usize::MAX), "");
        assert_eq!(frame(&mut backlog, &[], usize::MAX), "bclive");
    }
}
