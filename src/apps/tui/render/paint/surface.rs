//! Rows at the bottom of a terminal, and the fewest bytes that turn them into other rows.
//!
//! Where the rows are on the screen is never known, so every vertical move is relative. They all
//! fit on the screen at once, and everything below them is blank.

use std::iter::repeat_n;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use similar::DiffOp;

use super::pen::Pen;
use super::row::{Glyph, MeasuredRow};
use crate::apps::tui::render::link;
use crate::support::diff;

/// Moving rows pays when they hold at least this many cells.
const WORTH_MOVING: usize = 12;
/// Stepping over this many cells or rows one by one is no longer than a sequence that jumps them.
const SHORT_STEP: usize = 3;
/// A frame of more bytes than this may be shown half drawn, unless the terminal is told to wait.
const LARGE_FRAME: usize = 1024;

const ERASE_RIGHT: &[u8] = b"\x1b[K";
const ERASE_BELOW: &[u8] = b"\x1b[J";

#[derive(Default)]
pub struct Surface {
    columns: usize,
    rows: Vec<MeasuredRow>,
    /// How far below the first row the screen is known to go without scrolling.
    depth: usize,
    y: usize,
    /// Unknown after the last column is written, where terminals differ.
    x: Option<usize>,
    pen: Pen,
    /// The text of the link that is being written.
    link: Option<String>,
    /// Where the paths in links start from, if the terminal can reach them.
    pub link_folder: Option<Arc<Path>>,
    cursor: Option<Visibility>,
    /// The painter turns wrapping off, and wants every glyph in its column whatever came before.
    pub is_grid: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    Hidden,
}

/// A run of rows that is at `old` and is wanted at `new`.
#[derive(Clone, Copy, Default)]
struct Anchor {
    old: usize,
    new: usize,
}

impl Surface {
    /// Starts a blank surface `rise` rows above the cursor, assuming nothing about the terminal.
    pub fn begin(out: &mut Vec<u8>, columns: usize, rise: usize) -> Self {
        let mut surface = Self { columns, y: rise, ..Self::default() };
        out.extend(b"\x1b[m");
        surface.erase_from(out, 0);
        surface
    }

    pub fn rows(&self) -> &[MeasuredRow] {
        &self.rows
    }

    /// The cursor's column and row.
    pub fn position(&self) -> (usize, usize) {
        (self.x.unwrap_or(0), self.y)
    }

    /// Shows `target`: at least one row, and no more than the screen has.
    pub fn update(&mut self, out: &mut Vec<u8>, target: Vec<MeasuredRow>) {
        self.align(out, &target);
        self.rows.resize(target.len(), MeasuredRow::default());
        let shown = mem::take(&mut self.rows);
        for (y, (old, new)) in
            shown.iter().zip(&target).enumerate().filter(|(_, (old, new))| old != new)
        {
            self.repaint(out, y, old, new);
        }
        self.rows = target;
    }

    /// Writes `row` over the blank rows from `y` on, and lets the terminal wrap it.
    pub fn spill(&mut self, out: &mut Vec<u8>, y: usize, row: &MeasuredRow) {
        self.go(out, 0, y);
        row.glyphs().for_each(|glyph| self.put(out, glyph));
        self.fill(out, row);
        self.y += row.wrapped_height(self.columns) - 1;
        self.depth = self.depth.max(self.y);
    }

    /// Replaces the surface with `rows`, of any number and width, and starts a blank one under them.
    pub fn print(&mut self, out: &mut Vec<u8>, rows: &[MeasuredRow]) {
        self.erase_from(out, 0);
        for row in rows {
            self.spill(out, 0, row);
            self.lift_pen(out);
            out.extend(b"\r\n");
            (self.x, self.y, self.depth) = (Some(0), 0, 0);
        }
    }

    /// Leaves the first `count` rows to the terminal. The cursor must be below them.
    pub fn release(&mut self, count: usize) {
        self.rows.drain(..count);
        self.y -= count;
        self.depth -= count;
    }

    /// Erases everything, and leaves the cursor and the style as a shell expects them.
    pub fn end(mut self, out: &mut Vec<u8>) {
        self.erase_from(out, 0);
        self.pen.change(out, Pen::default());
        self.set_cursor(out, Visibility::Shown);
    }

