//! Everything below the conversation: docks, a dialog or the composer, the status line and hints.

use std::time::Instant;

use ratatui::text::Line;

use crate::apps::tui::input::{Chord, Key, Nav};
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::state::command::{Command, KeyScope, Keymap};
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, pad};
use crate::apps::tui::widgets::dialog::{Focus, Placement};
use crate::apps::tui::widgets::pane::Side;
use crate::support::text::one_line;

const MOST_DRAFT_ROWS: usize = 12;
/// Above and below the composer.
const RULES: usize = 2;
/// The columns between two items of the status line.
const SEPARATOR: usize = 3;
pub const BAR_ROWS: usize = 2;

/// The chat's own lower part.
pub struct Footer {
    pub frame: Frame,
    /// The row of `frame` at which the open dialog starts.
    pub dialog_top: usize,
    /// The hints of a dialog or a menu, if one is open.
    pub hints: Option<Vec<Hint>>,
}

/// `canvas.height` is what is left for the chat once [`bar`] has had its rows.
pub fn view(ui: &Ui, state: &mut State, canvas: &Canvas, now: Instant) -> Footer {
    let sized = |height: usize| Canvas { height: height.max(1), ..*canvas };
    let room = canvas.height.saturating_sub(RULES);
    let mut draft = match state.layers.placement() {
        None => Some(state.draft.view(&sized((room / 2).min(MOST_DRAFT_ROWS)))),
        Some(Placement::AboveComposer) if canvas.plain || !state.draft.editor.is_empty() => {
            Some(state.draft.view(&sized(1)))
        }
        Some(_) => None,
    };
    let room = room.saturating_sub(draft.as_ref().map_or(0, |draft| draft.rows.len() + 1));
    let dialog = state.dialog_view(&sized(room), now);
    let menu = state.draft.menu_view(&sized(room)).filter(|_| dialog.is_none());

    let mut frame = Frame::default();
    let mut hints = None;
    if dialog.is_none() {
        let docks = ui.draw(|slot| matches!(slot, WidgetSlot::Dock(_)), state, canvas);
        let gap = (!docks.is_empty()).then(Line::default);
        frame.stack(gap.into_iter().chain(docks).collect::<Lines>());
    }
    frame.stack(Vec::from_iter((!canvas.plain).then(Line::default)));
    frame.stack(rule(canvas));
    let dialog_top = frame.rows.len();
    if let Some((panel, focus)) = dialog {
        hints = Some(navigation(&panel.hints, canvas));
        frame.stack(panel.frame);
        frame.stack(rule(canvas));
        let dialog_has_cursor = matches!(focus, Focus::Dialog) && !canvas.plain;
        if dialog_has_cursor && let Some(draft) = &mut draft {
            draft.cursor = None;
        }
    }
    if let Some(draft) = draft {
        frame.stack(draft);
        frame.stack(rule(canvas));
    }
    if let Some(menu) = menu {
        let steps = [(Nav::Advance, "complete"), (Nav::Accept, "choose"), (Nav::Close, "close")];
        hints = Some(navigation(&steps, canvas));
        frame.stack(menu);
        frame.stack(rule(canvas));
    }
    Footer { frame, dialog_top, hints }
}

/// The last rows of the screen: the status line and the hints.
pub fn bar(
    ui: &Ui,
    state: &State,
    hints: Option<Vec<Hint>>,
    canvas: &Canvas,
) -> [Line<'static>; BAR_ROWS] {
    let last = match &state.flash {
        Some(flash) => canvas.clip(canvas.styled("accent", format!(" {}", one_line(&flash.text)))),
        None => {
            let leads = ui.draw(|slot| matches!(slot, WidgetSlot::Hint(_)), state, canvas);
            let dot = canvas.styled("muted", format!(" {}", canvas.theme.glyphs.separator));
            let lead = concat(leads.into_iter().flat_map(|lead| [" ".into(), lead, dot.clone()]));
            let rest = canvas.narrowed(text::line_width(&lead));
            concat([lead, hint_line(hints.unwrap_or_else(|| commands(&ui.keymap(), state)), &rest)])
        }
    };
    [status_line(ui, state, canvas), last]
}

/// A horizontal rule. It is left out in the plain layout, and where every row is needed.
pub fn rule(canvas: &Canvas) -> Lines {
    let has_room = canvas.height > RULES + 1;
    if has_room && !canvas.plain { vec![canvas.rule()] } else { Vec::new() }
}

