//! Says in the footer that there are other tasks, and how many of them wait for the user.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::pane::Side;
use crate::kernel::Context;
use crate::seams::tasks::{Board, Tasks};
use crate::support::text::{one_line, printable};

/// All of the board that the footer shows.
#[derive(Clone, Copy, PartialEq)]
struct Others {
    exist: bool,
    waiting: usize,
}

impl Others {
    fn on(board: &Board) -> Self {
        let is_listed = board.tasks.iter().any(|task| Some(&task.id) != board.own.as_ref());
        Self { exist: is_listed || board.others_waiting > 0, waiting: board.others_waiting }
    }
}

pub fn mount(ctx: &Context, ui: &Arc<Ui>, tasks: &dyn Tasks) -> anyhow::Result<()> {
    let mut followed = tasks.board();
    let shown = ui.clone();
    let announcer = ctx.clone();
    ctx.spawn(async move {
        let mut before = followed.borrow_and_update().clone();
        while followed.changed().await.is_ok() {
            let board = followed.borrow_and_update().clone();
            // Those that were waiting before the terminal came here are no news.
            if before.own.is_some() && board.others_waiting > before.others_waiting {
                announcer.emit(&Attention::WantedElsewhere);
            }
            if Others::on(&board) != Others::on(&before) || board.is_far != before.is_far {
                shown.opened().await.repaint();
            }
            before = board;
        }
    });
    let board = tasks.board();
    ui.show(ctx, "machine", WidgetSlot::StatusLeft(5), move |_, canvas| {
        let machine = board.borrow().own.as_ref()?.machine.clone()?;
        Some(canvas.styled("accent", format!("on {}", one_line(&printable(&machine)))))
    })?;
    let board = tasks.board();
    ui.show(ctx, "tasks", WidgetSlot::Hint(10), move |state, canvas| {
        hint(Others::on(&board.borrow()), state, canvas)
    })
}

fn hint(others: Others, state: &State, canvas: &Canvas) -> Option<Line<'static>> {
    let has_chat_keys = state.keyboard() == Side::Chat && state.layers.placement().is_none();
    let is_worth_the_room = others.waiting > 0 || others.exist && has_chat_keys;
    if !is_worth_the_room || state.layers.has_keys() {
        return None;
    }
    let key_of = |command| canvas.keys.key_of(command).map(ToString::to_string);
    let key = if has_chat_keys && state.draft.editor.is_empty() {
        key_of("tasks.board-if-empty").or_else(|| key_of("tasks.board"))
    } else if state.keyboard() == Side::Pane && state.panes.takes_every_key() {
        None
    } else {
        key_of("tasks.board")
    };
    let key = match key {
        Some(key) if key == "left" && !canvas.theme.glyphs.bar.is_ascii() => "← ".to_owned(),
        Some(key) => format!("{key} "),
        None => String::new(),
    };
    let count = match others.waiting {
        0 => String::new(),
        1 => " (1 needs you)".to_owned(),
        count => format!(" ({count} need you)"),
    };
    Some(concat([
        canvas.styled("ui.key", key),
        canvas.styled("ui.hint", "tasks"),
        canvas.styled("warning", count),
    ]))
}
