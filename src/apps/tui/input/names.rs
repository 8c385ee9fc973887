//! What keys mean in a list or a dialog, and which key to name when telling the user of a command.

use std::collections::HashMap;

use super::chord::Chord;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nav {
    Previous,
    Next,
    PageUp,
    PageDown,
    First,
    Last,
    Accept,
    Close,
    /// On to the next field, or take a completion.
    Advance,
    Retreat,
    Toggle,
    Search,
    NextMatch,
    PreviousMatch,
}

/// The best known key of each command, once the user's keymap is applied.
#[derive(Default)]
pub struct KeyNames {
    pub commands: HashMap<String, Chord>,
    pub navigation: HashMap<Nav, Chord>,
}

impl KeyNames {
    pub fn key_of(&self, command_id: &str) -> Option<&Chord> {
        self.commands.get(command_id)
    }

    pub fn key_to(&self, nav: Nav) -> Option<&Chord> {
        self.navigation.get(&nav)
    }
}
