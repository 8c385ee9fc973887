//! Dialogs. A feature builds one, awaits its answer through the screen, and goes on.

mod choices;
mod form;
mod guard;
mod intro;
mod layers;
mod pager;
mod picker;
mod picker_view;
mod search;
mod waiting;

use std::time::Instant;

use crossterm::event::{KeyCode, KeyModifiers};

pub use self::form::{Field, FormDialog};
pub use self::guard::Guard;
pub use self::layers::{Layers, PendingAnswer, Taken};
pub use self::pager::Pager;
pub use self::picker::{Item, Picker};
pub use self::search::{TextSearch, Typed};
pub use self::waiting::Waiting;
use super::canvas::Canvas;
use crate::apps::tui::composer::{Edit, Editor};
use crate::apps::tui::input::{Key, Nav};
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::widgets::surroundings::Surroundings;

pub trait Dialog: Send + 'static {
    type Answer: Send + 'static;

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<Self::Answer>;

    /// At most `canvas.height` rows.
    fn view(&mut self, canvas: &Canvas) -> Panel;

    /// Told to a dialog that shares the keys with the draft: whether Enter would reach it.
    fn set_focus(&mut self, _focus: Focus) {}

    /// Set by one that only stands in for what is coming. Keys are kept for that.
    fn waiting_since(&self) -> Option<Instant> {
        None
    }

    fn placement(&self) -> Placement {
        Placement::ForComposer
    }
}

pub enum Reaction<T> {
    Stay,
    /// The input was not for it.
    Pass,
    Answer(T),
    Close,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Dialog,
    Draft,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    ForComposer,
    /// The draft stays in sight, and gets the input that the dialog passes.
    AboveComposer,
    WholeScreen,
}

#[derive(Default)]
pub struct Panel {
    pub frame: Frame,
    /// What its keys do, for the footer.
    pub hints: Vec<(Nav, &'static str)>,
}

/// How far one notch of the wheel scrolls.
pub const WHEEL_ROWS: usize = 3;

pub enum Stroke {
    /// A key, with what the keymap makes of it.
    Key {
        key: Key,
        nav: Option<Nav>,
        edit: Option<Edit>,
    },
    Paste(String),
    /// On that row of the dialog.
    Click(usize),
    Wheel(Nav),
}

impl Stroke {
    pub fn typed(&self) -> Option<char> {
        match self {
            Self::Key {
                key: Key { code: KeyCode::Char(c), modifiers: KeyModifiers::NONE },
                ..
            } => Some(*c),
            _ => None,
        }
    }

    pub fn nav(&self) -> Option<Nav> {
        match self {
            Self::Key { nav, .. } => *nav,
            Self::Wheel(nav) => Some(*nav),
            _ => None,
        }
    }

    /// Where text is being typed, a letter is a letter whatever else it is bound to.
    pub fn nav_while_typing(&self) -> Option<Nav> {
        self.nav().filter(|_| self.typed().is_none())
    }

    /// Whether the field had a use for it.
    pub fn apply_to(&self, field: &mut Editor) -> bool {
        match self {
            Self::Key { edit: Some(Edit::Newline | Edit::Up | Edit::Down), .. } => false,
            Self::Key { edit: Some(edit), .. } => field.apply(*edit),
            Self::Key { key, .. } => field.key(*key),
            Self::Paste(text) => {
                field.paste(text);
                true
            }
            Self::Click(_) | Self::Wheel(_) => false,
        }
    }
}
