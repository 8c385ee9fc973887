//! A line measured into cells, with everything that a terminal could act on taken out.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::pen::Pen;
use crate::apps::tui::render::link;

/// Never ends in a blank.
#[derive(Clone, Debug, Default, Eq)]
pub struct MeasuredRow {
    text: Arc<str>,
    cells: Arc<[MeasuredCell]>,
    fill: Option<Fill>,
}

/// Spaces with a background that go on after a row's last cell. A terminal paints any number of
/// them for a few bytes, and they are not part of what is copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    pub pen: Pen,
    pub width: usize,
}

impl PartialEq for MeasuredRow {
    fn eq(&self, other: &Self) -> bool {
        // Most rows of a frame are clones of the last frame's, and need no look at their cells.
        let same_cells = || Arc::ptr_eq(&self.cells, &other.cells) || self.cells == other.cells;
        self.text == other.text && self.fill == other.fill && same_cells()
    }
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
    /// The bytes of the whole link that it is part of.
    link: Option<Range<usize>>,
}

/// One grapheme in its place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Glyph<'a> {
    pub text: &'a str,
    pub column: usize,
    pub width: usize,
    pub pen: Pen,
    /// The text of the link that it is part of.
    pub link: Option<&'a str>,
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
            let style = line.style.patch(span.style);
            let look = (Pen::from(style), link::is_marked(style));
            span.content
                .graphemes(true)
                .map(move |text| (if text == "\t" { " " } else { text }, look))
        });
        let printable = graphemes.filter(|(text, _)| !text.contains(char::is_control));
        for (text, (pen, is_link)) in printable {
            let taken = width..width + text.width();
            if taken.end > columns {
                // Half of a link would lead astray.
                for cell in cells.iter_mut().rev().take_while(|it| is_link && it.link.is_some()) {
                    cell.link = None;
                }
                break;
            }
            if !taken.is_empty() {
                let pen = if text == " " && !pen.marks_blanks() { Pen::default() } else { pen };
                let bytes = whole.len()..whole.len() + text.len();
                whole.push_str(text);
                width = taken.end;
                let link = is_link.then(|| bytes.clone());
                cells.push(MeasuredCell { bytes, columns: taken, pen, link });
            }
        }
        join_links(&mut cells);
        while cells.pop_if(|cell| cell.in_text(&whole).is_blank()).is_some() {}
        let fill = take_fill(&mut cells, &whole);
        let end = cells.last().map_or(0, |cell| cell.bytes.end);
        let end = cells.last().and_then(|cell| cell.link.clone()).map_or(end, |link| link.end);
        Self { text: whole[..end].into(), cells: cells.into(), fill }
    }

    pub fn fill(&self) -> Option<Fill> {
        self.fill
    }

    /// The width with the fill.
    pub fn filled_width(&self) -> usize {
        self.width() + self.fill.map_or(0, |fill| fill.width)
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

/// Gives each cell of a link the bytes of all of it.
fn join_links(cells: &mut [MeasuredCell]) {
    for run in cells.chunk_by_mut(|a, b| a.link.is_some() && b.link.is_some()) {
        let bytes = run[0].bytes.start..run[run.len() - 1].bytes.end;
        for link in run.iter_mut().filter_map(|cell| cell.link.as_mut()) {
            link.clone_from(&bytes);
        }
    }
}

/// Takes the coloured spaces off the end. The first of them stays, so that no such row is empty.
fn take_fill(cells: &mut Vec<MeasuredCell>, text: &str) -> Option<Fill> {
    let pen = cells.last()?.pen;
    let is_filler = |cell: &&MeasuredCell| cell.pen == pen && cell.in_text(text).text == " ";
    let width = cells.iter().rev().take_while(is_filler).count().saturating_sub(1);
    if width == 0 || !pen.erases_as_it_writes() {
        return None;
    }
    cells.truncate(cells.len() - width);
    Some(Fill { pen, width })
}

impl MeasuredCell {
    fn in_text<'a>(&self, text: &'a str) -> Glyph<'a> {
        Glyph {
            text: &text[self.bytes.clone()],
            column: self.columns.start,
            width: self.columns.len(),
            pen: self.pen,
            link: self.link.clone().map(|bytes| &text[bytes]),
        }
    }
}
