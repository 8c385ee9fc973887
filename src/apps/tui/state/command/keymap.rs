//! The commands with the keys that they have once the user's keymap is applied.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Command, CommandAction, KeyScope};
use crate::apps::tui::composer::Edit;
use crate::apps::tui::input::{Chord, Key, KeyNames, Nav, latin_key};
use crate::apps::tui::state::contents::State;

/// Command id to the keys that replace its own.
pub type Bindings = IndexMap<String, Vec<Chord>>;

#[derive(Clone, Default)]
pub struct Keymap {
    table: Arc<[Bound]>,
    names: Arc<KeyNames>,
}

#[derive(Clone)]
pub struct Bound {
    pub command: Arc<Command>,
    pub keys: Vec<Chord>,
}

impl Keymap {
    pub fn new<'a>(
        commands: impl Iterator<Item = Arc<Command>>,
        bindings: impl Iterator<Item = &'a Arc<Bindings>>,
    ) -> Self {
        let mut table: Vec<_> =
            commands.map(|command| Bound { keys: command.keys.clone(), command }).collect();
        let chosen: IndexMap<_, _> = bindings.flat_map(|bindings| bindings.iter()).collect();
        for (id, keys) in &chosen {
            let Some(target) = table.iter().position(|bound| bound.command.id == **id) else {
                continue;
            };
            let in_dialogs = table[target].navigates();
            let can_share_keys = table[target].command.is_conditional();
            let clashes = |old: &Chord| keys.iter().any(|new| new.clashes(old));
            // A key that the user gave away does not go on doing what it did. Dialogs have keys of
            // their own, and a command that is only sometimes on can share.
            if !can_share_keys {
                for bound in &mut table {
                    let competes_for_keys = bound.navigates() == in_dialogs;
                    let is_rebound = chosen.contains_key(&bound.command.id);
                    if competes_for_keys && !is_rebound {
                        bound.keys.retain(|old| !clashes(old));
                    }
                }
            }
            table[target].keys.clone_from(keys);
        }
        Self { names: Arc::new(names_in(&table)), table: table.into() }
    }

    pub fn all(&self) -> &[Bound] {
        &self.table
    }

    pub fn names(&self) -> Arc<KeyNames> {
        self.names.clone()
    }

    /// The key that `key` counts as after the keys `before`: its Latin twin, unless it is bound itself.
    pub fn meant(&self, before: &[Key], key: Key) -> Key {
        let is_bound = || {
            let keys = [before, &[key]].concat();
            self.table.iter().flat_map(|bound| &bound.keys).any(|chord| chord.0.starts_with(&keys))
        };
        latin_key(key).filter(|_| !is_bound()).unwrap_or(key)
    }

    pub fn nav(&self, keys: &[Key]) -> Option<Nav> {
        self.bound_to(keys).find_map(|command| match command.action {
            CommandAction::Navigate(nav) => Some(nav),
            _ => None,
        })
    }

    pub fn edit(&self, keys: &[Key]) -> Option<Edit> {
        self.bound_to(keys).find_map(|command| match command.action {
            CommandAction::Edit(edit) => Some(edit),
            _ => None,
        })
    }

    /// The command to run now. Of those that are on, the newest with a condition wins.
    pub fn command(&self, keys: &[Key], state: &State) -> Option<&Arc<Command>> {
        let runs = |command: &&Arc<Command>| {
            matches!(command.action, CommandAction::Run(_)) && command.is_available(state)
        };
        self.bound_to(keys).filter(runs).max_by_key(|command| command.is_conditional())
    }

    /// The same, under a dialog that had no use for the keys. A pane behind it has no say.
    pub fn command_in_dialog(&self, keys: &[Key], state: &State) -> Option<&Arc<Command>> {
        let own = |command: &&Arc<Command>| {
            command.reach == KeyScope::Dialogs
                && command.is_conditional()
                && command.is_available(state)
        };
        let any = || self.command(keys, state).filter(|it| it.reach.covers(KeyScope::Dialogs));
        self.bound_to(keys).find(own).or_else(any)
    }

    /// The keys that can follow `keys`, and what each leads to.
    pub fn after<'a>(&'a self, keys: &'a [Key]) -> impl Iterator<Item = (Chord, &'a Command)> {
        self.table.iter().flat_map(move |bound| {
            let rests = bound.keys.iter().filter_map(move |chord| chord.0.strip_prefix(keys));
            rests
                .filter(|rest| !rest.is_empty())
                .map(|rest| (Chord(rest.to_vec()), &*bound.command))
        })
    }

    fn bound_to(&self, keys: &[Key]) -> impl Iterator<Item = &Arc<Command>> {
        let has = move |bound: &&Bound| bound.keys.iter().any(|chord| chord.0 == keys);
        self.table.iter().filter(has).map(|bound| &bound.command)
    }
}

fn names_in(table: &[Bound]) -> KeyNames {
    let mut names = KeyNames::default();
    for Bound { command, keys } in table {
        let Some(key) = keys.first() else { continue };
        names.commands.entry(command.id.clone()).or_insert_with(|| key.clone());
        if let CommandAction::Navigate(nav) = command.action {
            names.navigation.entry(nav).or_insert_with(|| key.clone());
        }
    }
    names
}

impl Bound {
    fn navigates(&self) -> bool {
        matches!(self.command.action, CommandAction::Navigate(_) | CommandAction::InDialog)
    }
}
