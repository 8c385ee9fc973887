//! A list to choose from: by number if it is short, and by typing if it is long.

use super::intro::Intro;
use super::{Dialog, Focus, Panel, Reaction, Stroke};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::composer::fuzzy::{self, Match};
use crate::apps::tui::input::Nav;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::list::{Ends, List};
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::support::text::one_line;

type ItemView<T> = Box<dyn Fn(&T, &Canvas) -> Lines + Send>;
type FromTyped<T> = Box<dyn Fn(&str) -> Item<T> + Send>;
type OnMove<T> = Box<dyn Fn(&T, &mut Surroundings) + Send>;

pub struct Picker<T> {
    pub(super) title: String,
    pub(super) note: String,
    pub(super) items: Vec<Item<T>>,
    /// The items on show, best first.
    pub(super) shown: Vec<Match>,
    /// Its places are those of `shown`.
    pub(super) list: List,
    pub(super) query: Option<Editor>,
    pub(super) several: bool,
    pub(super) focus: Focus,
    pub(super) intro: Intro,
    pub(super) preview: Option<ItemView<T>>,
    pub(super) closing: &'static str,
    pub(super) placed: Placed,
    on_move: Option<OnMove<T>>,
    /// Makes an item of what was typed. It is kept last in `items`.
    other: Option<FromTyped<T>>,
    listed: usize,
}

/// Where the last view put things.
#[derive(Default)]
pub(super) struct Placed {
    pub first_row: usize,
    pub intro_top: usize,
    /// How far a page moves the intro, if that is too long to show whole.
    pub intro_page: Option<usize>,
}

pub struct Item<T> {
    pub(super) value: T,
    /// Drawn before the label, and not searched.
    pub(super) lead: String,
    pub(super) label: String,
    pub(super) detail: String,
    pub(super) aside: String,
    /// Searched, and not shown.
    keywords: String,
    /// In force now; or ticked, where several can be chosen.
    pub(super) marked: bool,
}

impl<T> Item<T> {
    pub fn new(value: T, label: &str) -> Self {
        let label = one_line(&label[..label.floor_char_boundary(500)]);
        let (lead, detail, aside, keywords, marked) = Default::default();
        Self { value, lead, label, detail, aside, keywords, marked }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Item<U> {
        let Self { value, lead, label, detail, aside, keywords, marked } = self;
        Item { value: change(value), lead, label, detail, aside, keywords, marked }
    }

    /// `lead` must be clean.
    pub fn lead(self, lead: &str) -> Self {
        Self { lead: lead.to_owned(), ..self }
    }

    pub fn detail(self, detail: &str) -> Self {
        Self { detail: one_line(detail), ..self }
    }

    pub fn aside(self, aside: &str) -> Self {
        Self { aside: one_line(aside), ..self }
    }

    pub fn keywords(self, keywords: &str) -> Self {
        Self { keywords: keywords.to_owned(), ..self }
    }

    pub fn current(self, marked: bool) -> Self {
        Self { marked, ..self }
    }
}

impl<T> Picker<T> {
    /// Starts on the current item.
    pub fn new(title: &str, items: impl IntoIterator<Item = Item<T>>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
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
            preview: None,
            closing: "close",
            placed: Placed::default(),
            on_move: None,
            other: None,
            listed: items.len(),
            items,
        }
    }

    pub fn note(self, note: &str) -> Self {
        Self { note: one_line(note), ..self }
    }

    pub fn searchable(self) -> Self {
        Self { query: Some(Editor::single_line()), ..self }
    }

    /// Starts as if `query` had been typed and the user had moved to the item that `is_it`.
    pub fn resumed(mut self, query: &str, is_it: impl Fn(&T) -> bool) -> Self {
        self.query.get_or_insert_with(Editor::single_line).set_text(query);
        self.filter();
        self.list.select(
            self.shown.iter().position(|it| is_it(&self.items[it.index].value)).unwrap_or(0),
        );
        self
    }

    pub fn several(self) -> Self {
        Self { several: true, ..self }
    }

    /// What Esc means here.
    pub fn closing(self, closing: &'static str) -> Self {
        Self { closing, ..self }
    }

    /// Rows above the list. They scroll if there are too many. `view` is not run for each frame.
    pub fn intro(self, view: impl Fn(&Canvas) -> Lines + Send + 'static) -> Self {
        Self { intro: Intro::new(view), ..self }
    }

    /// Rows below the list, about the selected item.
    pub fn preview(self, view: impl Fn(&T, &Canvas) -> Lines + Send + 'static) -> Self {
        Self { preview: Some(Box::new(view)), ..self }
    }

    pub fn on_move(self, react: impl Fn(&T, &mut Surroundings) + Send + 'static) -> Self {
        Self { on_move: Some(Box::new(react)), ..self }
    }

    /// Also offers whatever is typed.
    pub fn or_typed(self, item: impl Fn(&str) -> Item<T> + Send + 'static) -> Self {
        Self { other: Some(Box::new(item)), ..self.searchable() }
    }

