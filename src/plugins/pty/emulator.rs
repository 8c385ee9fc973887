//! Turns what a program prints into rows of styled text, in bounded memory.

use std::sync::Arc;
use std::time::Duration;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::{Dimensions, Scroll};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{self, Processor, Timeout};
use parking_lot::Mutex;
use ratatui::layout::Position;
use ratatui::style::{Color, Modifier, Style};

use super::keys::KeyModes;
use crate::seams::terminal::Size;
use crate::seams::terminals::{TerminalPage, TerminalRow};
use crate::support::text::printable;

/// More marks than this on one character are a flood, not a script.
const MOST_MARKS: usize = 16;

pub struct Emulator {
    term: Term<Replies>,
    parser: Processor<Unbuffered>,
    replies: Replies,
    place: EscapeState,
    /// How many rows have ever left the top of the screen.
    scrolled: u64,
    /// The length of the scrollback when those were last counted.
    counted: usize,
}

impl Emulator {
    pub fn new(size: Size, scrollback: usize) -> Self {
        let config = Config { scrolling_history: scrollback, ..Config::default() };
        let replies = Replies::default();
        let term = Term::new(config, &Extent(size), replies.clone());
        let (parser, place) = (Processor::new(), EscapeState::Text);
        Self { term, parser, replies, place, scrolled: 0, counted: 0 }
    }

    /// Returns the answers to whatever the program asked of its terminal.
    pub fn feed(&mut self, output: &[u8]) -> Vec<u8> {
        let kept: Vec<u8> = output.iter().copied().filter(|byte| self.place.keeps(*byte)).collect();
        self.parser.advance(&mut self.term, &kept);
        self.count_scrolling();
        self.drop_piled_marks();
        std::mem::take(&mut self.replies.0.lock())
    }

    pub fn size(&self) -> Size {
        Size { columns: self.term.columns() as u16, rows: self.term.screen_lines() as u16 }
    }

    pub fn resize(&mut self, size: Size) {
        self.term.resize(Extent(size));
        if !self.is_alternate() {
            // Rows that moved between the screen and the scrollback keep their numbers.
            let scrollback = self.term.history_size() as u64;
            self.scrolled = (self.scrolled + scrollback).saturating_sub(self.counted as u64);
            self.start_counting();
        }
    }

    pub fn modes(&self) -> KeyModes {
        let mode = self.term.mode();
        KeyModes {
            application_cursor: mode.contains(TermMode::APP_CURSOR),
            bracketed_paste: mode.contains(TermMode::BRACKETED_PASTE),
        }
    }

    pub fn page(&self, first: u64) -> TerminalPage {
        let scrollback = self.term.history_size();
        let top = self.scrolled.saturating_sub(first).min(scrollback as u64);
        let rows = (-(top as i32)..=self.term.bottommost_line().0).map(|line| self.row(Line(line)));
        let at = self.term.grid().cursor.point;
        let cursor = Position::new(at.column.0 as u16, at.line.0 as u16);
        TerminalPage {
            rows: rows.collect(),
            first: self.scrolled - top,
            top: top as usize,
            scrollback,
            cursor: self.term.mode().contains(TermMode::SHOW_CURSOR).then_some(cursor),
            alternate: self.is_alternate(),
        }
    }

    pub fn cursor_row(&self) -> TerminalRow {
        self.row(self.term.grid().cursor.point.line)
    }

    fn is_alternate(&self) -> bool {
        self.term.mode().contains(TermMode::ALT_SCREEN)
    }

