//! The whole transcript in a pager, and scrolling on the full screen.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::command::{Command, KeyScope};
use crate::apps::tui::state::config::Layout;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::PagerRequest;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::pane::Side;
use crate::kernel::{Context, NoConfig, Plugin};

pub struct TranscriptPager;

impl Plugin for TranscriptPager {
    const NAME: &str = "tui-pager";
    const ABOUT: &str = "Shows and searches the whole transcript";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let fullscreen =
            |state: &State| state.layout == Layout::Fullscreen || state.panes.is_open();
        let page = |state: &State| usize::from(state.size.rows / 2).max(1);
        let previous = in_pager(
            "transcript.previous-prompt",
            "In the pager, go to the previous prompt",
            || PagerRequest::PreviousPrompt,
        );
        let next =
            in_pager("transcript.next-prompt", "In the pager, go to the next prompt", || {
                PagerRequest::NextPrompt
            });
        let unfold =
            in_pager("transcript.unfold-all", "In the pager, unfold or fold everything", || {
                PagerRequest::UnfoldAll
            });
        ui.show(ctx, "history", WidgetSlot::Hint(20), history_hint)?;
        ui.add(ctx, [previous.keys(&["["]), next.keys(&["]"]), unfold.keys(&["a"])])?;
        ui.add(
            ctx,
            [
                Command::flow("transcript.pager", "Read and search the whole transcript", (), open)
                    .keys(&["ctrl+o"])
                    .slash("transcript", ""),
                Command::instant("transcript.up", "Scroll the full screen up", move |state| {
                    state.scroll += page(state);
                })
                .keys(&["pageup"])
                .when(fullscreen),
                Command::instant("transcript.down", "Scroll the full screen down", move |state| {
                    state.scroll = state.scroll.saturating_sub(page(state));
                })
                .keys(&["pagedown"])
                .when(fullscreen),
            ],
        )
    }
}

/// Where the terminal's own scrolling finds nothing, the way back has to be shown.
fn history_hint(state: &State, canvas: &Canvas) -> Option<Line<'static>> {
    let has_chat_keys = state.keyboard() == Side::Chat && state.layers.placement().is_none();
    if state.has_scrollback || !has_chat_keys {
        return None;
    }
    let is_in_place = state.layout == Layout::Fullscreen;
    let key = canvas.keys.key_of(if is_in_place { "transcript.up" } else { "transcript.pager" })?;
    Some(concat([canvas.styled("ui.key", key.to_string()), canvas.styled("ui.hint", " history")]))
}

fn in_pager(id: &str, about: &str, request: fn() -> PagerRequest) -> Command {
    let send = move |state: &mut State| {
        if let Some(pager) = &state.pager {
            // A pager that has just closed has no use for it.
            let _ = pager.send(request());
        }
    };
    let is_open = |state: &State| state.pager.as_ref().is_some_and(|pager| !pager.is_closed());
    Command::instant(id, about, send).reach(KeyScope::Dialogs).when(is_open)
}

async fn open((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    screen.page_transcript("Transcript", &screen.agent()).await
}
