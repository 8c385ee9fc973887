//! Keeps input that comes while a dialog is still on its way, as it does over a slow link.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::apps::tui::input::{Input, Nav};
use crate::apps::tui::state::command::Keymap;
use crate::apps::tui::widgets::dialog::Stroke;

/// A key that comes sooner than this after a wait began is no answer to it.
const REACTION: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Typeahead(VecDeque<(Input, Instant)>);

impl Typeahead {
    pub fn extend(&mut self, inputs: Vec<Input>, now: Instant) {
        self.0.extend(inputs.into_iter().map(|input| (input, now)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn peek(&self) -> Option<&Input> {
        self.0.front().map(|(input, _)| input)
    }

    /// During a wait only a key that gives it up gets through, and what came before that is void.
    pub fn next(&mut self, waiting_since: Option<Instant>, keymap: &Keymap) -> Option<Input> {
        if let Some(since) = waiting_since {
            let gives_up = |(input, time): &(Input, Instant)| {
                let &Input::Key(key) = input else { return false };
                let stroke = Stroke::Key { key, nav: keymap.nav(&[key]), edit: None };
                let is_close_key = stroke.nav_while_typing() == Some(Nav::Close);
                is_close_key && *time >= since + REACTION
            };
            let giving_up_at = self.0.iter().position(gives_up)?;
            self.0.drain(..giving_up_at);
        }
        self.0.pop_front().map(|(input, _)| input)
    }
}
