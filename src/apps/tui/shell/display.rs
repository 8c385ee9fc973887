//! Puts the state on the terminal: in its own scrollback, or on the alternate screen.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ratatui::text::Line;

use super::Tui;
use super::footer::{self, Footer};
use super::speech::Speech;
use crate::apps::tui::canvas::{Canvas, Kit, Lines};
use crate::apps::tui::config::Layout;
use crate::apps::tui::dialog::Placement;
use crate::apps::tui::input::Key;
use crate::apps::tui::paint::{self, Flow, Frame};
use crate::apps::tui::render::markdown::Progress;
use crate::apps::tui::render::text;
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::screen::State;
use crate::apps::tui::transcript::Printer;
use crate::seams::terminal::{Modes, Port, Size};

/// How many rows the full screen can scroll back. The pager has the rest.
const SCROLLBACK: usize = 10_000;

pub struct Display {
    flow: Flow,
    speech: Speech,
    alternate: paint::Screen,
    /// The main screen's place in the transcript. It waits while the alternate screen is up.
    printer: Printer,
    page: Option<Page>,
    modes: Modes,
    panel_top: usize,
}

/// The conversation on the full screen, where we keep the scrollback ourselves.
struct Page {
    /// What the rows were laid out for.
    made_for: (usize, Theme, u64),
    printer: Printer,
    rows: VecDeque<Line<'static>>,
    live: usize,
}

impl Display {
    pub fn new(port: &Port) -> Self {
        Self {
            flow: Flow::new(port.size(), port.facts().overflow),
            speech: Speech::new(port.size()),
            alternate: paint::Screen::new(port.size()),
            printer: Printer::default(),
            page: None,
            modes: Modes::default(),
            panel_top: 0,
        }
    }

    pub fn panel_top(&self) -> usize {
        self.panel_top
    }

    pub fn resize(&mut self, size: Size) {
        self.flow.resize(size);
        self.speech.painter.resize(size);
        self.alternate.resize(size);
    }

    /// Forgets what is on the terminal, after something else has written to it.
    pub fn reset(&mut self) {
        self.flow.reset();
        self.speech.painter.reset();
        self.alternate.reset();
    }

    /// Erases what is live. The next paint draws it anew.
    pub fn leave(&mut self, port: &mut Port) {
        let mut out = Vec::new();
        self.flow.leave(&mut out);
        self.speech.painter.leave(&mut out);
        self.alternate.reset();
        port.write(out);
    }

    /// Returns when the picture will next change by itself.
    pub fn paint(
        &mut self,
        tui: &Tui,
        state: &mut State,
        chord: &[Key],
        port: &mut Port,
        time: Instant,
    ) -> Option<Instant> {
        state.layers.sweep();
        state.flash.take_if(|(_, until)| *until <= time);
        state.draft.update_menu(&tui.ctx, state.agent.cwd());
        let plain = state.layout == Layout::Plain;
        let covered = !plain && state.layers.placement() == Some(Placement::WholeScreen);
        let alternate_screen = covered || state.layout == Layout::Fullscreen;
        self.set_modes(
            Modes { alternate_screen, mouse: alternate_screen && tui.config.get().mouse },
            port,
        );

        let (kit, rows) = (Kit::of(state, tui.ui.keymap()), usize::from(state.size.rows));
        // The live area of the main screen has to stay shorter than the screen.
        let canvas = kit.canvas(if alternate_screen { rows } else { rows.saturating_sub(1) });
        let Footer { frame: footer, panel_top } =
            footer::view(&tui.ui, state, chord, &canvas, time);
        let mut out = Vec::new();
        if alternate_screen {
            let height = canvas.height.saturating_sub(footer.rows.len());
            let excess = footer.rows.len().saturating_sub(canvas.height);
            let mut frame = Frame::from(if covered {
                Vec::new()
            } else {
                self.page(state, &Canvas { height, ..canvas })
            });
            self.panel_top = (frame.rows.len() + panel_top).saturating_sub(excess);
            frame.stack(footer);
            frame.drop_top(excess);
            self.alternate.paint(&mut out, &frame);
        } else {
            let Progress { finished, live } = self.printer.advance(&state.transcript, &canvas);
            if plain {
                self.flow.leave(&mut out);
                self.speech.paint(&mut out, finished, live, footer, state);
            } else {
                self.speech.painter.leave(&mut out);
                let mut frame = Frame::from(live);
                frame.stack(footer);
                self.flow.paint(&mut out, &finished, &frame);
            }
        }
        port.write(out);

        // A turn that waits for the user is idle, perhaps for hours.
        let asking = state.layers.placement() == Some(Placement::AboveComposer);
        let ticking =
            !(plain || covered || asking) && (state.is_busy() || state.transcript.is_moving());
        let tick = ticking.then(|| time + Duration::from_millis(250));
        [tick, state.layers.deadline(), state.flash.as_ref().map(|(_, until)| *until)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Leaves the whole conversation in the terminal's scrollback, and nothing else.
    pub fn finish(&mut self, tui: &Tui, state: &mut State, port: &mut Port) {
        self.set_modes(Modes::default(), port);
        let mut kit = Kit::of(state, tui.ui.keymap());
        kit.highlighter = kit.highlighter.waiting();
        let Progress { finished, live } = self.printer.advance(&state.transcript, &kit.canvas(1));
        let (rest, mut out) = ([finished, live].concat(), Vec::new());
        match state.layout {
            Layout::Plain => self.speech.painter.paint(&mut out, &rest, &Frame::default()),
            _ => self.flow.paint(&mut out, &rest, &Frame::default()),
        }
        port.write(out);
        self.leave(port);
    }

    fn set_modes(&mut self, modes: Modes, port: &mut Port) {
        if modes != self.modes {
            self.leave(port);
            port.set_modes(modes);
            self.modes = modes;
        }
    }

    /// Exactly `canvas.height` rows of the conversation.
    fn page(&mut self, state: &mut State, canvas: &Canvas) -> Lines {
        let edition = state.transcript.edition();
        self.page.take_if(|Page { made_for: (width, theme, its), .. }| {
            *width != canvas.width || !theme.is(canvas.theme) || *its != edition
        });
        let fresh = self.page.is_none();
        let page = self.page.get_or_insert_with(|| Page {
            made_for: (canvas.width, canvas.theme.clone(), edition),
            printer: Printer::recent(&state.transcript),
            rows: VecDeque::new(),
            live: 0,
        });
        let before = page.rows.len() + page.live;
        let Progress { finished, live } = page.printer.advance(&state.transcript, canvas);
        page.rows.extend(finished.into_iter().flat_map(|line| text::fold(line, canvas.width)));
        page.live = live.len();
        if state.scroll > 0 && !fresh {
            // A reader who has scrolled back stays where they are as more arrives.
            state.scroll = (state.scroll + page.rows.len() + page.live).saturating_sub(before);
        }
        page.rows.drain(..page.rows.len().saturating_sub(SCROLLBACK));

        let above = (page.rows.len() + page.live).saturating_sub(canvas.height);
        state.scroll = state.scroll.min(above);
        let first = above - state.scroll;
        let all = page.rows.range(first.min(page.rows.len())..).cloned();
        let mut rows: Lines = all
            .chain(live.into_iter().skip(first.saturating_sub(page.rows.len())))
            .take(canvas.height)
            .collect();
        rows.resize(canvas.height, Line::default());
        if let (1.., Some(last)) = (state.scroll, rows.last_mut()) {
            *last = text::concat([
                "  ".into(),
                canvas.more(state.scroll + 1, "more line", "transcript.down"),
            ]);
        }
        rows
    }
}
