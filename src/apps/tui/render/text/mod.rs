//! Measures, clips and wraps styled lines, by grapheme and terminal cell, at any width.
//!
//! Only [`lines`] and [`one_line`] clean their input. The rest expect text that is already clean.

pub(super) mod flow;
#[cfg(test)]
mod tests;

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

use self::flow::{FlowCell, cells, join};
use super::link;
use super::theme::Theme;
use crate::support::text::printable;

const TAB_STOP: usize = 4;

/// The cells that `text` takes, counted as ratatui's buffer counts them.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        return text.bytes().filter(|byte| !byte.is_ascii_control()).count();
    }
    if text.chars().all(is_whole_grapheme) {
        return text.chars().filter_map(UnicodeWidthChar::width).sum();
    }
    text.graphemes(true).map(grapheme_width).sum()
}

/// Whether it never joins a neighbour. The rules, arrows and marks of every frame are such.
fn is_whole_grapheme(c: char) -> bool {
    matches!(c, ..'\u{300}' | '‐'..='‧' | '←'..='➿')
}

/// The cells that `line` takes.
pub fn line_width(line: &Line) -> usize {
    line.spans.iter().map(|span| width(&span.content)).sum()
}

fn grapheme_width(grapheme: &str) -> usize {
    if grapheme.starts_with(char::is_control) { 0 } else { grapheme.cell_width().into() }
}

/// `line` cut to `width`, ending in the theme's ellipsis if anything was lost.
pub fn clip(line: impl Into<Line<'static>>, width: usize, theme: &Theme) -> Line<'static> {
    let line = line.into();
    if line_width(&line) <= width {
        return line;
    }
    let ellipsis: String = theme.glyphs.ellipsis.chars().take(width).collect();
    let mut cells = cells(&line);
    let kept = flow::fitting(&cells, width - self::width(&ellipsis));
    link::unmark_if_cut(&mut cells, kept);
    let mut spans = join(&cells[..kept]);
    spans.push(Span::styled(ellipsis, link::unmark(cells[kept.saturating_sub(1)].style)));
    Line::from(spans)
}

/// One row with `right` against the right edge. When they do not both fit, `left` gives way first.
pub fn spread(
    left: impl Into<Line<'static>>,
    right: impl Into<Line<'static>>,
    width: usize,
    theme: &Theme,
) -> Line<'static> {
    const GAP: usize = 2;
    let right = clip(right, width, theme);
    let room = width - line_width(&right);
    if room == width {
        return clip(left, width, theme);
    }
    let left = clip(left, room.saturating_sub(GAP), theme);
    let gap = " ".repeat(room - line_width(&left));
    concat([left, gap.into(), right])
}

/// The parts end to end, each keeping its own style.
pub fn concat(parts: impl IntoIterator<Item = Line<'static>>) -> Line<'static> {
    let spans = parts.into_iter().flat_map(|Line { spans, style, .. }| {
        spans.into_iter().map(move |span| Span::styled(span.content, style.patch(span.style)))
    });
    spans.filter(|span| !span.content.is_empty()).collect()
}

/// `line` broken between words, into at least one row. A word wider than a row is folded.
///
/// A row holds at least one grapheme, so it overflows only where that alone is too wide.
pub fn wrap(line: impl Into<Line<'static>>, width: usize) -> Vec<Line<'static>> {
    let line = line.into();
    let mut cells = cells(&line);
    let rows = flow::rows(&cells, width);
    let mut draw = |row: std::ops::Range<usize>| {
        link::unmark_if_cut(&mut cells, row.end);
        join(&cells[row]).into()
    };
    rows.into_iter().map(&mut draw).collect()
}

/// Like [`wrap`], with `first` before the first row and `rest` before the others, within `width`.
pub fn hang(
    line: impl Into<Line<'static>>,
    width: usize,
    first: impl Into<Line<'static>>,
    rest: impl Into<Line<'static>>,
) -> Vec<Line<'static>> {
    let (first, rest) = (first.into(), rest.into());
    let indent = line_width(&first).max(line_width(&rest));
    if indent >= width {
        return wrap(line, width);
    }
    let prefixes = std::iter::once(first).chain(std::iter::repeat(rest));
    prefixes.zip(wrap(line, width - indent)).map(|(prefix, row)| concat([prefix, row])).collect()
}

/// `line` broken at the last cell of each row, as a terminal would, into at least one row.
pub fn fold(line: impl Into<Line<'static>>, width: usize) -> Vec<Line<'static>> {
    let line = line.into();
    if line_width(&line) <= width {
        return vec![line];
    }
    let mut cells = cells(&line);
    let mut rest: &mut [FlowCell] = &mut cells;
    let mut rows = Vec::new();
    while !rest.is_empty() {
        let end = flow::fitting(rest, width).max(1);
        link::unmark_if_cut(rest, end);
        let (row, tail) = rest.split_at_mut(end);
        rows.push(join(row).into());
        rest = tail;
    }
    rows
}

/// `line` on the background of `tint`, which goes on to `width`.
pub fn tinted(line: Line<'static>, tint: Style, width: usize) -> Line<'static> {
    let spaces = " ".repeat(width.saturating_sub(line_width(&line)));
    concat([concat([line, spaces.into()]).style(tint)])
}

/// Untrusted text as lines in one style. A final newline adds no line.
pub fn lines(text: &str, style: Style) -> Vec<Line<'static>> {
    printable(text).lines().map(|line| Span::styled(expand_tabs(line), style).into()).collect()
}

/// One line with spaces up to the next tab stop in place of each tab.
pub fn expand_tabs(line: &str) -> String {
    let mut expanded = String::with_capacity(line.len());
    for piece in line.split_inclusive('\t') {
        let text = piece.trim_end_matches('\t');
        expanded.push_str(text);
        if text.len() < piece.len() {
            expanded.extend(std::iter::repeat_n(' ', TAB_STOP - width(text) % TAB_STOP));
        }
    }
    expanded
}
