//! The keys that move between panes, resize them and close them.

use std::sync::Arc;

use crate::apps::tui::state::command::{Command, KeyScope};
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::pane::{Panes, Side};
use crate::kernel::{Context, NoConfig, Plugin};

/// In percent of the screen's width.
const STEP: isize = 5;

pub struct PaneKeys;

impl Plugin for PaneKeys {
    const NAME: &str = "tui-panes";
    const ABOUT: &str = "Moves between panes, and resizes, zooms and closes them";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let command = |id, about, keys, change: fn(&mut Panes)| {
            let command = Command::instant(id, about, move |state| change(&mut state.panes));
            command.keys(keys).when(|state| state.panes.is_open())
        };
        ui.add(
            ctx,
            [
                command("pane.to-pane", "Go to the pane", &["ctrl+\\"], |panes| {
                    panes.set_focus(Side::Pane)
                })
                .hint(35, "pane"),
                command("pane.to-chat", "Go to the chat", &["ctrl+\\"], |panes| {
                    panes.set_focus(Side::Chat)
                })
                .when(|state| state.panes.focus() == Side::Pane)
                .reach(KeyScope::Terminals)
                .hint(34, "chat"),
                command("pane.next", "Show the next pane", &["ctrl+x tab"], |panes| panes.turn(1)),
                command(
                    "pane.previous",
                    "Show the previous pane",
                    &["ctrl+x shift+tab"],
                    |panes| panes.turn(-1),
                ),
                command("pane.zoom", "Zoom the pane in or out", &["ctrl+x z"], Panes::toggle_zoom),
                command("pane.wider", "Widen the pane", &["ctrl+x left", "ctrl+x <"], |panes| {
                    panes.widen(STEP)
                }),
                command(
                    "pane.narrower",
                    "Narrow the pane",
                    &["ctrl+x right", "ctrl+x >"],
                    |panes| panes.widen(-STEP),
                ),
                command("pane.close", "Close the pane", &["ctrl+x x"], Panes::close_front)
                    .hint(36, "close pane"),
            ],
        )
    }
}
