//! The painter for screen readers: unstyled lines, in order, and one line of input after them.

use ratatui::text::Line;

use super::row::MeasuredRow;
use super::surface::Surface;
use super::{Extent, Frame};
use crate::seams::terminal::Size;

pub struct Plain {
    columns: usize,
    surface: Option<Surface>,
}

impl Plain {
    pub fn new(size: Size) -> Self {
        Self { columns: Extent::from(size).columns, surface: None }
    }

    /// Prints `finished`, and of `live` only the row with the cursor. Whatever else the user must
    /// hear has to come as finished lines.
    pub fn paint(&mut self, out: &mut Vec<u8>, finished: &[Line], live: &Frame) {
        let surface = self.surface.get_or_insert_with(|| Surface::begin(out, self.columns, 0));
        if !finished.is_empty() {
            surface.print(
                out,
                &Vec::from_iter(finished.iter().map(|line| MeasuredRow::whole(&unstyled(line)))),
            );
        }
        let input = live.cursor.and_then(|at| live.rows.get(usize::from(at.y)));
        let input = input.map(|line| MeasuredRow::clipped(&unstyled(line), self.columns));
        surface.update(out, vec![input.unwrap_or_default()]);
        surface.go(out, live.cursor.map_or(0, |at| usize::from(at.x).min(self.columns - 1)), 0);
    }

    pub fn resize(&mut self, size: Size) {
        *self = Self::new(size);
    }

    /// Forgets the input line after another program has written.
    pub fn reset(&mut self) {
        self.surface = None;
    }

    /// Erases the input line.
    pub fn leave(&mut self, out: &mut Vec<u8>) {
        if let Some(surface) = self.surface.take() {
            surface.end(out);
        }
    }
}

fn unstyled(line: &Line) -> Line<'static> {
    line.to_string().into()
}
