//! The one list: a selection, the window that follows it, and the pointer that marks it.

use std::ops::Range;

use ratatui::text::Line;
use ratatui::widgets::{self, HighlightSpacing, ListState, StatefulWidget};

use super::buffer;
use super::canvas::{Canvas, Lines};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::text;

/// It holds places and not items, so a list of any length costs only the rows in sight.
#[derive(Default)]
pub struct List {
    selected: usize,
    in_sight: Range<usize>,
}

/// What moving past the first or the last item does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ends {
    Stop,
    Wrap,
}

/// How the pointer is set off from the edge and from its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointer {
    Tight,
    Flush,
    Indented,
    /// Its room is kept, but the keys are elsewhere.
    Hidden,
}

/// Draws the item at a place. It is told whether the pointer is on it.
pub type RowView<'a> = &'a dyn Fn(usize, bool, &Canvas) -> Line<'static>;

impl List {
    pub fn selected(&self) -> usize {
        self.selected
    }

    pub fn select(&mut self, place: usize) {
        self.selected = place;
    }

    /// The places that were last drawn.
    pub fn in_sight(&self) -> Range<usize> {
        self.in_sight.clone()
    }

    /// The place of the item that was drawn in that row of the list.
    pub fn place_at(&self, row: usize) -> Option<usize> {
        self.in_sight().nth(row)
    }

    /// Moves among `count` items. Returns whether `nav` is a way to move.
    pub fn navigate(&mut self, nav: Nav, count: usize, ends: Ends) -> bool {
        let last = count.saturating_sub(1);
        let page = self.in_sight.len().max(1);
        let wraps = ends == Ends::Wrap;
        let wanted = match nav {
            Nav::Next | Nav::Advance if wraps && self.selected >= last => 0,
            Nav::Next | Nav::Advance => self.selected + 1,
            Nav::Previous | Nav::Retreat if wraps && self.selected == 0 => last,
            Nav::Previous | Nav::Retreat => self.selected.saturating_sub(1),
            Nav::PageDown => self.selected + page,
            Nav::PageUp => self.selected.saturating_sub(page),
            Nav::First => 0,
            Nav::Last => last,
            _ => return false,
        };
        self.selected = wanted.min(last);
        true
    }

    /// Moves a window of `height` rows over `count` items, no more than the selection needs.
    pub fn scroll(&mut self, count: usize, height: usize) {
        self.scroll_with_margin(count, height, 0);
    }

    /// Like [`Self::scroll`], and keeps `margin` neighbours of the selection in sight.
    pub fn scroll_with_margin(&mut self, count: usize, height: usize, margin: usize) {
        let lowest = (self.selected + margin + 1).saturating_sub(height);
        let highest = self.selected.saturating_sub(margin).min(count.saturating_sub(height));
        let first = self.in_sight.start.max(lowest).min(highest);
        self.in_sight = first..count.min(first + height);
    }

    /// The rows in sight. Call [`Self::scroll`] first.
    pub fn view(&self, pointer: Pointer, canvas: &Canvas, row: RowView) -> Lines {
        let glyph = canvas.theme.glyphs.pointer;
        let symbol = match pointer {
            Pointer::Tight => glyph.to_owned(),
            Pointer::Flush => format!("{glyph} "),
            Pointer::Indented | Pointer::Hidden => format!(" {glyph} "),
        };
        let gutter = text::width(&symbol);
        let inner = canvas.narrowed(gutter);
        let is_pointed_at = |place| place == self.selected && pointer != Pointer::Hidden;
        let rows: Lines =
            self.in_sight().map(|place| row(place, is_pointed_at(place), &inner)).collect();

        // A screen reader must be given the whole of a row, however long.
        let longest = rows.iter().map(text::line_width).max().unwrap_or(0) + gutter;
        let width = if canvas.plain { longest } else { canvas.width };
        let mut state = ListState::default().with_selected(self.in_sight().position(is_pointed_at));
        let list = widgets::List::new(rows)
            .highlight_symbol(canvas.styled("ui.selected", symbol))
            .highlight_spacing(HighlightSpacing::Always);
        buffer::render(width, self.in_sight.len(), |area, buffer| {
            list.render(area, buffer, &mut state);
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apps::tui::widgets::canvas::with_canvas;

    fn shown(list: &mut List) -> Vec<String> {
        list.scroll(5, 2);
        let row = |place: usize, _: bool, _: &Canvas| Line::from(place.to_string());
        let rows = with_canvas(10, 2, |canvas| list.view(Pointer::Hidden, canvas, &row));
        rows.iter().map(|row| row.to_string().trim().to_owned()).collect()
    }

    #[test]
    fn the_window_moves_only_when_the_selection_leaves_it() {
        let mut list = List::default();
        list.navigate(Nav::Previous, 5, Ends::Wrap);
        assert_eq!(shown(&mut list), ["3", "4"]);
        list.navigate(Nav::Next, 5, Ends::Stop);
        list.navigate(Nav::Previous, 5, Ends::Stop);
        assert_eq!(shown(&mut list), ["3", "4"]);
        assert_eq!([list.place_at(0), list.place_at(2)], [Some(3), None]);
        list.navigate(Nav::PageUp, 5, Ends::Stop);
        assert_eq!(shown(&mut list), ["1", "2"]);
    }
}
