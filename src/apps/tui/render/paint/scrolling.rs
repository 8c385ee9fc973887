//! The painter for the main screen: finished lines go to scrollback, and a live area follows them.

use std::collections::VecDeque;
use std::iter::repeat_n;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use ratatui::text::Line;

use super::row::{MeasuredRow, RowMeasurer};
use super::surface::{Surface, Visibility};
use super::{Extent, Frame};
use crate::seams::terminal::{Overflow, Size};

pub struct Scrolling {
    extent: Extent,
    overflow: Overflow,
    area: Area,
    ruler: RowMeasurer,
    /// Live rows that a shrinking window pushed into scrollback. They cannot be erased, so they
    /// are not drawn a second time.
    stranded: VecDeque<MeasuredRow>,
    /// Where the paths in links start from, if the terminal can reach them.
    pub link_folder: Option<Arc<Path>>,
}

#[derive(Default)]
enum Area {
    #[default]
    Absent,
    Drawn(Surface),
    /// Drawn for another size, and since rearranged by the terminal.
    Resized(Surface),
}

impl Scrolling {
    pub fn new(size: Size, overflow: Overflow) -> Self {
        Self {
            extent: size.into(),
            overflow,
            area: Area::Absent,
            ruler: RowMeasurer::default(),
            stranded: VecDeque::new(),
            link_folder: None,
        }
    }

    /// Prints `finished` once and for all, and shows `live` under it.
    pub fn paint(&mut self, out: &mut Vec<u8>, finished: &[Line], live: &Frame) {
        let start = out.len();
        let mut surface =
            self.take_surface(out).unwrap_or_else(|| Surface::begin(out, self.extent.columns, 0));
        surface.link_folder.clone_from(&self.link_folder);
        let finished = self.unprinted(finished);
        let (rows, cursor) = self.window(live);

        // Rows that finish as they stand cost nothing, and make room for the others.
        let above_cursor = &surface.rows()[..surface.position().1];
        let settled = finished
            .iter()
            .zip(above_cursor)
            .take_while(|(new, old)| new == old && self.fits(new))
            .count();
        surface.release(settled);
        let top = self.draw(out, &mut surface, &finished[settled..], rows);

        // A hidden cursor waits on the first row, which any resize then leaves easy to find.
        let (x, y) = cursor.unwrap_or_default();
        surface.go(out, x, top + y);
        surface.release(top);
        surface.present(out, start, cursor.map_or(Visibility::Hidden, |_| Visibility::Shown));
        self.area = Area::Drawn(surface);
    }

    /// Takes note of a new size. The next paint draws the live area anew.
    pub fn resize(&mut self, size: Size) {
        if mem::replace(&mut self.extent, size.into()) != self.extent
            && let Area::Drawn(surface) | Area::Resized(surface) = mem::take(&mut self.area)
        {
            self.area = Area::Resized(surface);
        }
    }

    /// Forgets the live area after another program has written. The next paint starts on the
    /// cursor's row.
    pub fn reset(&mut self) {
        self.area = Area::Absent;
        self.stranded.clear();
    }

    /// Erases the live area and leaves the cursor where it began. The next paint starts there.
    pub fn leave(&mut self, out: &mut Vec<u8>) {
        if let Some(surface) = self.take_surface(out) {
            surface.end(out);
        }
        self.reset();
    }

    /// Draws both kinds of row, and returns where on the surface the live ones start.
    fn draw(
        &self,
        out: &mut Vec<u8>,
        surface: &mut Surface,
        finished: &[MeasuredRow],
        live: Vec<MeasuredRow>,
    ) -> usize {
        let Extent { columns, rows } = self.extent;
        let top = finished.iter().map(|row| row.wrapped_height(columns)).sum();
        let is_predictable = |row: &MeasuredRow| {
            self.fits(row)
                || row.glyphs().all(|glyph| glyph.width == 1 && glyph.legacy_width() == 1)
        };
        if top + live.len() > rows || !finished.iter().all(is_predictable) {
            surface.print(out, finished);
            surface.update(out, live);
            return 0;
        }

        // A long line must be written in one go to copy as one, so blank rows keep its place.
        let (mut target, mut long) = (Vec::new(), Vec::new());
        for row in finished {
            if self.fits(row) {
                target.push(row.clone());
            } else {
                long.push((target.len(), row));
                target.extend(repeat_n(MeasuredRow::default(), row.wrapped_height(columns)));
            }
        }
        target.extend(live);
        surface.update(out, target);
        for (y, row) in long {
            surface.spill(out, y, row);
        }
        top
    }

    fn fits(&self, row: &MeasuredRow) -> bool {
        row.widest() <= self.extent.columns
    }

    fn unprinted(&mut self, finished: &[Line]) -> Vec<MeasuredRow> {
        let rows = finished.iter().map(MeasuredRow::whole);
        let rows: Vec<_> =
            rows.skip_while(|row| self.stranded.pop_front().as_ref() == Some(row)).collect();
        if !rows.is_empty() {
            self.stranded.clear();
        }
        rows
    }

    /// The part of `live` to show, never empty, and the cursor's place in it.
    fn window(&mut self, live: &Frame) -> (Vec<MeasuredRow>, Option<(usize, usize)>) {
        let Extent { columns, rows } = self.extent;
        let clip = |line| MeasuredRow::clipped(line, columns);
        let Some(last) = live.rows.len().checked_sub(1) else {
            return (vec![MeasuredRow::default()], live.cursor.map(|_| (0, 0)));
        };
        let cursor =
            live.cursor.map(|at| (usize::from(at.x).min(columns - 1), usize::from(at.y).min(last)));
        let height = (rows - 1).max(1);
        let stranded = live
            .rows
            .iter()
            .zip(&self.stranded)
            .take_while(|&(line, row)| clip(line) == *row)
            .count();
        let first = live
            .rows
            .len()
            .saturating_sub(height)
            .max(stranded)
            .min(cursor.map_or(last, |(_, y)| y));
        (
            self.ruler.measure(&live.rows[first..live.rows.len().min(first + height)], columns),
            cursor.map(|(x, y)| (x, y - first)),
        )
    }

    fn take_surface(&mut self, out: &mut Vec<u8>) -> Option<Surface> {
        match mem::take(&mut self.area) {
            Area::Absent => None,
            Area::Drawn(surface) => Some(surface),
            Area::Resized(surface) => Some(self.recover(out, &surface)),
        }
    }

    /// Finds what is left of a live area after a resize, and erases it. Terminals keep the cursor
    /// on its cell and on the screen, so the way up from it can be worked out.
    fn recover(&mut self, out: &mut Vec<u8>, old: &Surface) -> Surface {
        let wrap = match self.overflow {
            Overflow::Reflow => self.extent.columns,
            Overflow::Clip => usize::MAX,
        };
        let (x, y) = old.position();
        // Where terminals differ, as on a cursor past the text, rising too little is the safe error.
        let mut rise = old.rows()[y].wrapped_row_of(x, wrap);
        let mut above = &old.rows()[..y];
        while let [rest @ .., row] = above
            && rise + row.wrapped_height(wrap) < self.extent.rows
        {
            rise += row.wrapped_height(wrap);
            above = rest;
        }
        self.stranded.extend(above.iter().cloned());
        Surface::begin(out, self.extent.columns, rise)
    }
}