fn status_line(ui: &Ui, state: &State, canvas: &Canvas) -> Line<'static> {
    let left = ui.draw(|slot| matches!(slot, WidgetSlot::StatusLeft(_)), state, canvas);
    let mut right = ui.draw(|slot| matches!(slot, WidgetSlot::StatusRight(_)), state, canvas);
    let left = concat([" ".into(), canvas.dotted(left)]);
    // All but the last item on the right give way before anything on the left is cut.
    let room = canvas.width.saturating_sub(text::line_width(&left) + 3);
    while !canvas.plain && right.len() > 1 && text::line_width(&canvas.dotted(right.clone())) > room
    {
        right.remove(right.len() - 2);
    }
    let right = canvas.dotted(right);
    let spare =
        Canvas { width: room.saturating_sub(text::line_width(&right) + SEPARATOR), ..*canvas };
    let spare = ui.draw(|slot| matches!(slot, WidgetSlot::StatusSpare(_)), state, &spare);
    canvas.narrowed(1).spread(left, canvas.dotted(spare.into_iter().chain([right])))
}

pub type Hint = (String, &'static str);

/// The hints of the commands that the keys can reach from where they are.
pub fn commands(keymap: &Keymap, state: &State) -> Vec<Hint> {
    let place = match state.keyboard() {
        Side::Chat => KeyScope::Draft,
        Side::Pane if state.panes.takes_every_key() => KeyScope::Terminals,
        Side::Pane => KeyScope::Panes,
    };
    let mut hints: Vec<_> = (keymap.all().iter())
        .filter_map(|bound| Some((bound.command.hint?, bound.keys.first()?, &bound.command)))
        .filter(|(.., command)| command.reach.covers(place) && command.is_available(state))
        .collect();
    if place == KeyScope::Panes {
        // The pane hears navigation keys first, so only its own commands can use them.
        hints.retain(|(_, key, command)| command.pane.is_some() || keymap.nav(&key.0).is_none());
    }
    hints.sort_by_key(|((place, _), ..)| *place);
    hints.dedup_by_key(|(_, key, _)| *key);
    // What works in every pane is the way out of one, so it goes last, where it always stays.
    hints.sort_by_key(|(.., command)| command.reach == KeyScope::Terminals);
    hints.into_iter().map(|((_, word), key, _)| (key.to_string(), word)).collect()
}

pub fn navigation(hints: &[(Nav, &'static str)], canvas: &Canvas) -> Vec<Hint> {
    let key = |nav| canvas.keys.key_to(nav).map(Chord::to_string);
    let keys = |nav| match nav {
        Nav::Next => Some(format!("{}/{}", key(Nav::Previous)?, key(nav)?)),
        _ => key(nav),
    };
    hints.iter().filter_map(|(nav, word)| Some((keys(*nav)?, *word))).collect()
}

/// When they do not all fit, the last stays: it is the way out, or the way to all the keys.
pub fn hint_line(mut hints: Vec<Hint>, canvas: &Canvas) -> Line<'static> {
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
pub fn which_key(chord: &[Key], keymap: &Keymap, state: &State, canvas: &Canvas) -> Lines {
    if chord.is_empty() {
        return Vec::new();
    }
    let options = keymap.after(chord).filter(|(_, command)| command.is_available(state));
    let mut options: Vec<_> = options.collect();
    options.dedup_by(|(_, one), (_, other)| one.id == other.id);
    let needed = options.len().div_ceil((canvas.height * 2 / 3).max(1)).max(1);
    let cells = |label: fn(&Command) -> &str| -> Lines {
        let cell = |(rest, command): &(Chord, &Command)| {
            concat([
                canvas.styled("ui.key", format!("  {rest}")),
                format!("  {}", label(command)).into(),
            ])
        };
        options.iter().map(cell).collect()
    };
    let widest = |cells: &Lines| cells.iter().map(text::line_width).max().unwrap_or(0) + 2;
    // Sentences that are cut short read alike, so a tight screen gets names instead.
    let sentences = cells(|command| &command.about);
    let sentences_fit = widest(&sentences) * needed <= canvas.width + 2;
    let cells = if sentences_fit { sentences } else { cells(Command::name) };
    let widest = widest(&cells);
    let columns = (canvas.readable().width / widest).max(needed);
    let rows = cells.len().div_ceil(columns);
    let width = widest.min(canvas.width / columns);
    let cell = |cell: &Line<'static>| pad(text::clip(cell.clone(), width, canvas.theme), width);
    let rows = (0..rows).map(|row| concat(cells.iter().skip(row).step_by(rows).map(cell)));
    rows.chain(rule(canvas)).collect()
}
