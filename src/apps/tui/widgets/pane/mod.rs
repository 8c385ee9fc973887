//! Panes: views that stay open beside the chat, or as tabs on a narrow screen.

mod layout;
mod tabs;

use std::any::Any;

pub use self::layout::{Arrangement, Side};
use super::canvas::Canvas;
use super::dialog::{Panel, Reaction, Stroke};
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::log::Seq;

pub trait Pane: Any + Send {
    /// The words on its tab. They must be clean.
    fn title(&self) -> String;

    /// It has all of the canvas. Its cursor shows while it has the keys.
    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel;

    /// [`Reaction::Pass`] leaves a key to the commands; any ending closes the pane.
    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<()>;

    /// While true, only a command that asks to can take a key from it.
    fn takes_every_key(&self) -> bool {
        false
    }

    /// The event of the session's log that the user has picked in it.
    fn selected(&self) -> Option<Seq> {
        None
    }

    /// What it showed has gone, so it should too.
    fn is_over(&self) -> bool {
        false
    }
}

pub struct Panes {
    tabs: Vec<Tab>,
    front: usize,
    focus: Side,
    zoomed: bool,
    /// The pane's share of a split screen, in percent.
    share: usize,
}

struct Tab {
    id: String,
    pane: Box<dyn Pane>,
}

impl Default for Panes {
    fn default() -> Self {
        Self { tabs: Vec::new(), front: 0, focus: Side::Chat, zoomed: false, share: 55 }
    }
}

impl Panes {
    /// Goes to the pane of that id, making it if it is not open.
    pub fn open<P: Pane>(&mut self, id: &str, make: impl FnOnce() -> P) {
        self.front = self.tabs.iter().position(|tab| tab.id == id).unwrap_or_else(|| {
            self.tabs.push(Tab { id: id.to_owned(), pane: Box::new(make()) });
            self.tabs.len() - 1
        });
        self.focus = Side::Pane;
    }

    pub fn close_if(&mut self, closes: impl Fn(&str) -> bool) {
        self.retain(|tab| !closes(&tab.id));
    }

    pub fn close_front(&mut self) {
        let front = self.front().map(str::to_owned);
        self.close_if(|id| Some(id) == front.as_deref());
    }

    pub fn sweep(&mut self) {
        self.retain(|tab| !tab.pane.is_over());
    }

    pub fn is_open(&self) -> bool {
        !self.tabs.is_empty()
    }

    /// The id of the pane on top.
    pub fn front(&self) -> Option<&str> {
        self.tabs.get(self.front).map(|tab| tab.id.as_str())
    }

    /// For a pane's own commands.
    pub fn front_as<P: Pane>(&mut self) -> Option<&mut P> {
        let pane: &mut dyn Any = self.front_mut()?;
        pane.downcast_mut()
    }

    pub fn selected(&self) -> Option<Seq> {
        self.tabs.get(self.front)?.pane.selected()
    }

    pub fn focus(&self) -> Side {
        self.focus
    }

    pub fn set_focus(&mut self, side: Side) {
        self.focus = if self.is_open() { side } else { Side::Chat };
    }

    pub fn takes_every_key(&self) -> bool {
        let front = self.tabs.get(self.front);
        self.focus == Side::Pane && front.is_some_and(|tab| tab.pane.takes_every_key())
    }

    /// Goes to the tab `steps` further on.
    pub fn turn(&mut self, steps: isize) {
        let count = self.tabs.len().max(1).cast_signed();
        self.front = (self.front.cast_signed() + steps).rem_euclid(count).cast_unsigned();
        self.set_focus(Side::Pane);
    }

    pub fn zoom_in(&mut self) {
        self.zoomed = true;
    }

    pub fn toggle_zoom(&mut self) {
        self.zoomed ^= true;
        if self.zoomed {
            self.set_focus(Side::Pane);
        }
    }

    pub fn widen(&mut self, percent: isize) {
        self.share = self.share.saturating_add_signed(percent).clamp(25, 80);
    }

    pub fn front_mut(&mut self) -> Option<&mut dyn Pane> {
        Some(&mut *self.tabs.get_mut(self.front)?.pane)
    }

    /// When the front pane goes, the keys go to the chat: they were not meant for its neighbour.
    fn retain(&mut self, keeps: impl Fn(&Tab) -> bool) {
        let Some(front) = self.tabs.get(self.front) else { return };
        if !keeps(front) {
            self.focus = Side::Chat;
        }
        let before = self.tabs[..self.front].iter().filter(|tab| keeps(tab)).count();
        self.tabs.retain(keeps);
        self.front = before.min(self.tabs.len().saturating_sub(1));
        self.zoomed &= self.is_open();
    }
}
