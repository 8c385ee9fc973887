//! The conversation on the full screen, where we keep the scrollback ourselves.

use std::collections::VecDeque;

use ratatui::text::Line;

use crate::apps::tui::render::text;
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::transcript::Printer;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};

/// How many rows it can scroll back. The pager has the rest.
const SCROLLBACK: usize = 10_000;

#[derive(Default)]
pub struct FullscreenPage {
    /// The width, the theme and the transcript's edition that the rows were laid out for.
    made_for: Option<(usize, Theme, u64)>,
    printer: Printer,
    rows: VecDeque<Line<'static>>,
    live: usize,
}

impl FullscreenPage {
    /// Exactly `canvas.height` rows.
    pub fn view(&mut self, state: &mut State, canvas: &Canvas) -> Lines {
        let edition = state.transcript.edition();
        let current = self.made_for.as_ref().is_some_and(|(width, theme, laid_out_edition)| {
            *width == canvas.width && theme.is(canvas.theme) && *laid_out_edition == edition
        });
        if !current {
            let made_for = Some((canvas.width, canvas.theme.clone(), edition));
            *self =
                Self { made_for, printer: Printer::recent(&state.transcript), ..Self::default() };
        }
        let before = self.rows.len() + self.live;
        let mut gone = 0;
        let live = self.printer.catch_up(&state.transcript, canvas, |finished| {
            self.rows.extend(finished.into_iter().flat_map(|line| text::fold(line, canvas.width)));
            let excess = self.rows.len().saturating_sub(SCROLLBACK);
            self.rows.drain(..excess);
            gone += excess;
        });
        self.live = live.len();
        if state.scroll > 0 && current {
            // A reader who has scrolled back stays where they are as more arrives.
            state.scroll =
                (state.scroll + gone + self.rows.len() + self.live).saturating_sub(before);
        }

        let above = (self.rows.len() + self.live).saturating_sub(canvas.height);
        state.scroll = state.scroll.min(above);
        let first = above - state.scroll;
        let settled = self.rows.range(first.min(self.rows.len())..).cloned();
        let live = live.into_iter().skip(first.saturating_sub(self.rows.len()));
        let mut rows: Lines = settled.chain(live).take(canvas.height).collect();
        rows.resize(canvas.height, Line::default());
        if state.scroll > 0
            && let Some(last) = rows.last_mut()
        {
            let more = canvas.more(state.scroll + 1, "more line", Some("transcript.down"));
            *last = text::concat(["  ".into(), more]);
        }
        rows
    }
}
