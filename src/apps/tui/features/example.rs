//! The pane that docs/architecture.md shows. Only tests have it.

use std::sync::Arc;

use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke};
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::kernel::{Context, NoConfig, Plugin};

pub struct Folder;

impl Pane for Folder {
    fn title(&self) -> String {
        "Folder".to_owned()
    }

    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel {
        let rows = canvas.paragraph(" ".into(), "muted", &around.agent.cwd().to_string_lossy());
        Panel { frame: rows.into(), hints: Vec::new() }
    }

    fn input(&mut self, _: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        Reaction::Pass
    }
}

impl Plugin for Folder {
    const NAME: &str = "example-pane";
    const ABOUT: &str = "A pane with the workspace's path";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        ui.add(ctx, [ui.pane(ctx, "folder", "Show the folder", |_| Self).keys(&["f7"])])
    }
}