    fn row(&self, line: Line) -> TerminalRow {
        let cells = &self.term.grid()[line][..];
        let wraps = cells.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE));
        let blanks = cells.iter().rev().take_while(|cell| !wraps && is_blank(cell)).count();
        let mut runs = Vec::<(Style, String)>::new();
        let spacers = Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER;
        for cell in cells[..cells.len() - blanks].iter().filter(|it| !it.flags.intersects(spacers))
        {
            let style = style_of(cell);
            let text = match runs.last_mut() {
                Some((last, text)) if *last == style => text,
                _ => &mut runs.push_mut((style, String::new())).1,
            };
            text.push(if cell.c == '\t' { ' ' } else { cell.c });
            text.extend(cell.zerowidth().unwrap_or_default().iter().take(MOST_MARKS));
        }
        for (_, text) in &mut runs {
            *text = printable(text).into_owned();
        }
        TerminalRow { runs, wraps }
    }

    /// The scrollback's length stops telling once it is full. But a view that is held one row
    /// back is pushed further back by each row that scrolls.
    fn count_scrolling(&mut self) {
        if !self.is_alternate() {
            let grown = self.term.history_size().saturating_sub(self.counted);
            let pushed = self.term.grid().display_offset().saturating_sub(1);
            self.scrolled += grown.max(pushed) as u64;
            self.start_counting();
        }
    }

    fn start_counting(&mut self) {
        self.counted = self.term.history_size();
        self.term.grid_mut().scroll_display(Scroll::Bottom);
        self.term.grid_mut().scroll_display(Scroll::Delta(1));
    }

    /// Combining marks do not move the cursor, so one cell would take any number of them.
    fn drop_piled_marks(&mut self) {
        let line = self.term.grid().cursor.point.line;
        let is_piled = |cell: &Cell| cell.zerowidth().is_some_and(|it| it.len() > MOST_MARKS);
        if self.term.grid()[line][..].iter().any(is_piled) {
            let cells = self.term.grid_mut()[line][..].iter_mut();
            cells.filter(|cell| is_piled(cell)).for_each(|cell| cell.extra = None);
        }
    }
}

/// Follows the output far enough to empty its operating system commands. Titles, links and the
/// clipboard are not a program's to set here, and the parser would buffer one without limit.
#[derive(Clone, Copy)]
enum EscapeState {
    Text,
    Escape,
    Command,
}

impl EscapeState {
    fn keeps(&mut self, byte: u8) -> bool {
        *self = match (*self, byte) {
            (_, 0x1b) => Self::Escape,
            (_, 0x18 | 0x1a) | (Self::Command, 0x07) => Self::Text,
            (Self::Command, _) => return false,
            (Self::Escape, b']') => Self::Command,
            (Self::Escape, ..0x20 | 0x7f..) => Self::Escape,
            _ => Self::Text,
        };
        true
    }
}

#[derive(Clone, Default)]
struct Replies(Arc<Mutex<Vec<u8>>>);

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(reply) = event {
            self.0.lock().extend(reply.bytes());
        }
    }
}

/// Takes a synchronised update as it comes, so that one that is never ended hides nothing.
#[derive(Default)]
struct Unbuffered;

impl Timeout for Unbuffered {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

struct Extent(Size);

impl Dimensions for Extent {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.0.rows.into()
    }

    fn columns(&self) -> usize {
        self.0.columns.into()
    }
}

fn is_blank(cell: &Cell) -> bool {
    matches!(cell.c, ' ' | '\t')
        && matches!(cell.bg, ansi::Color::Named(ansi::NamedColor::Background))
        && !cell.flags.intersects(Flags::INVERSE.union(Flags::ALL_UNDERLINES))
}

fn style_of(cell: &Cell) -> Style {
    const MODIFIERS: [(Flags, Modifier); 7] = [
        (Flags::BOLD, Modifier::BOLD),
        (Flags::DIM, Modifier::DIM),
        (Flags::ITALIC, Modifier::ITALIC),
        (Flags::ALL_UNDERLINES, Modifier::UNDERLINED),
        (Flags::INVERSE, Modifier::REVERSED),
        (Flags::HIDDEN, Modifier::HIDDEN),
        (Flags::STRIKEOUT, Modifier::CROSSED_OUT),
    ];
    let style = Style { fg: color_of(cell.fg), bg: color_of(cell.bg), ..Style::new() };
    let set = MODIFIERS.iter().filter(|(flags, _)| cell.flags.intersects(*flags));
    set.fold(style, |style, (_, modifier)| style.add_modifier(*modifier))
}

