//! The escape sequences that turn terminal modes on, each beside the one that undoes it.

use crate::seams::terminal::Modes;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Switch {
    on: &'static str,
    off: &'static str,
}

/// What painters may have changed: synchronized output, style, autowrap and the cursor's visibility.
const PAINTING: &str = "\x1b[?2026l\x1b[m\x1b[?7h\x1b[?25h";
const SAVED_TITLE: Switch = Switch { on: "\x1b[22;0t", off: "\x1b[23;0t" };
const BRACKETED_PASTE: Switch = Switch { on: "\x1b[?2004h", off: "\x1b[?2004l" };
/// A terminal that does not know this one may take it for a style, hence the resets.
const MODIFY_OTHER_KEYS: Switch = Switch { on: "\x1b[>4;2m\x1b[m", off: "\x1b[>4m\x1b[m" };
/// Unambiguous keys (1), with the character that Shift or a Latin layout would give (4).
const KITTY_KEYS: Switch = Switch { on: "\x1b[>5u", off: "\x1b[<u" };
const ALTERNATE_SCREEN: Switch = Switch { on: "\x1b[?1049h", off: "\x1b[?1049l" };
const MOUSE: Switch = Switch { on: "\x1b[?1000h\x1b[?1006h", off: "\x1b[?1006l\x1b[?1000l" };

/// The switches that `modes` needs, in the order to turn them on.
fn stack(modes: Modes) -> Vec<Switch> {
    let mut stack = vec![SAVED_TITLE, BRACKETED_PASTE, MODIFY_OTHER_KEYS, KITTY_KEYS];
    if modes.alternate_screen {
        // Each screen has keyboard flags of its own.
        stack.extend([ALTERNATE_SCREEN, KITTY_KEYS]);
    }
    if modes.mouse {
        stack.push(MOUSE);
    }
    stack
}

fn transition(from: &[Switch], to: &[Switch]) -> String {
    let shared = from.iter().zip(to).take_while(|(from, to)| from == to).count();
    let off = from[shared..].iter().rev().map(|switch| switch.off);
    off.chain(to[shared..].iter().map(|switch| switch.on)).collect()
}

pub fn enter(modes: Modes) -> String {
    transition(&[], &stack(modes))
}

pub fn change(from: Modes, to: Modes) -> String {
    transition(&stack(from), &stack(to))
}

pub fn leave(modes: Modes) -> String {
    transition(&stack(modes), &[]) + PAINTING
}
