//! The rows above the composer during a turn: what it waits for, its task, and what is queued.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::CallBeingWritten;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, clock};
use crate::core::agent::Queue;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::CheckState;
use crate::support::text::one_line;

const MOST_QUEUED: usize = 4;
/// In bytes. A smaller call is written in a moment.
const LEAST_SIZE_SHOWN: usize = 100;

pub struct Activity;

impl Plugin for Activity {
    const NAME: &str = "tui-activity";
    const ABOUT: &str = "Shows what a turn is waiting for, its task list and queued messages";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ui.show(ctx, "wait", WidgetSlot::Dock(10), wait)?;
        ui.show(ctx, "task", WidgetSlot::Dock(20), task)?;
        ui.show(ctx, "queued", WidgetSlot::Dock(30), queued)
    }
}

/// Only while nothing else shows that the turn is alive.
fn wait(state: &State, canvas: &Canvas) -> Option<Line<'static>> {
    let turn = state.transcript.turn().filter(|_| !state.transcript.is_moving())?;
    let (doing, time) = match (turn.retry_at, &turn.writing) {
        (Some(at), _) => (
            "waiting to retry".to_owned(),
            format!("in {}", clock(at.saturating_sub(canvas.now - 999))),
        ),
        (None, Some(call)) if !call.name.is_empty() => {
            (writing(call, canvas), clock(canvas.since(turn.since)))
        }
        (None, _) => ("working".to_owned(), clock(canvas.since(turn.since))),
    };
    if canvas.plain {
        return Some(doing.into());
    }
    let mark = canvas.styled("accent", format!("  {} ", canvas.theme.glyphs.running));
    Some(canvas.clip(concat([mark, canvas.styled("muted", format!("{doing} {time}"))])))
}

/// `write  src/big.rs · 12.3 kB so far`
fn writing(call: &CallBeingWritten, canvas: &Canvas) -> String {
    let tool = one_line(&call.name);
    let what = match &call.path {
        Some(path) => format!("{tool}  {}", one_line(path)),
        None => format!("writing a call to {tool}"),
    };
    if canvas.plain || call.bytes < LEAST_SIZE_SHOWN {
        return what;
    }
    let dot = canvas.theme.glyphs.separator;
    format!("{what} {dot} {:.1} kB so far {dot}", call.bytes as f64 / 1000.0)
}

fn task(state: &State, canvas: &Canvas) -> Option<Line<'static>> {
    let list = &state.transcript.turn()?.checklist;
    let current = list.iter().find(|item| item.status == CheckState::InProgress)?;
    let done = list.iter().filter(|item| item.status == CheckState::Completed).count();
    let mark = canvas.styled("accent", format!("  {} ", canvas.theme.glyphs.in_progress));
    let count = canvas.styled("muted", format!("{done} of {} done", list.len()));
    Some(canvas.readable().spread(concat([mark, one_line(&current.content).into()]), count))
}

fn queued(state: &State, canvas: &Canvas) -> Lines {
    let waiting: Vec<_> = state.transcript.waiting().collect();
    let earlier = waiting.len().saturating_sub(MOST_QUEUED);
    let key = canvas.keys.key_of(if state.draft.editor.is_empty() {
        "chat.take-back-if-empty"
    } else {
        "chat.take-back"
    });
    let row = |(index, (queue, text)): (usize, &(Queue, &str))| {
        let when = if *queue == Queue::NextStep { "steer" } else { "queued" };
        let text = one_line(&text[..text.floor_char_boundary(1000)]);
        let undo = key.filter(|_| index + 1 == waiting.len()).map(|key| format!("{key} to edit"));
        let left = concat([canvas.styled("muted", format!("  {when:<7}")), text.into()]);
        canvas.readable().spread(left, canvas.styled("ui.hint", undo.unwrap_or_default()))
    };
    let more =
        (earlier > 0).then(|| concat(["  ".into(), canvas.more(earlier, "more message", None)]));
    more.into_iter().chain(waiting.iter().enumerate().skip(earlier).map(row)).collect()
}
