//! The whole transcript in a pager, and scrolling on the full screen.

use std::sync::Arc;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::config::Layout;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Transcript;
use crate::apps::tui::widgets::dialog::Pager;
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
        ui.add(
            ctx,
            [
                Command::flow(
                    "transcript.pager",
                    "Read and search the whole transcript",
                    ui.clone(),
                    open,
                )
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

async fn open(ui: Arc<Ui>, screen: Screen, _: String) -> anyhow::Result<()> {
    let kept = screen.with(|state| {
        state.transcript.is_whole().then(|| state.transcript.entries().cloned().collect())
    });
    let lines = async {
        let entries = match kept {
            Some(entries) => entries,
            None => Transcript::whole(&screen.agent()).await?,
        };
        screen
            .lay_out(ui.keymap().names(), move |canvas| Transcript::unfold(&entries, canvas))
            .await
    };
    if let Some(lines) = screen.wait("Laying out the transcript", lines).await {
        screen.ask(Pager::new("Transcript", lines?).at_end()).await;
    }
    Ok(())
}
