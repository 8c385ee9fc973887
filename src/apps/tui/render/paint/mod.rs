//! Styled lines to terminal bytes.
//!
//! A painter does no I/O: it appends to a buffer, and remembers what the terminal shows once all
//! of that has been written. So an app that falls behind skips a call to `paint`, never its bytes.

mod pen;
mod plain;
mod row;
mod screen;
mod scrolling;
mod surface;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ratatui::layout::Position;
use ratatui::text::Line;

pub use self::plain::Plain;
pub use self::screen::FullscreenPainter;
pub use self::scrolling::Scrolling;
use crate::seams::terminal::Size;
use crate::support::text::printable;

/// Rows to show, from the left edge and clipped at the right one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub rows: Vec<Line<'static>>,
    /// The cell of `rows` that has the real cursor. `None` hides it.
    pub cursor: Option<Position>,
}

impl Frame {
    /// Puts `below` under these rows. Its cursor, if it has one, becomes the frame's.
    pub fn stack(&mut self, below: impl Into<Self>) {
        let below = below.into();
        let top = u16::try_from(self.rows.len()).unwrap_or(u16::MAX);
        let moved = below.cursor.map(|at| Position::new(at.x, at.y.saturating_add(top)));
        self.cursor = moved.or(self.cursor);
        self.rows.extend(below.rows);
    }

    /// Makes it exactly `height` rows, from the top.
    pub fn fit(&mut self, height: usize) {
        self.rows.resize(height, Line::default());
        self.cursor.take_if(|at| usize::from(at.y) >= height);
    }

    /// Takes up to `count` rows off the top, stopping short of the cursor's.
    pub fn drop_top(&mut self, count: usize) {
        let count = count.min(self.cursor.map_or(self.rows.len(), |at| at.y.into()));
        self.rows.drain(..count);
        if let Some(at) = &mut self.cursor {
            at.y -= count as u16;
        }
    }
}

impl From<Vec<Line<'static>>> for Frame {
    fn from(rows: Vec<Line<'static>>) -> Self {
        Self { rows, cursor: None }
    }
}

/// A size to index with, at least one cell each way.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Extent {
    columns: usize,
    rows: usize,
}

impl From<Size> for Extent {
    fn from(size: Size) -> Self {
        Self { columns: size.columns.max(1).into(), rows: size.rows.max(1).into() }
    }
}

/// Offers `text` to the clipboard with OSC 52. Nothing tells whether the terminal took it.
pub fn copy(out: &mut Vec<u8>, text: &str) {
    out.extend(format!("\x1b]52;c;{}\x07", STANDARD.encode(text)).bytes());
}

pub fn title(out: &mut Vec<u8>, text: &str) {
    const MAX_CHARACTERS: usize = 120;
    let text = text.chars().take(MAX_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c });
    out.extend(format!("\x1b]2;{}\x07", printable(&String::from_iter(text))).bytes());
}

pub fn bell(out: &mut Vec<u8>) {
    out.push(0x07);
}

#[cfg(test)]
mod tests;
