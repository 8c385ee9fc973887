//! The painter for the alternate screen.

use std::path::Path;
use std::sync::Arc;

use super::row::{MeasuredRow, RowMeasurer};
use super::surface::{Surface, Visibility};
use super::{Extent, Frame};
use crate::seams::terminal::Size;

pub struct FullscreenPainter {
    extent: Extent,
    surface: Option<Surface>,
    ruler: RowMeasurer,
    /// Where the paths in links start from, if the terminal can reach them.
    pub link_folder: Option<Arc<Path>>,
}

impl FullscreenPainter {
    pub fn new(size: Size) -> Self {
        Self {
            extent: size.into(),
            surface: None,
            ruler: RowMeasurer::default(),
            link_folder: None,
        }
    }

    /// Shows `frame` from the top left corner.
    pub fn paint(&mut self, out: &mut Vec<u8>, frame: &Frame) {
        let start = out.len();
        let Extent { columns, rows } = self.extent;
        let surface = self.surface.get_or_insert_with(|| {
            out.extend(b"\x1b[H");
            let mut surface = Surface::begin(out, columns, 0);
            surface.is_grid = true;
            surface
        });
        surface.link_folder.clone_from(&self.link_folder);
        let mut target = self.ruler.measure(&frame.rows[..frame.rows.len().min(rows)], columns);
        target.resize(rows, MeasuredRow::default());
        surface.update(out, target);
        // A glyph that the terminal draws wider than we think must not wrap: moves are relative,
        // so every later frame would be a row out.
        if !out[start..].is_ascii() {
            out.splice(start..start, *b"\x1b[?7l");
            out.extend(b"\x1b[?7h");
        }
        if let Some(at) = frame.cursor {
            surface.go(out, usize::from(at.x).min(columns - 1), usize::from(at.y).min(rows - 1));
        }
        surface.present(out, start, frame.cursor.map_or(Visibility::Hidden, |_| Visibility::Shown));
    }

    pub fn resize(&mut self, size: Size) {
        *self = Self::new(size);
    }

    /// Forgets what is shown, so that the next paint draws all of it.
    pub fn reset(&mut self) {
        self.surface = None;
    }
}
