//! A list to choose from: by number if it is short, and by typing if it is long.

use super::choices::{Choice, Choices, Response};
use super::intro::Intro;
use super::{Dialog, Focus, Panel, Reaction, Stroke};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::support::text::one_line;

type ItemView<T> = Box<dyn Fn(&T, &Canvas) -> Lines + Send>;
type FromTyped<T> = Box<dyn Fn(&str) -> Item<T> + Send>;
type OnMove<T> = Box<dyn Fn(&T, &mut Surroundings) + Send>;

pub struct Picker<T> {
    choices: Choices,
    /// One for each of the choices' items.
    values: Vec<T>,
    preview: Option<ItemView<T>>,
    on_move: Option<OnMove<T>>,
    /// Makes an item of what was typed. It is kept after the `listed` ones.
    other: Option<FromTyped<T>>,
    listed: usize,
}

pub struct Item<T> {
    value: T,
    choice: Choice,
}

impl<T> Item<T> {
    pub fn new(value: T, label: &str) -> Self {
        Self { value, choice: Choice::new(label) }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Item<U> {
        Item { value: change(self.value), choice: self.choice }
    }

    /// `lead` must be clean.
    pub fn lead(mut self, lead: &str) -> Self {
        self.choice.lead = lead.to_owned();
        self
    }

    pub fn detail(mut self, detail: &str) -> Self {
        self.choice.detail = one_line(detail);
        self
    }

    pub fn aside(mut self, aside: &str) -> Self {
        self.choice.aside = one_line(aside);
        self
    }

    pub fn keywords(mut self, keywords: &str) -> Self {
        self.choice.keywords = keywords.to_owned();
        self
    }

    pub fn current(mut self, marked: bool) -> Self {
        self.choice.marked = marked;
        self
    }
}

impl<T> Picker<T> {
    /// Starts on the current item.
    pub fn new(title: &str, items: impl IntoIterator<Item = Item<T>>) -> Self {
        let mut values = Vec::new();
        let mut choices = Vec::new();
        for item in items {
            values.push(item.value);
            choices.push(item.choice);
        }
        let choices = Choices::new(title, choices);
        Self { choices, listed: values.len(), values, preview: None, on_move: None, other: None }
    }

    pub fn note(mut self, note: &str) -> Self {
        self.choices.note = one_line(note);
        self
    }

    pub fn searchable(mut self) -> Self {
        self.choices.query = Some(Editor::single_line());
        self
    }

    /// Starts as if `query` had been typed and the user had moved to the item that `is_it`.
    pub fn resumed(mut self, query: &str, is_it: impl Fn(&T) -> bool) -> Self {
        self.choices.query.get_or_insert_with(Editor::single_line).set_text(query);
        self.filter();
        self.choices.point_at(&|index| is_it(&self.values[index]));
        self
    }

    pub fn several(mut self) -> Self {
        self.choices.several = true;
        self
    }

    /// What Esc means here.
    pub fn closing(mut self, closing: &'static str) -> Self {
        self.choices.closing = closing;
        self
    }

    /// Rows above the list. They scroll if there are too many. `view` is not run for each frame.
    pub fn intro(mut self, view: impl Fn(&Canvas) -> Lines + Send + 'static) -> Self {
        self.choices.intro = Intro::new(view);
        self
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

    fn push(&mut self, item: Item<T>) {
        self.values.push(item.value);
        self.choices.items.push(item.choice);
    }

    fn drop_typed_item(&mut self) {
        self.values.truncate(self.listed);
        self.choices.items.truncate(self.listed);
    }

    fn filter(&mut self) {
        self.drop_typed_item();
        self.choices.filter();
        if let Some(other) = &self.other
            && let Some(query) = self.choices.typed_and_unlisted()
        {
            self.push(other(&query));
            self.choices.reveal(self.listed);
        }
    }

    fn accept(&mut self, pointed: usize) -> Picked<T> {
        let query = self.choices.typed();
        let is_ticked = self.choices.several && self.choices.items.iter().any(|item| item.marked);
        let mut rest = Vec::new();
        for (index, value) in std::mem::take(&mut self.values).into_iter().enumerate() {
            let is_picked =
                if is_ticked { self.choices.items[index].marked } else { index == pointed };
            if is_picked {
                rest.push(value);
            }
        }
        Picked { value: rest.remove(0), is_ticked, rest, query }
    }

    fn chosen(&self) -> Option<&T> {
        self.values.get(self.choices.chosen()?)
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
        match self.choices.input(stroke, around.plain) {
            Response::Pass => return Reaction::Pass,
            Response::Stay => return Reaction::Stay,
            Response::Close => return Reaction::Close,
            Response::Accepted(index) => return Reaction::Answer(self.accept(index)),
            Response::Typed => self.filter(),
            Response::Moved => {}
        }
        if let (Some(react), Some(value)) = (&self.on_move, self.chosen()) {
            react(value, around);
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let preview = match (&self.preview, self.chosen()) {
            (Some(view), Some(value)) => view(value, &canvas.narrowed(4).readable()),
            _ => Vec::new(),
        };
        self.choices.lay_out(preview, canvas)
    }

    fn set_focus(&mut self, focus: Focus) {
        self.choices.focus = focus;
    }
}
