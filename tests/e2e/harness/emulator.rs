//! What a terminal makes of the bytes that it is sent.

use std::sync::{Arc, Mutex};

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{Processor, Rgb};

pub struct Emulator {
    term: Term<Heard>,
    parser: Processor,
    heard: Heard,
    raw: Vec<u8>,
}

#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Signals>>);

/// What the terminal was told that does not show in its cells.
#[derive(Clone, Default)]
pub struct Signals {
    pub title: Option<String>,
    pub bells: usize,
    pub clipboard: Option<String>,
    /// To queries, and not yet sent.
    answers: String,
    /// With none, it is a terminal that does not tell.
    background: Option<Rgb>,
}

impl EventListener for Heard {
    fn send_event(&self, event: Event) {
        let mut signals = self.0.lock().unwrap();
        match event {
            Event::Title(title) => signals.title = Some(title),
            Event::ResetTitle => signals.title = None,
            Event::Bell => signals.bells += 1,
            Event::ClipboardStore(_, text) => signals.clipboard = Some(text),
            Event::PtyWrite(answer) => signals.answers += &answer,
            Event::ColorRequest(_, answer) => {
                if let Some(background) = signals.background {
                    signals.answers += &answer(background);
                }
            }
            _ => {}
        }
    }
}

impl Emulator {
    pub(super) fn new(columns: u16, rows: u16) -> Self {
        let (config, heard) =
            (Config { kitty_keyboard: true, ..Config::default() }, Heard::default());
        let term = Term::new(config, &size(columns, rows), heard.clone());
        Self { term, parser: Processor::new(), heard, raw: Vec::new() }
    }

    /// Returns what the terminal says in answer.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> String {
        self.raw.extend(bytes);
        self.parser.advance(&mut self.term, bytes);
        std::mem::take(&mut self.heard.0.lock().unwrap().answers)
    }

    /// Call it before the first wait, in which the program's query is answered.
    pub fn set_background(&self, grey: u8) {
        self.heard.0.lock().unwrap().background = Some(Rgb { r: grey, g: grey, b: grey });
    }

    pub(super) fn resize(&mut self, columns: u16, rows: u16) {
        self.term.resize(size(columns, rows));
    }

    /// The rows in view, without the blank ones at the end.
    pub fn screen(&self) -> String {
        let rows = (0..=self.term.bottommost_line().0).map(|y| self.row(y));
        tidy(&rows.collect::<Vec<_>>().join("\n"))
    }

    /// Scrollback and screen as a selection would copy them.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for y in self.term.topmost_line().0..=self.term.bottommost_line().0 {
            text += &self.row(y);
            if !self.term.grid()[Line(y)][self.term.last_column()].flags.contains(Flags::WRAPLINE) {
                text.push('\n');
            }
        }
        tidy(&text)
    }

    /// The column and the row of a visible cursor.
    pub fn cursor(&self) -> Option<(usize, usize)> {
        let at = self.term.grid().cursor.point;
        self.modes().contains(TermMode::SHOW_CURSOR).then_some((at.column.0, at.line.0 as usize))
    }

    /// The column and the row at which `text` last starts on the screen, if all before it is narrow.
    #[track_caller]
    pub fn find(&self, text: &str) -> (usize, usize) {
        let screen = self.screen();
        let at = screen.rfind(text).unwrap_or_else(|| panic!("no {text:?} in:\n{screen}"));
        let before = &screen[..at];
        (before.chars().rev().take_while(|c| *c != '\n').count(), before.matches('\n').count())
    }

    /// The first cell of `text`.
    #[track_caller]
    pub fn cell(&self, text: &str) -> &Cell {
        let (x, y) = self.find(text);
        &self.term.grid()[Line(y as i32)][Column(x)]
    }

    /// Every cell in view.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.term.grid().display_iter().map(|it| it.cell)
    }

    pub fn modes(&self) -> TermMode {
        *self.term.mode()
    }

    pub fn signals(&self) -> Signals {
        self.heard.0.lock().unwrap().clone()
    }

    /// How many bytes it has been sent.
    pub fn received(&self) -> usize {
        self.raw.len()
    }

    /// All that it was ever sent.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.raw).into_owned()
    }

    fn row(&self, y: i32) -> String {
        let spacers = Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER;
        let mut text = String::new();
        for cell in self.term.grid()[Line(y)].into_iter().filter(|it| !it.flags.intersects(spacers))
        {
            text.push(cell.c);
            text.extend(cell.zerowidth().unwrap_or_default());
        }
        text
    }
}

/// The emulator needs two columns, for a wide character.
fn size(columns: u16, rows: u16) -> TermSize {
    TermSize::new(columns.max(2).into(), rows.into())
}

fn tidy(text: &str) -> String {
    text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}
