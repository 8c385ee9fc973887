//! The board's keys: they move the selection, search, or ask for an action on what is selected.

use std::time::Instant;

use super::contents::{Contents, Target};
use super::keys::{self, Action};
use super::{SharedContents, view};
use crate::apps::tui::composer::Edit;
use crate::apps::tui::input::{Key, Nav};
use crate::apps::tui::state::command::Keymap;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Dialog, Panel, Placement, Reaction, Stroke};
use crate::apps::tui::widgets::surroundings::Surroundings;

pub struct Request {
    pub action: Action,
    pub target: Option<Target>,
}

pub struct BoardDialog {
    contents: SharedContents,
    bindings: Vec<(Key, Action)>,
    has_host: bool,
    opened: Instant,
}

impl BoardDialog {
    pub fn new(contents: SharedContents, keymap: &Keymap, has_host: bool) -> Self {
        Self { contents, bindings: keys::bindings(keymap), has_host, opened: Instant::now() }
    }

    fn action_of(&self, stroke: &Stroke, contents: &Contents) -> Option<Action> {
        let Stroke::Key { key, edit, .. } = stroke else { return None };
        let bound = self.bindings.iter().find(|(bound, _)| bound == key);
        let opens = stroke.nav_while_typing() == Some(Nav::Accept)
            || *edit == Some(Edit::Right) && contents.query.is_empty();
        bound.map(|(_, action)| *action).or(opens.then_some(Action::Open))
    }
}

impl Dialog for BoardDialog {
    type Answer = Request;

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<Request> {
        let contents = &mut *self.contents.lock();
        contents.message = None;
        if let Some(action) = self.action_of(stroke, contents) {
            return Reaction::Answer(Request { action, target: contents.target() });
        }
        match (stroke, stroke.nav_while_typing()) {
            (Stroke::Click(line), _) => return click(*line, contents),
            (_, Some(Nav::Close)) => return Reaction::Close,
            (_, Some(Nav::Advance | Nav::Retreat)) => {
                contents.of_all_folders = !contents.of_all_folders;
                contents.search_again();
            }
            // While there is a query, Home and End move its caret.
            (_, Some(Nav::First | Nav::Last)) if !contents.query.is_empty() => {
                stroke.apply_to(&mut contents.query);
            }
            (_, Some(nav)) if contents.navigate(nav) => {}
            _ if around.plain && choose_by_number(stroke, contents) => {}
            _ => {
                let before = contents.words();
                if !stroke.apply_to(&mut contents.query) {
                    return Reaction::Pass;
                }
                if contents.words() != before {
                    contents.search_again();
                }
            }
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        view::board(&mut self.contents.lock(), self.has_host, canvas)
    }

    /// With nothing to choose yet, keys wait for the stored sessions.
    fn waiting_since(&self) -> Option<Instant> {
        let contents = self.contents.lock();
        (!contents.is_listed && contents.chosen_row().is_none()).then_some(self.opened)
    }

    fn placement(&self) -> Placement {
        Placement::WholeScreen
    }
}

/// A click selects a row, and another opens it.
fn click(line: usize, contents: &mut Contents) -> Reaction<Request> {
    let row = line.checked_sub(view::HEAD_ROWS).and_then(|line| contents.drawn.get(line).copied());
    match row.filter(|row| contents.rows.get(*row).is_some_and(|row| row.can_be_chosen())) {
        Some(row) if contents.chosen_row() == Some(row) => {
            return Reaction::Answer(Request { action: Action::Open, target: contents.target() });
        }
        Some(row) => contents.choose_by_hand(row),
        None => {}
    }
    Reaction::Stay
}

/// A screen reader's user has heard a number for each of the first rows.
fn choose_by_number(stroke: &Stroke, contents: &mut Contents) -> bool {
    let digit = stroke.typed().and_then(|c| c.to_digit(10)).filter(|_| contents.query.is_empty());
    let place = digit.and_then(|digit| (digit as usize).checked_sub(1));
    let row = place.and_then(|place| contents.choices().get(place).copied());
    row.inspect(|row| contents.choose_by_hand(*row)).is_some()
}