/// The first sixteen go by name, so they stay the user's own.
fn color_of(color: ansi::Color) -> Option<Color> {
    use Color::*;
    #[rustfmt::skip]
    const NAMED: [Color; 16] = [
        Black, Red, Green, Yellow, Blue, Magenta, Cyan, Gray,
        DarkGray, LightRed, LightGreen, LightYellow, LightBlue, LightMagenta, LightCyan, White,
    ];
    match color {
        ansi::Color::Named(name) => NAMED.get(name as usize).copied(),
        ansi::Color::Indexed(index) => {
            Some(NAMED.get(usize::from(index)).copied().unwrap_or(Indexed(index)))
        }
        ansi::Color::Spec(rgb) => Some(Rgb(rgb.r, rgb.g, rgb.b)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seams::terminals::text;

    fn fed(output: &str) -> Emulator {
        let mut emulator = Emulator::new(Size { columns: 10, rows: 3 }, 5);
        for byte in output.bytes() {
            emulator.feed(&[byte]);
        }
        emulator
    }

    #[test]
    fn a_row_keeps_its_number_when_the_scrollback_is_full() {
        let mut emulator = fed("");
        for number in (0..40).step_by(2) {
            emulator.feed(format!("{number}\r\n{}\r\n", number + 1).as_bytes());
        }
        assert_eq!(text(emulator.page(36).used()), "36\n37\n38\n39");
        assert_eq!((emulator.page(0).first, emulator.page(0).rows.len()), (33, 8));
        emulator.resize(Size { columns: 10, rows: 5 });
        assert_eq!(text(emulator.page(35).used()), "35\n36\n37\n38\n39");
    }

    #[test]
    fn only_text_and_styles_come_out() {
        let page =
            fed("\x1b]52;c;aGk=\x07\x1b]0;t\x1b\\a\u{202e}\t\x1b[1;31m你\x1b[?2026h").page(0);
        let red = Style::new().fg(Color::Red).add_modifier(Modifier::BOLD);
        assert_eq!(page.rows[0].runs, [(Style::new(), "a       ".into()), (red, "你".into())]);
    }

    #[test]
    fn a_wrapped_line_is_read_as_one() {
        assert_eq!(text(fed("123456789 abc\r\nd").page(0).used()), "123456789 abc\nd");
    }

    #[test]
    fn a_query_is_answered() {
        assert_eq!(fed("ab").feed(b"\x1b[6n"), b"\x1b[1;3R");
    }

    #[test]
    fn endless_commands_and_marks_are_not_kept() {
        let mut place = EscapeState::Text;
        let kept = b"\x1b\n]0;title\x07]x".iter().copied().filter(|byte| place.keeps(*byte));
        assert_eq!(kept.collect::<Vec<_>>(), b"\x1b\n]\x07]x");
        let emulator = fed(&format!("e{}", "\u{301}".repeat(1000)));
        let marks = emulator.term.grid()[Line(0)][..][0].zerowidth().unwrap_or_default();
        assert!(marks.len() <= MOST_MARKS);
    }

    #[test]
    fn no_bytes_and_no_size_let_a_control_through() {
        let (mut rng, mut emulator) = (fastrand::Rng::with_seed(1), fed(""));
        let pieces = ["\x1b[", "\x1b[?1049h", "\x1b[?1049l", "9", ";", "你", "\r\n", "\x1b[4h"];
        for _ in 0..3000 {
            for _ in 0..20 {
                emulator.feed(rng.choice(pieces).unwrap().as_bytes());
                emulator.feed(&[rng.u8(..), rng.u8(..)]);
            }
            let page = emulator.page(0);
            assert!(page.rows.iter().all(|row| !row.text().contains(char::is_control)));
            assert!(page.rows.len() <= 5 + usize::from(emulator.size().rows));
            emulator.resize(Size { columns: rng.u16(2..20), rows: rng.u16(1..8) });
        }
    }
}