    /// Ends the frame that began at `out[start]`.
    pub fn present(&mut self, out: &mut Vec<u8>, start: usize, cursor: Visibility) {
        // A terminal that grows fills its new cells with the current background.
        self.lift_pen(out);
        let is_large = out.len() - start > LARGE_FRAME;
        if is_large {
            out.splice(start..start, *b"\x1b[?2026h\x1b[?25l");
            self.cursor = Some(Visibility::Hidden);
        }
        self.set_cursor(out, cursor);
        if is_large {
            out.extend(b"\x1b[?2026l");
        }
    }

    /// Moves the cursor, scrolling with plain newlines if the screen ends above row `y`.
    pub fn go(&mut self, out: &mut Vec<u8>, x: usize, y: usize) {
        match self.x {
            Some(from) if from == x => {}
            _ if x == 0 => out.push(b'\r'),
            Some(from) if from > x && from - x <= SHORT_STEP => {
                out.extend(repeat_n(0x08, from - x))
            }
            Some(from) if from < x && x - from < 10 => control(out, x - from, 'C'),
            _ => control(out, x + 1, 'G'),
        }
        if y > self.depth {
            self.lift_pen(out);
        }
        if y < self.y {
            control(out, self.y - y, 'A');
        } else if y > self.depth || y - self.y <= SHORT_STEP {
            out.extend(repeat_n(b'\n', y - self.y));
        } else {
            control(out, y - self.y, 'B');
        }
        (self.x, self.y, self.depth) = (Some(x), y, self.depth.max(y));
    }

    /// Deletes and inserts lines, so that rows which only moved need no repainting.
    fn align(&mut self, out: &mut Vec<u8>, target: &[MeasuredRow]) {
        let mut anchors = vec![Anchor::default()];
        for operation in diff::operations(&self.rows, target, None) {
            if let DiffOp::Equal { old_index: old, new_index: new, len } = operation
                && target[new..new + len].iter().map(MeasuredRow::width).sum::<usize>()
                    >= WORTH_MOVING
            {
                anchors.push(Anchor { old, new });
            }
        }

        // Shrink before growing, so that no row is ever pushed off the screen.
        let last = anchors[anchors.len() - 1];
        let wanted = last.old + target.len() - last.new;
        if self.rows.iter().skip(wanted).any(|row| row.width() > 0) {
            self.erase_from(out, wanted);
        }
        self.rows.truncate(wanted);
        let gaps = anchors
            .windows(2)
            .map(|pair| (pair[1], pair[1].old - pair[0].old, pair[1].new - pair[0].new));
        for (anchor, old, new) in gaps.clone().rev().filter(|(_, old, new)| old > new) {
            self.delete(out, anchor.old - (old - new), old - new);
        }
        for (anchor, old, new) in gaps.filter(|(_, old, new)| new > old) {
            self.insert(out, anchor.new - (new - old), new - old);
        }
    }

    fn delete(&mut self, out: &mut Vec<u8>, y: usize, count: usize) {
        // A line deleted from the very top of the screen goes to scrollback in many terminals.
        let y = y.max(1);
        self.go(out, 0, y);
        self.lift_pen(out);
        control(out, count, 'M');
        self.rows.drain(y..y + count);
    }

    fn insert(&mut self, out: &mut Vec<u8>, y: usize, count: usize) {
        let bottom = self.rows.len() + count - 1;
        if bottom > self.depth {
            self.go(out, 0, bottom);
        }
        self.go(out, 0, y);
        self.lift_pen(out);
        control(out, count, 'L');
        self.rows.splice(y..y, repeat_n(MeasuredRow::default(), count));
    }

    fn erase_from(&mut self, out: &mut Vec<u8>, y: usize) {
        self.go(out, 0, y);
        self.lift_pen(out);
        if y == 0 {
            // tmux copies the screen to scrollback when it is erased from the top left corner.
            out.extend([ERASE_RIGHT, b"\x1b[C", ERASE_BELOW, b"\r"].concat());
        } else {
            out.extend(ERASE_BELOW);
        }
        self.rows.truncate(y);
    }

