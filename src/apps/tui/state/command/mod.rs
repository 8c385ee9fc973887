//! Commands: all that a key, the palette or a slash can do.

mod keymap;
mod trajectory;

use std::borrow::Cow;
use std::sync::Arc;

use futures::FutureExt;

pub use self::keymap::{Bindings, Bound, Keymap};
pub use self::trajectory::TRAJECTORY;
use super::contents::{Flow, State};
use super::screen::Screen;
use crate::apps::tui::composer::Edit;
use crate::apps::tui::input::{Chord, Nav};
use crate::apps::tui::widgets::pane::Side;

pub struct Command {
    /// What a keymap calls it: `group.name`.
    pub id: String,
    pub about: String,
    pub action: CommandAction,
    pub slash: Option<Slash>,
    /// Its place and its word in the footer.
    pub hint: Option<(u8, &'static str)>,
    pub reach: KeyScope,
    /// The id of the pane that it belongs to.
    pub pane: Option<&'static str>,
    pub keys: Vec<Chord>,
    when: Option<Condition>,
}

type Condition = Box<dyn Fn(&State) -> bool + Send + Sync>;

pub enum CommandAction {
    /// Heard by whichever text field has the caret.
    Edit(Edit),
    /// Heard by the dialog or the menu that is open.
    Navigate(Nav),
    /// Heard only by the dialog that knows its id, and ahead of what the key does in others.
    InDialog,
    /// Given the words that followed its slash name, if any.
    Run(Box<dyn Fn(Screen, String) -> Flow + Send + Sync>),
}

/// Where a command's keys work. Each takes in those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyScope {
    Draft,
    #[default]
    Panes,
    Dialogs,
    /// Even a pane that takes every key gives this one up.
    Terminals,
}

impl KeyScope {
    pub fn covers(self, place: Self) -> bool {
        self >= place
    }
}

pub struct Slash {
    pub name: Cow<'static, str>,
    /// What may follow the name: `[id]`.
    pub arguments: Cow<'static, str>,
}

impl Command {
    pub fn new(id: impl Into<String>, about: impl Into<String>, action: CommandAction) -> Self {
        let is_edit = matches!(action, CommandAction::Edit(_));
        let reach = if is_edit { KeyScope::Draft } else { KeyScope::default() };
        Self {
            id: id.into(),
            about: about.into(),
            action,
            slash: None,
            hint: None,
            reach,
            pane: None,
            keys: Vec::new(),
            when: None,
        }
    }

    /// A command that changes the screen and is done.
    pub fn instant(
        id: &str,
        about: &str,
        change: impl Fn(&mut State) + Send + Sync + 'static,
    ) -> Self {
        Self::flow(id, about, Arc::new(change), |change, screen, _| async move {
            screen.with(&*change);
            Ok(())
        })
    }

    /// A command that may wait, for dialogs or for I/O. Its error is shown to the user.
    pub fn flow<S, F>(
        id: impl Into<String>,
        about: impl Into<String>,
        state: S,
        run: fn(S, Screen, String) -> F,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let run = move |screen, words| run(state.clone(), screen, words).boxed();
        Self::new(id, about, CommandAction::Run(Box::new(run)))
    }

    /// Its default keys, best known first.
    pub fn keys(mut self, keys: &[&str]) -> Self {
        self.keys = keys.iter().map(|keys| keys.parse().expect("default keys are valid")).collect();
        self
    }

    pub fn slash(mut self, name: &'static str, arguments: &'static str) -> Self {
        self.slash = Some(Slash { name: name.into(), arguments: arguments.into() });
        self
    }

    pub fn hint(mut self, place: u8, word: &'static str) -> Self {
        self.hint = Some((place, word));
        self
    }

    pub fn reach(mut self, reach: KeyScope) -> Self {
        self.reach = reach;
        self
    }

    /// While `holds`, it takes its keys from commands that have no condition. Otherwise it is off.
    pub fn when(mut self, holds: impl Fn(&State) -> bool + Send + Sync + 'static) -> Self {
        self.when = Some(Box::new(holds));
        self
    }

    /// It is on only while that pane has the keys, and then hears its own before the pane does.
    pub fn in_pane(mut self, id: &'static str) -> Self {
        self.pane = Some(id);
        self
    }

    fn is_conditional(&self) -> bool {
        self.when.is_some() || self.pane.is_some() || matches!(self.action, CommandAction::InDialog)
    }

    /// A word for it: its slash name, or else the end of its id.
    pub fn name(&self) -> &str {
        let own = self.id.split_once('.').map_or(&*self.id, |(_, name)| name);
        self.slash.as_ref().map_or(own, |slash| &slash.name)
    }

    pub fn is_available(&self, state: &State) -> bool {
        let has_keys = |id| state.panes.focus() == Side::Pane && state.panes.front() == Some(id);
        self.pane.is_none_or(has_keys) && self.when.as_ref().is_none_or(|holds| holds(state))
    }

    pub fn start(&self, screen: &Screen, words: &str) -> Flow {
        match &self.action {
            CommandAction::Run(run) => run(screen.clone(), words.to_owned()),
            CommandAction::Edit(_) | CommandAction::Navigate(_) | CommandAction::InDialog => {
                Box::pin(async { Ok(()) })
            }
        }
    }
}
