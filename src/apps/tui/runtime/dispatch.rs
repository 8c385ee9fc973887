//! Who gets an input: the top dialog, the pane, the completion menu, vi mode, a command, and last
//! the draft.

use std::time::Instant;

use crossterm::event::KeyModifiers;

use crate::apps::tui::input::{Input, Key, Mouse, MouseKind, Nav};
use crate::apps::tui::state::command::{KeyScope, Keymap};
use crate::apps::tui::state::contents::{Flow, State};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::dialog::{Reaction, Stroke, Taken, WHEEL_ROWS};
use crate::apps::tui::widgets::pane::{Arrangement, Side};

/// Where the last paint put things, for the mouse.
#[derive(Clone, Copy, Default)]
pub struct Map {
    pub arrangement: Arrangement,
    /// The screen row at which the open dialog starts.
    pub dialog_top: usize,
}

#[derive(Default)]
pub struct Dispatcher {
    /// The keys so far of a chord such as `ctrl+x m`.
    pending: Vec<Key>,
}

impl Dispatcher {
    pub fn pending(&self) -> &[Key] {
        &self.pending
    }

    pub fn dispatch(
        &mut self,
        input: Input,
        screen: &Screen,
        keymap: &Keymap,
        map: Map,
    ) -> Option<Flow> {
        let state = &mut *screen.lock();
        state.layers.sweep();
        state.panes.sweep();
        let (stroke, side) = match input {
            Input::Key(key) => return self.key(key, state, screen, keymap),
            Input::Paste(text) => (Stroke::Paste(text), state.keyboard()),
            Input::Mouse(mouse) => aim(mouse, map, state)?,
        };
        self.pending.clear();
        if side == Side::Pane {
            to_pane(&stroke, state);
        } else if state.dialog_input(&stroke, Instant::now()) == Taken::No {
            match stroke {
                Stroke::Paste(text) => return Some(Box::pin(screen.clone().paste(text))),
                Stroke::Wheel(Nav::Previous) => state.scroll += WHEEL_ROWS,
                Stroke::Wheel(_) => state.scroll = state.scroll.saturating_sub(WHEEL_ROWS),
                _ => {}
            }
        }
        None
    }

    fn key(
        &mut self,
        key: Key,
        state: &mut State,
        screen: &Screen,
        keymap: &Keymap,
    ) -> Option<Flow> {
        let mut keys = std::mem::take(&mut self.pending);
        let meant = keymap.meant(&keys, key);
        keys.push(meant);
        // A letter that is typed stays the letter that it is. With Ctrl it is no text.
        let key = if key.modifiers.contains(KeyModifiers::CONTROL) { meant } else { key };
        let nav = keymap.nav(&keys);
        let edit = keymap.edit(&keys);
        let stroke = Stroke::Key { key, nav, edit };
        if keymap.command(&keys, state).is_none() {
            state.flash = None;
        }
        let start = |state: &State, within: KeyScope| {
            let command =
                keymap.command(&keys, state).filter(|command| command.reach.covers(within));
            command.map(|command| command.start(screen, ""))
        };
        let single = keys.len() == 1;
        let side = state.keyboard();
        if single && state.panes.takes_every_key() && side == Side::Pane {
            let flow = start(state, KeyScope::Terminals);
            if flow.is_none() {
                to_pane(&stroke, state);
            }
            return flow;
        }
        let is_pane_command =
            keymap.command(&keys, state).is_some_and(|command| command.pane.is_some());
        let pane_hears_first = single && side == Side::Pane && !is_pane_command;
        if pane_hears_first && to_pane(&stroke, state) {
            return None;
        }
        if single && side == Side::Chat {
            match state.dialog_input(&stroke, Instant::now()) {
                Taken::Yes => return None,
                Taken::Refused => {
                    return Some(keymap.command_in_dialog(&keys, state)?.start(screen, ""));
                }
                Taken::No => {}
            }
            // Several keys may come between frames, and each must meet the menu as it would be.
            state.draft.update_menu(screen.ctx(), state.agent.local_cwd());
            let menu_took =
                stroke.nav_while_typing().is_some_and(|nav| state.draft.navigate_menu(nav));
            if menu_took || state.draft.vi_key(key) {
                return None;
            }
        }
        let within = if side == Side::Pane { KeyScope::Panes } else { KeyScope::Draft };
        if let Some(flow) = start(state, within) {
            return Some(flow);
        }
        if let Some(edit) = edit
            && side == Side::Chat
        {
            state.draft.edit(edit);
        } else if keymap.after(&keys).next().is_some() {
            // The keys start a longer chord, so they wait for the rest of it.
            self.pending = keys;
        } else if single && side == Side::Chat {
            state.draft.type_key(key);
        }
        None
    }
}

/// Gives the stroke to the front pane, and returns whether the pane had a use for it.
fn to_pane(stroke: &Stroke, state: &mut State) -> bool {
    match state.pane_input(stroke) {
        None | Some(Reaction::Pass) => return false,
        Some(Reaction::Stay) => {}
        Some(Reaction::Answer(()) | Reaction::Close) => state.panes.close_front(),
    }
    true
}

/// The mouse acts on the side that it is over, and a click moves the keys there.
fn aim(Mouse { kind, position }: Mouse, map: Map, state: &mut State) -> Option<(Stroke, Side)> {
    let side = if state.layers.has_keys() {
        Side::Chat
    } else {
        map.arrangement.side_at(position.x.into())
    };
    let stroke = match kind {
        MouseKind::WheelUp => Stroke::Wheel(Nav::Previous),
        MouseKind::WheelDown => Stroke::Wheel(Nav::Next),
        MouseKind::Click => {
            state.panes.set_focus(side);
            let top = if side == Side::Pane { map.arrangement.tab_rows() } else { map.dialog_top };
            Stroke::Click(usize::from(position.y).checked_sub(top)?)
        }
    };
    Some((stroke, side))
}