    fn repaint(&mut self, out: &mut Vec<u8>, y: usize, old: &MeasuredRow, new: &MeasuredRow) {
        // tmux reflows a row at the length that it had before an erase, unless all of it was erased.
        if old.width() > 2 * new.width() || old.is_disputed() || new.is_disputed() {
            self.go(out, 0, y);
            self.erase_right(out);
            return self.draw(out, y, new);
        }
        let glyphs: Vec<_> = new.glyphs().collect();
        let mut next = 0;
        for (index, &glyph) in glyphs.iter().enumerate().filter(|(_, glyph)| !old.has(glyph)) {
            let skipped = &glyphs[next..index];
            if next > 0
                && skipped.len() <= SHORT_STEP
                && skipped.iter().all(|glyph| self.suits(glyph))
            {
                for &glyph in skipped {
                    self.put(out, glyph);
                }
            }
            self.go(out, glyph.column, y);
            self.put(out, glyph);
            next = index + 1;
        }
        if old.filled_width() > new.filled_width() && new.width() < self.columns {
            self.go(out, new.width(), y);
            self.erase_right(out);
        }
        let is_filled_already = old.fill() == new.fill() && old.width() == new.width();
        if new.fill().is_some() && !is_filled_already && new.width() < self.columns {
            self.go(out, new.width(), y);
            self.fill(out, new);
        }
    }

    /// Paints the row's fill by erasing with its pen. The cursor must be just after its last cell.
    fn fill(&mut self, out: &mut Vec<u8>, row: &MeasuredRow) {
        if let Some(fill) = row.fill()
            && row.widest() < self.columns
        {
            self.pen.change(out, fill.pen);
            control(out, fill.width, 'X');
        }
    }

    /// Draws a whole row from its first column, in a way that survives any opinion on its width.
    fn draw(&mut self, out: &mut Vec<u8>, y: usize, row: &MeasuredRow) {
        let may_wrap = !self.is_grid && row.widest() > self.columns;
        if may_wrap {
            out.extend(b"\x1b[?7l");
        }
        // Text after a glyph that may be drawn too wide is left to shift, so as not to cover it.
        let mut may_have_shifted = false;
        for glyph in row.glyphs() {
            if !may_have_shifted {
                self.go(out, glyph.column, y);
            }
            self.put(out, glyph);
            may_have_shifted |= glyph.legacy_width() > glyph.width;
        }
        self.fill(out, row);
        if may_wrap {
            out.extend(b"\x1b[?7h");
        }
    }

    fn put(&mut self, out: &mut Vec<u8>, glyph: Glyph) {
        if !self.suits(&glyph) {
            self.pen.change(out, glyph.pen);
        }
        self.set_link(out, glyph.link);
        out.extend(glyph.text.bytes());
        self.x = self
            .x
            .map(|x| x + glyph.width)
            .filter(|&x| x < self.columns && glyph.width == glyph.legacy_width())
            .filter(|_| !self.is_grid || glyph.is_familiar());
    }

    /// Starts or ends a link with OSC 8.
    fn set_link(&mut self, out: &mut Vec<u8>, text: Option<&str>) {
        if self.link.as_deref() != text {
            let target = text.and_then(|text| link::target(text, self.link_folder.as_deref()));
            let target = target.map(String::from).unwrap_or_default();
            out.extend(format!("\x1b]8;;{target}\x1b\\").bytes());
            self.link = text.map(str::to_owned);
        }
    }

    fn suits(&self, glyph: &Glyph) -> bool {
        glyph.pen == self.pen || (glyph.is_blank() && !self.pen.marks_blanks())
    }

    fn erase_right(&mut self, out: &mut Vec<u8>) {
        self.lift_pen(out);
        out.extend(ERASE_RIGHT);
    }

    /// Keeps the pen's background and link out of cells that are about to be erased or scrolled in.
    fn lift_pen(&mut self, out: &mut Vec<u8>) {
        self.set_link(out, None);
        if self.pen.marks_blanks() {
            self.pen.change(out, Pen::default());
        }
    }

    fn set_cursor(&mut self, out: &mut Vec<u8>, cursor: Visibility) {
        if self.cursor.replace(cursor) != Some(cursor) {
            out.extend(match cursor {
                Visibility::Shown => b"\x1b[?25h",
                Visibility::Hidden => b"\x1b[?25l",
            });
        }
    }
}

fn control(out: &mut Vec<u8>, count: usize, action: char) {
    let sequence =
        if count == 1 { format!("\x1b[{action}") } else { format!("\x1b[{count}{action}") };
    out.extend(sequence.bytes());
}
