//! A line measured into cells, with everything that a terminal could act on taken out.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::pen::Pen;

/// Never ends in a blank.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MeasuredRow {
    text: Arc<str>,
    cells: Arc<[MeasuredCell]>,
}

impl Hash for MeasuredRow {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

/// Measures frame after frame. Most lines of one were in the one before.
#[derive(Default)]
pub struct RowMeasurer {
    columns: usize,
    last: Vec<(Line<'static>, MeasuredRow)>,
}

impl RowMeasurer {
    pub fn measure(&mut self, lines: &[Line<'static>], columns: usize) -> Vec<MeasuredRow> {
        let mut known = std::mem::take(&mut self.last);
        if std::mem::replace(&mut self.columns, columns) != columns {
            known.clear();
        }
        self.last.extend(lines.iter().map(
            |line| match known.iter().position(|it| it.0 == *line) {
                Some(at) => known.remove(at),
                None => (line.clone(), MeasuredRow::clipped(line, columns)),
            },
        ));
        self.last.iter().map(|(_, row)| row.clone()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct MeasuredCell {
    bytes: Range<usize>,
    columns: Range<usize>,
    pen: Pen,
}

/// One grapheme in its place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Glyph<'a> {
    pub text: &'a str,
    pub column: usize,
    pub width: usize,
    pub pen: Pen,
}

impl Glyph<'_> {
    pub fn is_blank(&self) -> bool {
        self.text == " " && self.pen == Pen::default()
    }

    /// Whether it is old and common enough that every terminal's tables give it our width.
    pub fn is_familiar(&self) -> bool {
        self.text.chars().all(|c| {
            matches!(c, ..'\u{300}' | 'Α'..='ѿ' | '‐'..='‽' | '─'..='◯' | '✓' | '✗' | 'ぁ'..='ゔ' | '一'..='龥')
        })
    }

    /// The width in a terminal that measures code points and not graphemes, as many still do.
    pub fn legacy_width(&self) -> usize {
        self.text.chars().filter_map(UnicodeWidthChar::width).sum()
    }
}

impl MeasuredRow {
    pub fn whole(line: &Line) -> Self {
        Self::clipped(line, usize::MAX)
    }

    pub fn clipped(line: &Line, columns: usize) -> Self {
        let (mut whole, mut cells, mut width) = (String::new(), Vec::<MeasuredCell>::new(), 0);
        let graphemes = line.spans.iter().flat_map(|span| {
            let pen = Pen::from(line.style.patch(span.style));
            span.content
                .graphemes(true)
                .map(move |text| (if text == "\t" { " " } else { text }, pen))
        });
        for (text, pen) in graphemes.filter(|(text, _)| !text.contains(char::is_control)) {
            let taken = width..width + text.width();
            if taken.end > columns {
                break;
            }
            if !taken.is_empty() {
                let pen = if text == " " && !pen.marks_blanks() { Pen::default() } else { pen };
                let bytes = whole.len()..whole.len() + text.len();
                whole.push_str(text);
                width = taken.end;
                cells.push(MeasuredCell { bytes, columns: taken, pen });
            }
        }
        let blanks = cells.iter().rev().take_while(|cell| cell.in_text(&whole).is_blank()).count();
        Self {
            text: whole[..whole.len() - blanks].into(),
            cells: cells[..cells.len() - blanks].into(),
        }
    }

    pub fn glyphs(&self) -> impl DoubleEndedIterator<Item = Glyph<'_>> {
        self.cells.iter().map(|cell| cell.in_text(&self.text))
    }

    /// Whether this row already shows `glyph` in its place.
    pub fn has(&self, glyph: &Glyph) -> bool {
        let found = self.cells.binary_search_by_key(&glyph.column, |cell| cell.columns.start);
        found.is_ok_and(|index| self.cells[index].in_text(&self.text) == *glyph)
    }

    pub fn width(&self) -> usize {
        self.cells.last().map_or(0, |cell| cell.columns.end)
    }

    /// The most cells that any terminal gives this row.
    pub fn widest(&self) -> usize {
        self.glyphs().map(|glyph| glyph.width.max(glyph.legacy_width())).sum()
    }

    /// Whether terminals disagree on where this row's glyphs fall, as they do on joined emoji.
    pub fn is_disputed(&self) -> bool {
        self.glyphs().any(|glyph| glyph.width != glyph.legacy_width())
    }

    /// On which of its rows the cell at `column` lands, if this one wraps at `columns`.
    pub fn wrapped_row_of(&self, column: usize, columns: usize) -> usize {
        let (mut row, mut used) = (0, 0);
        for glyph in self.glyphs().take_while(|glyph| glyph.column <= column) {
            if used > 0 && used + glyph.width > columns {
                (row, used) = (row + 1, 0);
            }
            used += glyph.width;
        }
        row
    }

    pub fn wrapped_height(&self, columns: usize) -> usize {
        self.wrapped_row_of(usize::MAX, columns) + 1
    }
}

impl MeasuredCell {
    fn in_text<'a>(&self, text: &'a str) -> Glyph<'a> {
        Glyph {
            text: &text[self.bytes.clone()],
            column: self.columns.start,
            width: self.columns.len(),
            pen: self.pen,
        }
    }
}
