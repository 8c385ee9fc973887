//! Soft wrapping. Only the lines near the caret are measured, so a huge draft stays cheap.

use std::collections::VecDeque;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::folds::Folds;
use super::text;

const TAB_STOP: usize = 4;
/// A longer line is wrapped in blocks of about this many bytes, each starting a new row.
const BLOCK: usize = 16 << 10;
/// Stands for a grapheme that has no width, or more than a whole row has.
const UNSHOWABLE: &str = "\u{fffd}";

/// The visible part of a draft. No row is wider than was asked or holds a control character.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct ComposerLayout {
    pub rows: Vec<Vec<Segment>>,
    /// The column in cells, and the index into `rows`.
    pub caret: (usize, usize),
    /// Rows scrolled out of sight. A line far from the caret counts as one, however it would wrap.
    pub hidden_above: usize,
    pub hidden_below: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    Text(String),
    /// The label of a folded paste.
    Fold(String),
}

pub fn masked((before, after): (&str, &str), width: usize, mark: char) -> ComposerLayout {
    let column = before.graphemes(true).take(width.saturating_sub(1)).count();
    let marks = column + after.graphemes(true).take(width - column).count();
    let row = vec![Segment::Text(mark.to_string().repeat(marks))];
    ComposerLayout { rows: vec![row], caret: (column, 0), ..ComposerLayout::default() }
}

/// A place for the caret, and what is drawn there.
struct Glyph<'a> {
    at: usize,
    width: usize,
    shape: Shape<'a>,
}

#[derive(Clone, Copy)]
enum Shape<'a> {
    Text(&'a str),
    Fold(&'a str),
    Blank,
    /// Takes a cell, so that a caret after the last character is still inside the row.
    LineEnd,
}

/// Never empty.
type GlyphRow<'a> = Vec<Glyph<'a>>;

/// Consecutive rows, one of which holds the caret.
struct Window<'a> {
    rows: VecDeque<GlyphRow<'a>>,
    caret_row: usize,
    caret_column: usize,
    /// The part of the draft that the rows cover, counting its end as one more byte.
    covered: Range<usize>,
}

pub struct Wrapper<'a> {
    pub draft: &'a str,
    pub folds: &'a Folds,
    pub width: usize,
}

impl<'a> Wrapper<'a> {
    /// Also returns where the first row starts, to be passed as `top` next time.
    pub fn layout(&self, caret: usize, top: usize, max_rows: usize) -> (ComposerLayout, usize) {
        let height = max_rows.max(1);
        let Window { rows, caret_row, caret_column, covered } = self.window(caret, height);
        let first = row_of(&rows, top)
            .clamp((caret_row + 1).saturating_sub(height), caret_row)
            .min(rows.len().saturating_sub(height));
        let shown: Vec<_> = rows.range(first..).take(max_rows).map(|row| self.draw(row)).collect();
        let below = self.draft.get(covered.end..).map_or(0, |rest| rest.split('\n').count());
        let layout = ComposerLayout {
            caret: (caret_column, caret_row - first),
            hidden_above: first + self.draft[..covered.start].lines().count(),
            hidden_below: rows.len() - first - shown.len() + below,
            rows: shown,
        };
        (layout, rows[first][0].at)
    }

    /// Where the caret lands `rows` further down, and the column that it aimed for.
    pub fn climb(&self, caret: usize, rows: isize, goal: Option<usize>) -> Option<(usize, usize)> {
        let window = self.window(caret, rows.unsigned_abs());
        let goal = goal.unwrap_or(window.caret_column);
        let row = window.rows.get(window.caret_row.checked_add_signed(rows)?)?;
        let mut right_edge = 0;
        let under_goal = row.iter().find(|glyph| {
            right_edge += glyph.width;
            right_edge > goal
        });
        Some((under_goal.or(row.last())?.at, goal))
    }

