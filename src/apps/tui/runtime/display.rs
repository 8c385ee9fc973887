//! Puts the state on the terminal: in its own scrollback, or on the alternate screen.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Tui;
use super::backlog::Backlog;
use super::dispatch::Map;
use super::page::FullscreenPage;
use super::plain_output::PlainOutput;
use super::scene::{self, Extras};
use crate::apps::tui::input::Key;
use crate::apps::tui::render::markdown::StreamedRows;
use crate::apps::tui::render::paint::{self, Frame, Scrolling};
use crate::apps::tui::state::config::Layout;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::transcript::Printer;
use crate::apps::tui::widgets::dialog::Placement;
use crate::seams::terminal::{Modes, Port, Size};

pub struct Display {
    flow: Scrolling,
    plain_output: PlainOutput,
    alternate: paint::FullscreenPainter,
    /// The main screen's place in the transcript. It waits while the alternate screen is up.
    printer: Printer,
    backlog: Backlog,
    page: FullscreenPage,
    modes: Modes,
    map: Map,
}

impl Display {
    pub fn new(port: &Port) -> Self {
        Self {
            flow: Scrolling::new(port.size(), port.facts().overflow),
            plain_output: PlainOutput::new(port.size()),
            alternate: paint::FullscreenPainter::new(port.size()),
            printer: Printer::default(),
            backlog: Backlog::default(),
            page: FullscreenPage::default(),
            modes: Modes::default(),
            map: Map::default(),
        }
    }

    /// For a terminal that has seen none of the conversation so far.
    pub fn joining(port: &Port, state: &State) -> Self {
        Self { printer: Printer::recent(&state.transcript), ..Self::new(port) }
    }

    /// The next frame echoes a key, so nothing that can wait goes in it.
    pub fn favour_echo(&mut self) {
        self.backlog.typed = true;
    }

    pub fn map(&self) -> Map {
        self.map
    }

    pub fn resize(&mut self, size: Size) {
        self.flow.resize(size);
        self.plain_output.painter.resize(size);
        self.alternate.resize(size);
    }

    /// Forgets what is on the terminal, after something else has written to it.
    pub fn reset(&mut self) {
        self.flow.reset();
        self.plain_output.painter.reset();
        self.alternate.reset();
    }

    /// Erases what is live. The next paint draws it anew.
    pub fn leave(&mut self, port: &mut Port) {
        let mut out = Vec::new();
        self.flow.leave(&mut out);
        self.plain_output.painter.leave(&mut out);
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
        state.panes.sweep();
        state.flash.take_if(|flash| flash.until <= time);
        state.draft.update_menu(&tui.ctx, state.agent.local_cwd());
        let plain = state.layout == Layout::Plain;
        let covered = !plain && state.layers.placement() == Some(Placement::WholeScreen);
        let paned = !plain && state.panes.is_open();
        let alternate_screen = covered || paned || state.layout == Layout::Fullscreen;
        let mouse = alternate_screen && tui.config.get().mouse;
        self.set_modes(Modes { alternate_screen, mouse }, port);

        let files_are_at_the_terminal =
            !port.facts().remote && !port.facts().far_host && state.agent.machine().is_none();
        let has_file_links = state.look.links && files_are_at_the_terminal;
        self.flow.link_folder = has_file_links.then(|| Arc::from(state.agent.here()));
        self.alternate.link_folder.clone_from(&self.flow.link_folder);

        let kit = state.canvas_resources(tui.ui.keymap().names());
        let rows = usize::from(state.size.rows);
        // The live area of the main screen has to stay shorter than the screen.
        let canvas = kit.canvas(if alternate_screen { rows } else { rows.saturating_sub(1) });
        let page = alternate_screen.then_some(&mut self.page);
        let (frame, map) = scene::compose(&tui.ui, state, Extras { chord, page, time }, &canvas);
        self.map = map;
        let mut out = Vec::new();
        let mut more = false;
        if alternate_screen {
            self.alternate.paint(&mut out, &frame);
        } else {
            let full = self.backlog.is_long();
            let progress = if full {
                StreamedRows::default()
            } else {
                self.printer.advance(&state.transcript, &canvas)
            };
            let StreamedRows { finished, live } = self.backlog.admit(progress, port.budget());
            more = full || self.printer.is_behind() || !self.backlog.is_empty();
            if plain {
                self.flow.leave(&mut out);
                self.plain_output.paint(&mut out, finished, live, frame, state);
            } else {
                self.plain_output.painter.leave(&mut out);
                let mut live = Frame::from(live);
                live.stack(frame);
                self.flow.paint(&mut out, &finished, &live);
            }
        }
        port.write(out);

        // A turn that waits for the user is idle, perhaps for hours.
        let asking = state.layers.placement() == Some(Placement::AboveComposer);
        let may_animate = !plain && !covered && !asking;
        let ticking = may_animate && (state.is_busy() || state.transcript.is_moving());
        let next_tick = ticking.then(|| time + Duration::from_millis(250));
        let next_lines = more.then_some(time);
        let dialog_deadline = state.layers.deadline();
        let flash_end = state.flash.as_ref().map(|flash| flash.until);
        [next_lines, next_tick, dialog_deadline, flash_end].into_iter().flatten().min()
    }

    /// Leaves the whole conversation in the terminal's scrollback, and nothing else.
    pub fn finish(&mut self, tui: &Tui, state: &mut State, port: &mut Port) {
        self.set_modes(Modes::default(), port);
        let mut kit = state.canvas_resources(tui.ui.keymap().names());
        kit.highlighter = kit.highlighter.waiting();
        let mut rest = self.backlog.take();
        let mut out = Vec::new();
        let live =
            self.printer.catch_up(&state.transcript, &kit.canvas(1), |lines| rest.extend(lines));
        rest.extend(live);
        match state.layout {
            Layout::Plain => {
                self.plain_output.paint(&mut out, rest, Vec::new(), Frame::default(), state)
            }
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
}