    pub(super) fn chosen(&self) -> Option<&Item<T>> {
        self.items.get(self.shown.get(self.list.selected())?.index)
    }

    pub(super) fn typed(&self) -> String {
        self.query.as_ref().map(Editor::text).unwrap_or_default().trim().to_owned()
    }

    /// Shows an item after those that match, unless it is on show.
    pub(super) fn reveal(&mut self, index: usize) {
        if index < self.items.len() && self.shown.iter().all(|it| it.index != index) {
            self.shown.push(Match { index, positions: Vec::new() });
        }
    }

    /// Adds to the end of the list. The selection stays on its item.
    pub(super) fn extend(&mut self, items: Vec<Item<T>>) {
        let chosen = self.shown.get(self.list.selected()).map(|it| it.index);
        self.items.truncate(self.listed);
        self.items.extend(items);
        self.listed = self.items.len();
        self.filter();
        self.list.select(self.shown.iter().position(|it| Some(it.index) == chosen).unwrap_or(0));
    }

    /// Matches in a label come before matches in a detail.
    fn filter(&mut self) {
        let query = self.typed();
        self.items.truncate(self.listed);
        self.shown = fuzzy::rank(&query, self.items.iter().map(|item| item.label.as_str()));
        let mut found = vec![false; self.listed];
        for it in &self.shown {
            found[it.index] = true;
        }
        let lower = query.to_lowercase();
        let by_detail = |index: &usize| {
            let Item { detail, keywords, .. } = &self.items[*index];
            !found[*index] && [detail, keywords].iter().any(|it| it.to_lowercase().contains(&lower))
        };
        let mut rest: Vec<_> = (0..self.listed).filter(by_detail).collect();
        if let Some(other) = &self.other
            && !query.is_empty()
            && self.items.iter().all(|item| item.label != query)
        {
            rest.push(self.items.len());
            self.items.push(other(&query));
        }
        self.shown.extend(rest.into_iter().map(|index| Match { index, positions: Vec::new() }));
        self.list.select(0);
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

    /// Ticks the item at `place` where several can be chosen, and otherwise answers with it.
    fn pick(&mut self, place: usize) -> Reaction<Picked<T>> {
        let Some(index) = self.shown.get(place).map(|it| it.index) else { return Reaction::Pass };
        self.list.select(place);
        if self.several {
            self.items[index].marked ^= true;
            return Reaction::Stay;
        }
        self.accept(place)
    }

    fn accept(&mut self, place: usize) -> Reaction<Picked<T>> {
        let Some(index) = self.shown.get(place).map(|it| it.index) else { return Reaction::Stay };
        let (query, mut items) = (self.typed(), std::mem::take(&mut self.items));
        let mut ticked =
            items.extract_if(.., |item| self.several && item.marked).map(|it| it.value);
        let (value, rest) = (ticked.next(), ticked.collect());
        Reaction::Answer(Picked {
            is_ticked: value.is_some(),
            value: value.unwrap_or_else(|| items.swap_remove(index).value),
            rest,
            query,
        })
    }
}

pub struct Picked<T> {
    pub value: T,
    /// With nothing ticked, `value` is the one that the pointer was on.
    pub is_ticked: bool,
    /// The other ticked values, where several can be chosen.
    pub rest: Vec<T>,
    pub query: String,
}

impl<T: Send + 'static> Dialog for Picker<T> {
    type Answer = Picked<T>;

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<Picked<T>> {
        let numbered = |number: usize| number.checked_sub(1);
        let digit =
            stroke.typed().and_then(|c| c.to_digit(10)).and_then(|it| numbered(it as usize));
        // A screen reader's user has heard a number for each item, however many there are.
        let spoken = self.typed().parse().ok().and_then(numbered).filter(|_| around.plain);
        match (stroke, stroke.nav_while_typing()) {
            (Stroke::Click(row), _) => {
                let row = row.checked_sub(self.placed.first_row);
                let place = row.and_then(|row| self.list.place_at(row));
                return place.map_or(Reaction::Stay, |place| self.pick(place));
            }
            (_, Some(Nav::Close)) => return Reaction::Close,
            (_, Some(Nav::Accept)) => return self.accept(spoken.unwrap_or(self.list.selected())),
            (_, Some(nav)) if self.navigate(nav) => {}
            _ if self.query.as_mut().is_some_and(|query| stroke.apply_to(query)) => {
                if !around.plain || self.typed().parse::<usize>().is_err() {
                    self.filter();
                }
            }
            _ if self.several && stroke.nav() == Some(Nav::Toggle) => {
                return self.pick(self.list.selected());
            }
            _ => return digit.map_or(Reaction::Pass, |place| self.pick(place)),
        }
        if let (Some(react), Some(item)) = (&self.on_move, self.chosen()) {
            react(&item.value, around);
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        self.lay_out(canvas)
    }

    fn set_focus(&mut self, focus: Focus) {
        self.focus = focus;
    }
}
