//! A picker's list without the values behind it, so that it is compiled once for every kind of value.

use super::intro::Intro;
use super::{Focus, Stroke};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::composer::fuzzy::{self, Match};
use crate::apps::tui::input::Nav;
use crate::apps::tui::widgets::list::{Ends, List};
use crate::support::text::one_line;

pub(super) struct Choices {
    pub title: String,
    pub note: String,
    pub items: Vec<Choice>,
    /// The items on show, best first.
    pub shown: Vec<Match>,
    /// Its places are those of `shown`.
    pub list: List,
    pub query: Option<Editor>,
    pub several: bool,
    pub focus: Focus,
    pub intro: Intro,
    pub closing: &'static str,
    pub placed: Placed,
}

/// Where the last view put things.
#[derive(Default)]
pub(super) struct Placed {
    pub first_row: usize,
    pub intro_top: usize,
    /// How far a page moves the intro, if that is too long to show whole.
    pub intro_page: Option<usize>,
}

#[derive(Default)]
pub(super) struct Choice {
    /// Drawn before the label, and not searched.
    pub lead: String,
    pub label: String,
    pub detail: String,
    pub aside: String,
    /// Searched, and not shown.
    pub keywords: String,
    /// In force now; or ticked, where several can be chosen.
    pub marked: bool,
}

impl Choice {
    pub fn new(label: &str) -> Self {
        Self { label: one_line(&label[..label.floor_char_boundary(500)]), ..Self::default() }
    }
}

/// What an input did to the list.
pub(super) enum Response {
    Pass,
    Stay,
    Close,
    Moved,
    /// The query changed, so the list is to be filtered again.
    Typed,
    /// The pointer was on the item with this index.
    Accepted(usize),
}

impl Choices {
    /// Starts on the current item.
    pub fn new(title: &str, items: Vec<Choice>) -> Self {
        let mut list = List::default();
        list.select(items.iter().position(|item| item.marked).unwrap_or(0));
        Self {
            title: one_line(title),
            note: String::new(),
            shown: (0..items.len()).map(|index| Match { index, positions: Vec::new() }).collect(),
            list,
            query: None,
            several: false,
            focus: Focus::Dialog,
            intro: Intro::new(|_| Vec::new()),
            closing: "close",
            placed: Placed::default(),
            items,
        }
    }

    /// The index of the item that the pointer is on.
    pub fn chosen(&self) -> Option<usize> {
        Some(self.shown.get(self.list.selected())?.index)
    }

    /// Moves the pointer to the first item on show whose index `is_it`, or else to the top.
    pub fn point_at(&mut self, is_it: &dyn Fn(usize) -> bool) {
        self.list.select(self.shown.iter().position(|it| is_it(it.index)).unwrap_or(0));
    }

    pub fn typed(&self) -> String {
        self.query.as_ref().map(Editor::text).unwrap_or_default().trim().to_owned()
    }

    /// What was typed, unless an item has that label.
    pub fn typed_and_unlisted(&self) -> Option<String> {
        let query = self.typed();
        let is_new = !query.is_empty() && self.items.iter().all(|item| item.label != query);
        is_new.then_some(query)
    }

    /// Shows an item after those that match, unless it is on show.
    pub fn reveal(&mut self, index: usize) {
        if index < self.items.len() && self.shown.iter().all(|it| it.index != index) {
            self.shown.push(Match { index, positions: Vec::new() });
        }
    }

    /// Matches in a label come before matches in a detail.
    pub fn filter(&mut self) {
        let query = self.typed();
        self.shown = fuzzy::rank(&query, self.items.iter().map(|item| item.label.as_str()));
        let mut found = vec![false; self.items.len()];
        for it in &self.shown {
            found[it.index] = true;
        }
        let lower = query.to_lowercase();
        let mentions = |text: &str| text.to_lowercase().contains(&lower);
        for (index, item) in self.items.iter().enumerate() {
            if !found[index] && (mentions(&item.detail) || mentions(&item.keywords)) {
                self.shown.push(Match { index, positions: Vec::new() });
            }
        }
        self.list.select(0);
    }

    /// `plain` is for a screen reader, whose user has heard a number for each item.
    pub fn input(&mut self, stroke: &Stroke, plain: bool) -> Response {
        let numbered = |number: usize| number.checked_sub(1);
        let digit =
            stroke.typed().and_then(|c| c.to_digit(10)).and_then(|it| numbered(it as usize));
        let spoken = self.typed().parse().ok().and_then(numbered).filter(|_| plain);
        match (stroke, stroke.nav_while_typing()) {
            (Stroke::Click(row), _) => {
                let row = row.checked_sub(self.placed.first_row);
                let place = row.and_then(|row| self.list.place_at(row));
                place.map_or(Response::Stay, |place| self.pick(place))
            }
            (_, Some(Nav::Close)) => Response::Close,
            (_, Some(Nav::Accept)) => {
                let found = self.shown.get(spoken.unwrap_or(self.list.selected()));
                found.map_or(Response::Stay, |it| Response::Accepted(it.index))
            }
            (_, Some(nav)) if self.navigate(nav) => Response::Moved,
            _ if self.query.as_mut().is_some_and(|query| stroke.apply_to(query)) => {
                let is_spoken_number = plain && self.typed().parse::<usize>().is_ok();
                if is_spoken_number { Response::Moved } else { Response::Typed }
            }
            _ if self.several && stroke.nav() == Some(Nav::Toggle) => {
                self.pick(self.list.selected())
            }
            _ => digit.map_or(Response::Pass, |place| self.pick(place)),
        }
    }

    fn navigate(&mut self, nav: Nav) -> bool {
        let Placed { intro_top, intro_page, .. } = &mut self.placed;
        match (nav, *intro_page) {
            (Nav::PageUp, Some(page)) => *intro_top = intro_top.saturating_sub(page),
            (Nav::PageDown, Some(page)) => *intro_top += page,
            // Home and End move the caret in the query.
            (Nav::First | Nav::Last, _) => return false,
            _ => return self.list.navigate(nav, self.shown.len(), Ends::Wrap),
        }
        true
    }

    /// Ticks the item at `place` where several can be chosen, and otherwise accepts it.
    fn pick(&mut self, place: usize) -> Response {
        let Some(index) = self.shown.get(place).map(|it| it.index) else { return Response::Pass };
        self.list.select(place);
        if self.several {
            self.items[index].marked ^= true;
            return Response::Stay;
        }
        Response::Accepted(index)
    }
}
