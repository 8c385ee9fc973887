//! Renders Markdown as it arrives, handing each line out for good as soon as that is safe.

use ratatui::text::Line;

use super::layout::{MarkdownPage, Resume, Styling, lay_out};
use super::line_start;
use crate::apps::tui::render::highlight::Highlighter;
use crate::apps::tui::render::theme::Theme;
use crate::support::text::printable;

/// An unfinished line is shown once it is this long, whatever it may turn out to be.
const LONGEST_HIDDEN: usize = 400;

/// A document that is still being written. It keeps only the source that still matters.
#[derive(Default)]
pub struct MarkdownStream {
    source: String,
    /// What follows `source`, from a control character on. The rest of its line decides its effect.
    raw: String,
    resume: Resume,
    awaits_grammar: bool,
}

#[derive(Debug, Default)]
pub struct StreamedRows {
    /// Lines to print once. They follow those of the last call.
    pub finished: Vec<Line<'static>>,
    /// The lines after those, which the next call replaces.
    pub live: Vec<Line<'static>>,
}

impl MarkdownStream {
    pub fn push(&mut self, chunk: &str) {
        for piece in chunk.split_inclusive('\n') {
            let control = piece.find(|c: char| c.is_control() && !matches!(c, '\n' | '\t'));
            let calm = if self.raw.is_empty() { control.unwrap_or(piece.len()) } else { 0 };
            self.source.push_str(&printable(&piece[..calm]));
            self.raw.push_str(&piece[calm..]);
            if self.raw.ends_with('\n') {
                self.apply_controls();
            }
        }
    }

    pub fn advance(
        &mut self,
        width: usize,
        theme: &Theme,
        highlighter: &Highlighter,
    ) -> StreamedRows {
        let line = line_start(&self.source, self.source.len());
        let hidden = line >= self.resume.from && is_undecided(&self.source[line..]);
        let shown = if hidden { &self.source[..line] } else { &self.source };
        let mut page = lay_out(shown, self.resume, Styling { width, theme, highlighter });

        let settled = page.settled.min(page.awaits_grammar.unwrap_or(usize::MAX));
        let count = page.rows.iter().take_while(|row| row.at < settled).count();
        let mut finished: Vec<Line> = page.rows.drain(..).map(|row| row.line).collect();
        let live = finished.split_off(count);
        self.resume.from = self.resume.from.max(settled);
        self.awaits_grammar = page.awaits_grammar.is_some();
        self.forget(&page);
        StreamedRows { finished, live }
    }

    /// Whether the last [`advance`](Self::advance) kept code live for want of its grammar.
    /// To have that code coloured, put off [`finish`](Self::finish) until the highlighter wakes.
    pub fn awaits_grammar(&self) -> bool {
        self.awaits_grammar
    }

    /// Every line not yet finished. The stream is then empty, ready for another document.
    pub fn finish(
        &mut self,
        width: usize,
        theme: &Theme,
        highlighter: &Highlighter,
    ) -> Vec<Line<'static>> {
        self.apply_controls();
        let Self { source, resume, .. } = std::mem::take(self);
        let page = lay_out(&source, resume, Styling { width, theme, highlighter });
        page.rows.into_iter().map(|row| row.line).collect()
    }

    #[cfg(test)]
    pub(super) fn kept(&self) -> usize {
        self.source.len()
    }

    /// Plays the raw text over what has not been shown of the last line.
    fn apply_controls(&mut self) {
        let start = line_start(&self.source, self.source.len()).max(self.resume.from);
        let line = self.source.split_off(start) + &std::mem::take(&mut self.raw);
        self.source.push_str(&printable(&line));
    }

    /// Drops the source that no later line depends on, so the cost of a chunk stays flat.
    fn forget(&mut self, page: &MarkdownPage) {
        let restart = page.restarts.iter().rfind(|restart| restart.first_row < self.resume.from);
        let Some(restart) = restart else { return };
        if !page.spent.is_empty() && page.spent.end <= self.resume.from {
            self.source.drain(page.spent.clone());
            self.resume.from -= page.spent.len();
        }
        self.source.drain(..restart.start);
        self.resume = Resume { from: self.resume.from - restart.start, number: restart.number };
    }
}

/// Whether an unfinished line has yet to show what kind of block it is. Drawing it now would
/// flicker, and could settle the block above on a false reading.
fn is_undecided(line: &str) -> bool {
    let is_mark = |c: char| c.is_ascii_digit() || " \t#>-+*=_.):[]xX".contains(c);
    let rest = line.trim_start_matches(is_mark);
    line.len() < LONGEST_HIDDEN
        && (rest.trim_matches(['`', '~', '|', '-', ':', ' ']).is_empty()
            || ["```", "~~~", "|"].iter().any(|opener| rest.starts_with(opener))
            || (rest.starts_with('<') && !rest.contains('>')))
}
