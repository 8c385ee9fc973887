//! The painter for the alternate screen.

use super::canvas::{Canvas, Visibility};
use super::row::Row;
use super::{Extent, Frame};
use crate::seams::terminal::Size;

pub struct Screen {
    extent: Extent,
    canvas: Option<Canvas>,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        Self { extent: size.into(), canvas: None }
    }

    /// Shows `frame` from the top left corner.
    pub fn paint(&mut self, out: &mut Vec<u8>, frame: &Frame) {
        let start = out.len();
        let Extent { columns, rows } = self.extent;
        let canvas = self.canvas.get_or_insert_with(|| {
            out.extend(b"\x1b[H");
            Canvas::begin(out, columns, 0)
        });
        let mut target: Vec<_> =
            frame.rows.iter().take(rows).map(|line| Row::clipped(line, columns)).collect();
        target.resize(rows, Row::default());
        canvas.update(out, target);
        if let Some(at) = frame.cursor {
            canvas.go(out, usize::from(at.x).min(columns - 1), usize::from(at.y).min(rows - 1));
        }
        canvas.present(out, start, frame.cursor.map_or(Visibility::Hidden, |_| Visibility::Shown));
    }

    pub fn resize(&mut self, size: Size) {
        *self = Self::new(size);
    }

    /// Forgets what is shown, so that the next paint draws all of it.
    pub fn reset(&mut self) {
        self.canvas = None;
    }
}
