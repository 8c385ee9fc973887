//! Who gets an input: the top dialog, the completion menu, vi mode, a command, and last the draft.

use std::time::Instant;

use crate::apps::tui::command::{Keymap, Nav};
use crate::apps::tui::dialog::{Layers, Stroke, Taken};
use crate::apps::tui::input::{Input, Key, Mouse, MouseKind};
use crate::apps::tui::screen::{Flow, Screen, State};

const WHEEL_ROWS: usize = 3;

#[derive(Default)]
pub struct Dispatcher {
    /// The keys so far of a chord such as `ctrl+x m`.
    pending: Vec<Key>,
}

impl Dispatcher {
    pub fn pending(&self) -> &[Key] {
        &self.pending
    }

    /// `panel_top` is the screen row at which the open dialog starts.
    pub fn dispatch(
        &mut self,
        input: Input,
        screen: &Screen,
        keymap: &Keymap,
        panel_top: usize,
    ) -> Option<Flow> {
        let state = &mut *screen.lock();
        let stroke = match input {
            Input::Key(key) => return self.key(key, state, screen, keymap),
            Input::Paste(text) => Stroke::Paste(text),
            Input::Mouse(Mouse { kind: MouseKind::WheelUp, .. }) => Stroke::Wheel(Nav::Previous),
            Input::Mouse(Mouse { kind: MouseKind::WheelDown, .. }) => Stroke::Wheel(Nav::Next),
            Input::Mouse(Mouse { kind: MouseKind::Click, position }) => {
                Stroke::Click(usize::from(position.y).checked_sub(panel_top)?)
            }
        };
        self.pending.clear();
        if Layers::input(state, &stroke, Instant::now()) == Taken::No {
            match stroke {
                Stroke::Paste(text) => state.draft.editor.paste(&text),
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
        keys.push(key);
        let (nav, edit) = (keymap.nav(&keys), keymap.edit(&keys));
        let command = keymap.command(&keys, state);
        let stroke = Stroke::Key { key, nav, edit };
        let single = keys.len() == 1;
        if single {
            match Layers::input(state, &stroke, Instant::now()) {
                Taken::Yes => return None,
                Taken::Refused => {
                    return command.filter(|it| it.over_dialogs).map(|it| it.start(screen, ""));
                }
                Taken::No => {}
            }
            // Several keys may come between frames, and each must meet the menu as it would be.
            state.draft.update_menu(screen.ctx(), state.agent.cwd());
            let menu_took =
                stroke.nav_while_typing().is_some_and(|nav| state.draft.steer_menu(nav));
            if menu_took || state.draft.vi_key(key) {
                return None;
            }
        }
        match (command, edit) {
            (Some(command), _) => return Some(command.start(screen, "")),
            (None, Some(edit)) => state.draft.edit(edit),
            _ if keymap.after(&keys).next().is_some() => self.pending = keys,
            _ if single => state.draft.type_key(key),
            _ => {}
        }
        None
    }
}
