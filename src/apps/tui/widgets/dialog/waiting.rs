//! Says what is being waited for, and lets the user give up.

use std::time::Instant;

use super::{Dialog, Panel, Reaction, Stroke};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::support::text::one_line;

pub struct Waiting {
    heading: String,
    since: Instant,
}

impl Waiting {
    pub fn new(heading: &str) -> Self {
        Self { heading: one_line(heading), since: Instant::now() }
    }
}

impl Dialog for Waiting {
    type Answer = ();

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        if stroke.nav_while_typing() == Some(Nav::Close) { Reaction::Close } else { Reaction::Pass }
    }

    fn waiting_since(&self) -> Option<Instant> {
        Some(self.since)
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let mark = canvas.styled("accent", format!(" {} ", canvas.theme.glyphs.running));
        let row = canvas.clip(concat([mark, self.heading.clone().into()]));
        Panel { frame: vec![row].into(), hints: vec![(Nav::Close, "cancel")] }
    }
}
