//! Chooses where a run of graphemes breaks into rows.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

/// Wide punctuation that must not start a row, and that must not end one.
const CLOSERS: &str = "，。、；：！？）」』】》〉";
const OPENERS: &str = "（「『【《〈";

/// One styled grapheme.
#[derive(Clone, Copy)]
pub struct FlowCell<'a> {
    pub text: &'a str,
    pub width: usize,
    pub style: Style,
    /// Part of something to be copied, which overflows its row rather than break.
    pub unbreakable: bool,
}

impl<'a> FlowCell<'a> {
    pub fn new(text: &'a str, style: Style) -> Self {
        Self { text, width: super::grapheme_width(text), style, unbreakable: false }
    }

    fn is_space(&self) -> bool {
        self.text == " " && !self.unbreakable
    }

    fn is_newline(&self) -> bool {
        self.text == "\n"
    }

    /// Whether `next` belongs to the same word. Each wide character is a word of its own.
    fn sticks_to(&self, next: &Self) -> bool {
        if next.is_space() || next.is_newline() {
            return false;
        }
        (self.unbreakable && next.unbreakable)
            || (self.width < 2 && next.width < 2)
            || OPENERS.contains(self.text)
            || CLOSERS.contains(next.text)
    }
}

pub fn cells<'a>(line: &'a Line) -> Vec<FlowCell<'a>> {
    let cells = line.spans.iter().flat_map(|span| {
        let style = line.style.patch(span.style);
        span.content.graphemes(true).map(move |text| FlowCell::new(text, style))
    });
    cells.collect()
}

/// The fewest spans that draw `cells`.
pub fn join(cells: &[FlowCell]) -> Vec<Span<'static>> {
    cells
        .chunk_by(|a, b| a.style == b.style)
        .map(|run| Span::styled(run.iter().map(|cell| cell.text).collect::<String>(), run[0].style))
        .collect()
}

/// How many of the leading cells fit in `width`.
pub fn fitting(cells: &[FlowCell], width: usize) -> usize {
    let mut used = 0;
    let overflow = cells.iter().position(|cell| {
        used += cell.width;
        used > width
    });
    overflow.unwrap_or(cells.len())
}

/// The cells of each row, less the spaces and newlines at the breaks. There is always one row.
///
/// No row depends on those before it, so wrapping can resume from the start of any of them.
pub fn rows(cells: &[FlowCell], width: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut row = 0..0;
    let mut used = 0;
    let mut at = 0;
    while let Some(cell) = cells.get(at) {
        if cell.is_newline() {
            at += 1;
            rows.push(std::mem::replace(&mut row, at..at));
            used = 0;
            continue;
        }
        if cell.is_space() {
            at += 1;
            used += 1;
            continue;
        }
        let length = 1 + cells[at..].windows(2).take_while(|two| two[0].sticks_to(&two[1])).count();
        let end = at + length;
        let mut needed: usize = cells[at..end].iter().map(|cell| cell.width).sum();
        if used + needed > width {
            if !row.is_empty() {
                rows.push(row);
            }
            let breakable = !cells[at..end].iter().any(|cell| cell.unbreakable);
            while breakable && needed > width && at + 1 < end {
                let piece = at..at + fitting(&cells[at..end], width).max(1);
                needed -= cells[piece.clone()].iter().map(|cell| cell.width).sum::<usize>();
                at = piece.end;
                rows.push(piece);
            }
            row = at..at;
            used = 0;
        }
        row.end = end;
        used += needed;
        at = end;
    }
    rows.push(row);
    rows
}
