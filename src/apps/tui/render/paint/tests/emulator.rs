//! A terminal emulator that painters are checked against.

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::Processor;

use crate::seams::terminal::{Overflow, Size};

pub struct Emulator {
    term: Term<VoidListener>,
    parser: Processor,
    overflow: Overflow,
}

impl Emulator {
    pub fn new(size: Size, overflow: Overflow) -> Self {
        let term = Term::new(Config::default(), &dimensions(size), VoidListener);
        Self { term, parser: Processor::new(), overflow }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.parser.advance(&mut self.term, bytes);
    }

    pub fn resize(&mut self, size: Size) {
        match self.overflow {
            // `Term` always reflows its main screen, but its grid can be told not to.
            Overflow::Clip => {
                let mut grid = self.term.grid().clone();
                grid.resize(false, size.rows.into(), size.columns.into());
                self.term = Term::new(Config::default(), &dimensions(size), VoidListener);
                *self.term.grid_mut() = grid;
            }
            Overflow::Reflow => self.term.resize(dimensions(size)),
        }
    }

    /// Scrollback and screen as a selection would copy them, without the blank lines at the end.
    pub fn lines(&self) -> Vec<String> {
        let grid = self.term.grid();
        let mut text = String::new();
        for y in grid.topmost_line().0..=grid.bottommost_line().0 {
            let row = &grid[Line(y)];
            let spacers = Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER;
            for cell in row.into_iter().filter(|cell| !cell.flags.intersects(spacers)) {
                text.push(cell.c);
                text.extend(cell.zerowidth().unwrap_or_default());
            }
            if !row[grid.last_column()].flags.contains(Flags::WRAPLINE) {
                text.push('\n');
            }
        }
        text.trim_end().lines().map(|line| line.trim_end().to_owned()).collect()
    }

    /// The column and the screen row of a visible cursor.
    pub fn cursor(&self) -> Option<(usize, usize)> {
        let at = self.term.grid().cursor.point;
        self.term
            .mode()
            .contains(TermMode::SHOW_CURSOR)
            .then_some((at.column.0, at.line.0 as usize))
    }

    pub fn cell(&self, x: usize, y: usize) -> &Cell {
        &self.term.grid()[Line(y as i32)][Column(x)]
    }

    pub fn scrollback(&self) -> usize {
        self.term.history_size()
    }
}

fn dimensions(size: Size) -> TermSize {
    TermSize::new(size.columns.into(), size.rows.into())
}
