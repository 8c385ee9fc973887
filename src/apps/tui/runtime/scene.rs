//! Puts one frame together from the tabs, the chat, the front pane and the bar.

use std::time::Instant;

use super::dispatch::Map;
use super::footer::{self, BAR_ROWS, Footer, Hint};
use super::page::FullscreenPage;
use crate::apps::tui::input::Key;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::state::command::Keymap;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Panel, Placement};
use crate::apps::tui::widgets::pane::Side;

pub struct Extras<'a> {
    /// The keys so far of an unfinished chord.
    pub chord: &'a [Key],
    /// With a page the frame fills the screen. Without, it goes under the terminal's scrollback.
    pub page: Option<&'a mut FullscreenPage>,
    pub time: Instant,
}

pub fn compose(ui: &Ui, state: &mut State, extras: Extras, canvas: &Canvas) -> (Frame, Map) {
    let Extras { chord, page, time } = extras;
    let sized = |width: usize, height: usize| Canvas {
        width: width.max(1),
        height: height.max(1),
        ..*canvas
    };
    if state.layers.placement() == Some(Placement::WholeScreen)
        && let Some((Panel { mut frame, hints }, _)) =
            state.dialog_view(&sized(canvas.width, canvas.height - 1), time)
    {
        frame.stack(vec![footer::hint_line(footer::navigation(&hints, canvas), canvas)]);
        return (frame, Map::default());
    }

    let keymap = ui.keymap();
    let keys = state.keyboard();
    let arrangement = state.panes.arrange(keys, canvas);
    let which_key = footer::which_key(chord, &keymap, state, canvas);
    let height =
        canvas.height.saturating_sub(arrangement.tab_rows() + which_key.len() + BAR_ROWS).max(1);
    let area = |side| arrangement.columns(side, canvas.width).map(|width| sized(width, height));
    let mut map = Map { arrangement, dialog_top: arrangement.tab_rows() };

    let mut chat = Frame::default();
    let mut hints = None;
    if let Some(canvas) = area(Side::Chat) {
        let Footer { frame, dialog_top, hints: footer_hints } =
            footer::view(ui, state, &canvas, time);
        let excess = frame.rows.len().saturating_sub(height);
        let fills = page.is_some();
        if let Some(page) = page {
            chat.stack(page.view(
                state,
                &Canvas { height: height.saturating_sub(frame.rows.len()), ..canvas },
            ));
        }
        map.dialog_top += (chat.rows.len() + dialog_top).saturating_sub(excess);
        chat.stack(frame);
        if fills {
            chat.drop_top(excess);
            chat.fit(height);
        }
        hints = footer_hints;
    }
    let (mut pane, pane_hints) =
        area(Side::Pane).and_then(|canvas| pane(&keymap, state, &canvas)).unwrap_or_default();
    match keys {
        Side::Chat => pane.cursor = None,
        Side::Pane => {
            chat.cursor = None;
            hints = Some(pane_hints);
        }
    }
    if !chord.is_empty() {
        hints = Some(vec![("any other key".to_owned(), "cancels")]);
    }

    let mut frame = Frame::default();
    if state.panes.is_open() {
        frame = state.panes.tabs(arrangement, keys, state.layers.placement().is_some(), canvas);
        frame.stack(arrangement.join(chat, pane, canvas));
    } else {
        frame.stack(chat);
    }
    frame.stack(which_key);
    frame.stack(footer::bar(ui, state, hints, canvas).to_vec());
    (frame, map)
}

/// The front pane over a rule, and its hints ahead of those of the commands.
fn pane(keymap: &Keymap, state: &mut State, canvas: &Canvas) -> Option<(Frame, Vec<Hint>)> {
    let rule = footer::rule(canvas);
    let inner = Canvas { height: canvas.height - rule.len(), ..*canvas };
    let Panel { mut frame, hints } = state.pane_view(&inner)?;
    frame.fit(inner.height);
    frame.stack(rule);
    Some((frame, [footer::navigation(&hints, canvas), footer::commands(keymap, state)].concat()))
}
