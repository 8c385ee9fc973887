//! Everything below the conversation: docks, a dialog or the composer, the status line and hints.

use std::time::Instant;

use ratatui::text::Line;

use crate::apps::tui::canvas::{Canvas, Lines, pad};
use crate::apps::tui::command::{Chord, Nav};
use crate::apps::tui::dialog::{Focus, Layers, Placement};
use crate::apps::tui::input::Key;
use crate::apps::tui::paint::Frame;
use crate::apps::tui::render::text::{self, concat, one_line};
use crate::apps::tui::screen::State;
use crate::apps::tui::ui::{Slot, Ui};

const MOST_DRAFT_ROWS: usize = 12;
/// Two rules, the status line and the hints.
const TRIM_ROWS: usize = 4;

pub struct Footer {
    pub frame: Frame,
    /// The row of `frame` at which the open dialog starts.
    pub panel_top: usize,
}

pub fn view(ui: &Ui, state: &mut State, chord: &[Key], canvas: &Canvas, now: Instant) -> Footer {
    let placement = state.layers.placement();
    let sized = |height: usize| Canvas { height: height.max(1), ..*canvas };
    if placement == Some(Placement::WholeScreen)
        && let Some((mut panel, _)) =
            Layers::view(state, &sized(canvas.height.saturating_sub(1)), now)
    {
        panel.frame.stack(vec![hint_line(navigation(&panel.hints, canvas), canvas)]);
        return Footer { frame: panel.frame, panel_top: 0 };
    }

    let rule =
        || Vec::from_iter((!canvas.plain && canvas.height > TRIM_ROWS + 1).then(|| canvas.rule()));
    let room = canvas.height.saturating_sub(TRIM_ROWS);
    let mut draft = match placement {
        None => Some(state.draft.view(&sized((room / 2).min(MOST_DRAFT_ROWS)))),
        Some(Placement::AboveComposer) if canvas.plain || !state.draft.editor.is_empty() => {
            Some(state.draft.view(&sized(1)))
        }
        Some(_) => None,
    };
    let room = room.saturating_sub(draft.as_ref().map_or(0, |draft| draft.rows.len() + 1));
    let dialog = Layers::view(state, &sized(room), now);
    let menu = match (&dialog, chord) {
        (Some(_), _) => None,
        (None, []) => state.draft.menu_view(&sized(room)),
        (None, chord) => Some(which_key(chord, state, &sized(room))),
    };

    let mut frame = Frame::default();
    if dialog.is_none() {
        let docks = ui.draw(|slot| matches!(slot, Slot::Dock(_)), state, canvas);
        let gap = (!docks.is_empty()).then(Line::default);
        frame.stack(gap.into_iter().chain(docks).collect::<Lines>());
    }
    frame.stack(Vec::from_iter((!canvas.plain).then(Line::default)));
    frame.stack(rule());
    let panel_top = frame.rows.len();
    let mut hints = commands(state, canvas);
    if let Some((panel, focus)) = dialog {
        hints = navigation(&panel.hints, canvas);
        frame.stack(panel.frame);
        frame.stack(rule());
        if let (Some(draft), Focus::Dialog, false) = (&mut draft, focus, canvas.plain) {
            draft.cursor = None;
        }
    }
    if let Some(draft) = draft {
        frame.stack(draft);
        frame.stack(rule());
    }
    if let Some(menu) = menu {
        let steps = [(Nav::Advance, "complete"), (Nav::Accept, "choose"), (Nav::Close, "close")];
        hints = navigation(&steps[if chord.is_empty() { 0 } else { 2 }..], canvas);
        frame.stack(menu);
        frame.stack(rule());
    }
    let last = match &state.flash {
        Some((text, _)) => canvas.clip(canvas.styled("accent", format!(" {}", one_line(text)))),
        None => hint_line(hints, canvas),
    };
    frame.stack(vec![status_line(ui, state, canvas), last]);
    Footer { frame, panel_top }
}

fn status_line(ui: &Ui, state: &State, canvas: &Canvas) -> Line<'static> {
    let left = ui.draw(|slot| matches!(slot, Slot::StatusLeft(_)), state, canvas);
    let right = ui.draw(|slot| matches!(slot, Slot::StatusRight(_)), state, canvas);
    canvas.narrowed(1).spread(concat([" ".into(), canvas.dotted(left)]), canvas.dotted(right))
}

type Hint = (String, &'static str);

fn commands(state: &State, canvas: &Canvas) -> Vec<Hint> {
    let mut hints: Vec<_> = (canvas.keymap.all().iter())
        .filter_map(|bound| Some((bound.command.hint?, bound.keys.first()?, &bound.command)))
        .filter(|(.., command)| command.is_available(state))
        .collect();
    hints.sort_by_key(|((place, _), ..)| *place);
    hints.dedup_by_key(|(_, key, _)| *key);
    hints.into_iter().map(|((_, word), key, _)| (key.to_string(), word)).collect()
}

fn navigation(hints: &[(Nav, &'static str)], canvas: &Canvas) -> Vec<Hint> {
    let key = |nav| canvas.keymap.key_to(nav).map(Chord::to_string);
    let keys = |nav| match nav {
        Nav::Next => Some(format!("{}/{}", key(Nav::Previous)?, key(nav)?)),
        _ => key(nav),
    };
    hints.iter().filter_map(|(nav, word)| Some((keys(*nav)?, *word))).collect()
}

/// When they do not all fit, the last stays: it is the way out, or the way to all the keys.
fn hint_line(mut hints: Vec<Hint>, canvas: &Canvas) -> Line<'static> {
    loop {
        let hint = |(key, word): &Hint| {
            concat([canvas.styled("ui.key", key), canvas.styled("ui.hint", format!(" {word}"))])
        };
        let line = concat([" ".into(), canvas.dotted(hints.iter().map(hint))]);
        if hints.len() < 2 || text::line_width(&line) <= canvas.width {
            return line;
        }
        hints.remove(hints.len() - 2);
    }
}

/// What can follow the keys pressed so far, in columns.
fn which_key(chord: &[Key], state: &State, canvas: &Canvas) -> Lines {
    let options = canvas.keymap.after(chord).filter(|(_, command)| command.is_available(state));
    let cells: Vec<_> = options
        .map(|(rest, command)| {
            concat([
                canvas.styled("ui.key", format!("  {rest}")),
                format!("  {}", command.about).into(),
            ])
        })
        .collect();
    let widest = cells.iter().map(text::line_width).max().unwrap_or(0) + 2;
    let columns =
        (canvas.readable().width / widest).max(cells.len().div_ceil(canvas.height)).max(1);
    let (rows, width) = (cells.len().div_ceil(columns), widest.min(canvas.width / columns));
    let cell = |cell: &Line<'static>| pad(text::clip(cell.clone(), width, canvas.theme), width);
    (0..rows).map(|row| concat(cells.iter().skip(row).step_by(rows).map(cell))).collect()
}
