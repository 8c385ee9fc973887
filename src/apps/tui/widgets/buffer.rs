//! Lets a view be written with ratatui's own widgets.

use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::canvas::Lines;

/// What `draw` leaves in a buffer of that size, as rows for our painters. Its text must be clean.
pub fn render(width: usize, height: usize, draw: impl FnOnce(Rect, &mut Buffer)) -> Lines {
    let area = Rect::new(0, 0, cells(width.max(1)), cells(height));
    let mut buffer = Buffer::empty(area);
    draw(area, &mut buffer);
    buffer.content.chunks(area.width.into()).map(line_of).collect()
}

/// A count of columns or rows, as ratatui takes it.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

fn line_of(row: &[Cell]) -> Line<'static> {
    let is_blank = |cell: &Cell| cell.symbol() == " " && style_of(cell) == Style::new();
    let end = row.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1);
    let mut spans: Vec<Span> = Vec::new();
    let mut column = 0;
    while column < end {
        let cell = &row[column];
        let style = style_of(cell);
        match spans.last_mut() {
            Some(span) if span.style == style => span.content.to_mut().push_str(cell.symbol()),
            _ => spans.push(Span::styled(cell.symbol().to_owned(), style)),
        }
        // The cells that a wide character covers hold nothing of their own.
        column += usize::from(cell.symbol().cell_width().max(1));
    }
    spans.into()
}

/// A cell says "the default colour" where a span says nothing.
fn style_of(cell: &Cell) -> Style {
    let chosen = |color: Color| (color != Color::Reset).then_some(color);
    Style { fg: chosen(cell.fg), bg: chosen(cell.bg), ..Style::new().add_modifier(cell.modifier) }
}

#[cfg(test)]
mod tests {
    use ratatui::style::Stylize;
    use ratatui::widgets::{Paragraph, Widget};

    use super::*;

    #[test]
    fn text_and_styles_come_back_as_they_went_in() {
        let line = Line::from(vec!["你好 ".red().bold(), "e\u{301}👩‍🔬".into()]);
        let rows = render(20, 2, |area, buffer| Paragraph::new(line.clone()).render(area, buffer));
        assert_eq!(rows, [line, Line::default()]);
    }
}
