//! Lists every row that this agent can see, with the state of its fiber.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::command::Command;
use crate::apps::tui::dialog::{Item, Picker};
use crate::apps::tui::screen::Screen;
use crate::apps::tui::ui::Ui;
use crate::kernel::{Context, NoConfig, Plugin, RowStatus, State};

pub struct PluginList;

impl Plugin for PluginList {
    const NAME: &str = "tui-plugins";
    const ABOUT: &str = "Lists the plugins and their states";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ui.add(
            ctx,
            [Command::flow("app.plugins", "List the plugins", (), list).slash("plugins", "")],
        )
    }
}

async fn list((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let mut rows = screen.agent().ctx().rows();
    rows.sort_by_key(|row| row.state == State::Active);
    let active = rows.iter().filter(|row| row.state == State::Active).count();
    let note = format!("{active} active, {} not", rows.len() - active);
    let item = |row: RowStatus| {
        let (id, about, state) = (row.id.clone(), row.plugin.about, format!("{:?}", row.state));
        Item::new(row, &id).detail(about).aside(&state.to_lowercase())
    };
    let picker = Picker::new("Plugins", rows.into_iter().map(item)).note(&note).searchable();
    let picker = picker.preview(|row, canvas| match &row.problem {
        Some(problem) => canvas.paragraph(Line::default(), "error", problem),
        None => canvas.paragraph(
            Line::default(),
            "muted",
            &format!("{}: {}", row.plugin.name, row.plugin.about),
        ),
    });
    screen.ask(picker).await;
    Ok(())
}
