//! A picker that also shows what a slower search finds for the words that are typed.

use tokio::sync::{oneshot, watch};

use super::picker::Picked;
use super::{Dialog, Item, Panel, Picker, Reaction, Stroke};
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::surroundings::Surroundings;

pub struct Lookup<T> {
    picker: Picker<T>,
    typed: watch::Sender<String>,
    found: watch::Receiver<LookupResults>,
    rest: oneshot::Receiver<Vec<Item<T>>>,
}

/// The searcher's end. It repaints the screen after sending.
pub struct LookupSearcher<T> {
    /// For the items that the list did not wait for.
    pub rest: oneshot::Sender<Vec<Item<T>>>,
    pub typed: watch::Receiver<String>,
    pub found: watch::Sender<LookupResults>,
}

#[derive(Default)]
pub struct LookupResults {
    pub words: String,
    /// The place of an item in the picker's list, and what was found in it. Best first.
    pub items: Vec<(usize, String)>,
}

impl<T> Lookup<T> {
    pub fn new(
        picker: Picker<T>,
        found: watch::Sender<LookupResults>,
    ) -> (Self, LookupSearcher<T>) {
        let (typed, (sender, rest)) = (watch::Sender::default(), oneshot::channel());
        let searcher = LookupSearcher { rest: sender, typed: typed.subscribe(), found };
        (
            Self { picker: picker.searchable(), typed, found: searcher.found.subscribe(), rest },
            searcher,
        )
    }

    /// What is on show keeps its place, so that the selection never moves by itself.
    fn take_in(&mut self) {
        if let Ok(rest) = self.rest.try_recv() {
            self.picker.extend(rest);
        }
        let choices = &mut self.picker.choices;
        let found = self.found.borrow();
        let is_current = found.words == choices.typed();
        choices.note = if is_current { String::new() } else { "searching".to_owned() };
        if is_current {
            for (index, _) in &found.items {
                choices.reveal(*index);
            }
        }
    }
}

impl<T: Send + 'static> Dialog for Lookup<T> {
    type Answer = Picked<T>;

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<Picked<T>> {
        let reaction = self.picker.input(stroke, around);
        let typed = self.picker.choices.typed();
        if *self.typed.borrow() != typed {
            self.typed.send_replace(typed);
        }
        reaction
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        self.take_in();
        self.picker.view(canvas)
    }
}
