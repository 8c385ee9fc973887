//! The Trajectory pane: all that the model was sent and said, and what each part cost.

mod actions;
mod browser;
mod context;
mod feed;
mod fold;
mod pane;
mod request;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

use self::feed::EventTap;
use self::pane::TrajectoryPane;
use crate::apps::tui::state::command::{Command, TRAJECTORY};
use crate::apps::tui::state::ui::Ui;
use crate::kernel::{Context, NoConfig, Plugin};

pub struct TrajectoryView;

impl Plugin for TrajectoryView {
    const NAME: &str = "tui-trajectory";
    const ABOUT: &str = "Shows what the model was sent and said, step by step, in a pane";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let tap = EventTap::new(ctx);
        let about = "Show what fills the context";
        let context = Command::flow("chat.context", about, tap.clone(), context::show);
        let make = move |screen: &_| TrajectoryPane::new(screen, &tap);
        let open = ui.pane(ctx, TRAJECTORY, "Show the trajectory", make);
        ui.add(
            ctx,
            [open.keys(&["ctrl+t"]).slash("trajectory", ""), context.slash("context", "")],
        )?;
        ui.add(ctx, actions::commands(&ui))
    }
}