    /// Wraps at least `reach` rows on each side of the caret's, where there are that many.
    fn window(&self, caret: usize, reach: usize) -> Window<'a> {
        let mut covered = self.block(caret);
        let mut rows = VecDeque::from(self.wrap(covered.clone()));
        let mut caret_row = row_of(&rows, caret);
        while caret_row < reach && covered.start > 0 {
            let block = self.block(text::previous(self.draft, covered.start));
            covered.start = block.start;
            for row in self.wrap(block).into_iter().rev() {
                rows.push_front(row);
                caret_row += 1;
            }
        }
        while rows.len() - caret_row <= reach && covered.end <= self.draft.len() {
            let block = self.block(covered.end);
            covered.end = block.end;
            rows.extend(self.wrap(block));
        }
        let before_caret = rows[caret_row].iter().take_while(|glyph| glyph.at < caret);
        let caret_column = before_caret.map(|glyph| glyph.width).sum();
        Window { rows, caret_row, caret_column, covered }
    }

    /// The line around `at` with one byte for its end, or the part of it that is wrapped alone.
    fn block(&self, at: usize) -> Range<usize> {
        let line = text::line(self.draft, at);
        let mut start = line.start;
        for cut in line.clone().step_by(BLOCK).map(|cut| text::snap(self.draft, cut)) {
            if cut > at {
                return start..cut;
            }
            start = cut;
        }
        start..line.end + 1
    }

    fn wrap(&self, block: Range<usize>) -> Vec<GlyphRow<'a>> {
        let width = self.width.max(1);
        let source = &self.draft[block.start..block.end.min(self.draft.len())];
        let draft_end = (block.end > self.draft.len()).then_some((source.len(), "\n"));
        let (mut rows, mut row) = (Vec::new(), GlyphRow::new());
        // `word` is the index of the first glyph that moves down if the row overflows.
        let (mut column, mut word) = (0, 0);
        for (offset, grapheme) in source.grapheme_indices(true).chain(draft_end) {
            let (shape, mut cells) = self.measure(grapheme, width);
            // Ideographs, emoji and folds need no space to break at.
            let stands_alone = cells > 1;
            if stands_alone {
                word = row.len();
            }
            if column + cells > width {
                let carried = row.split_off(if word == 0 { row.len() } else { word });
                rows.push(std::mem::replace(&mut row, carried));
                (column, word) = (row.iter().map(|glyph| glyph.width).sum(), 0);
            }
            if grapheme == "\t" {
                cells = (TAB_STOP - column % TAB_STOP).min(width - column);
            }
            row.push(Glyph { at: block.start + offset, width: cells, shape });
            column += cells;
            if stands_alone || matches!(shape, Shape::Blank) {
                word = row.len();
            }
        }
        rows.push(row);
        rows
    }

    fn measure(&self, grapheme: &'a str, width: usize) -> (Shape<'a>, usize) {
        if let Some(fold) = grapheme.chars().next().and_then(|c| self.folds.get(c)) {
            let label = &fold.label[..fold.label.len().min(width)];
            return (Shape::Fold(label), label.len());
        }
        match (grapheme, grapheme.width()) {
            ("\n", _) => (Shape::LineEnd, 1),
            (" " | "\t", _) => (Shape::Blank, 1),
            (_, cells) if (1..=width).contains(&cells) => (Shape::Text(grapheme), cells),
            _ => (Shape::Text(UNSHOWABLE), 1),
        }
    }

    fn draw(&self, row: &GlyphRow) -> Vec<Segment> {
        let mut segments = Vec::new();
        for glyph in row.iter().take(self.width) {
            let text = match glyph.shape {
                Shape::Text(text) => text,
                Shape::Blank => &" ".repeat(glyph.width),
                Shape::Fold(label) => {
                    segments.push(Segment::Fold(label.to_owned()));
                    continue;
                }
                Shape::LineEnd => break,
            };
            match segments.last_mut() {
                Some(Segment::Text(last)) => last.push_str(text),
                _ => segments.push(Segment::Text(text.to_owned())),
            }
        }
        segments
    }
}

fn row_of(rows: &VecDeque<GlyphRow>, at: usize) -> usize {
    rows.partition_point(|row| row[0].at <= at).saturating_sub(1)
}
