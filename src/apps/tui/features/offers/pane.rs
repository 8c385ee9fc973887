//! A pane of styled rows, which a plugin replaces when it likes.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::input::Nav;
use crate::apps::tui::render::text::{self, concat, expand_tabs};
use crate::apps::tui::widgets::canvas::{Canvas, indent};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke};
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::core::agent::Agent;
use crate::kernel::Context;
use crate::seams::display::{Display, Span, View};
use crate::support::text::{one_line, printable};

/// More of a row than this could not be read, and would only slow each frame.
const MOST_ROW_BYTES: usize = 4096;

pub struct OfferedPane {
    display: Arc<Display>,
    name: String,
    title: String,
    scope: Context,
    /// The first row on show.
    top: usize,
    page: usize,
}

impl OfferedPane {
    pub fn new(display: &Arc<Display>, name: &str, view: &View, agent: &Agent) -> Self {
        let (display, name, title) = (display.clone(), name.to_owned(), one_line(&view.title));
        Self { display, name, title, scope: agent.ctx().clone(), top: 0, page: 1 }
    }

    /// Looked up each time, so that the pane follows its plugin through a reload.
    fn source(&self) -> Option<Arc<View>> {
        self.display.panes.get(&self.scope, &self.name)
    }
}

impl Pane for OfferedPane {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn view(&mut self, _: &Surroundings, canvas: &Canvas) -> Panel {
        let rows = self.source().map(|view| view.rows()).unwrap_or_default();
        let wrapped = |row: &Vec<Span>| text::wrap(styled(row, canvas), canvas.narrowed(2).width);
        let mut used = 0;
        let last_page = rows.iter().rev().take_while(|row| {
            used += wrapped(row).len();
            used <= canvas.height
        });
        let last_top = rows.len().saturating_sub(last_page.count().max(1));
        (self.top, self.page) = (self.top.min(last_top), (canvas.height / 2).max(1));
        let shown = rows[self.top..].iter().flat_map(wrapped).take(canvas.height);
        let scrolls = (last_top > 0).then_some((Nav::Next, "scroll"));
        let hints = scrolls.into_iter().chain([(Nav::Close, "close")]).collect();
        Panel { frame: indent(shown, 1).into(), hints }
    }

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<()> {
        if let (Some(typed), Some(view)) = (stroke.typed(), self.source())
            && let Some(on_key) = &view.on_key
        {
            on_key(around.agent.clone(), typed);
            return Reaction::Stay;
        }
        self.top = match stroke.nav() {
            Some(Nav::Close) => return Reaction::Close,
            Some(Nav::Previous) => self.top.saturating_sub(1),
            Some(Nav::Next) => self.top.saturating_add(1),
            Some(Nav::PageUp) => self.top.saturating_sub(self.page),
            Some(Nav::PageDown) => self.top.saturating_add(self.page),
            Some(Nav::First) => 0,
            Some(Nav::Last) => usize::MAX,
            _ => return Reaction::Pass,
        };
        Reaction::Stay
    }

    fn is_over(&self) -> bool {
        self.source().is_none()
    }
}

/// Untrusted spans as one line.
pub fn styled(row: &[Span], canvas: &Canvas) -> Line<'static> {
    let mut room = MOST_ROW_BYTES;
    concat(row.iter().take(MOST_ROW_BYTES).map(|Span { text, style }| {
        let text = &text[..text.floor_char_boundary(room)];
        room -= text.len();
        canvas.styled(style, expand_tabs(&printable(text).replace('\n', " ")))
    }))
}
