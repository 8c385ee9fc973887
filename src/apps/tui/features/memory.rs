//! `/memory`: opens one of the instruction files in the user's editor.

use std::path::PathBuf;
use std::sync::Arc;

use super::terminals::open_editor;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fs::Fs;
use crate::seams::launch::Launch;
use crate::support::project::INSTRUCTION_FILES;
use crate::support::task;

/// Enough of each file to find what it imports.
const MOST_BYTES: u64 = 128 << 10;

pub struct Memory;

impl Plugin for Memory {
    const NAME: &str = "tui-memory";
    const ABOUT: &str = "The /memory command";
    type Inject = (Arc<Ui>, Arc<dyn Fs>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, fs, launch): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let edit = Command::flow(
            "choose.memory",
            "Edit an instruction file, such as AGENTS.md",
            (fs, launch),
            edit,
        );
        ui.add(ctx, [edit.slash("memory", "")])
    }
}

async fn edit(
    (fs, launch): (Arc<dyn Fs>, Arc<Launch>),
    screen: Screen,
    _: String,
) -> anyhow::Result<()> {
    let agent = screen.agent();
    let gathering = fs.gather(&agent, &INSTRUCTION_FILES, MOST_BYTES);
    let Some(pages) = screen.wait("Looking for instruction files", gathering).await else {
        return Ok(());
    };
    let item = |path: PathBuf, detail: &str| {
        let name = match path.strip_prefix(agent.cwd()) {
            Ok(within) => within.display().to_string(),
            Err(_) => launch.abbreviate(&path),
        };
        Item::new(path, &name).detail(detail)
    };
    let mut items: Vec<_> =
        pages?.into_iter().map(|page| item(page.path, "for this project")).collect();
    if items.is_empty() {
        items.push(item(agent.cwd().join("AGENTS.md"), "for this project; a new file"));
    }
    // The editor runs where the tools do, and the user's own file is here.
    if agent.machine().is_none() {
        let finder = launch.clone();
        let own = task::spawn_blocking(move || finder.own_instructions()).await?;
        items.push(item(
            own.unwrap_or_else(|| launch.home.join("AGENTS.md")),
            "for all your projects",
        ));
    }
    if let Some(picked) =
        screen.ask(Picker::new("Instructions", items).note("read at each turn")).await
    {
        open_editor(&screen, &picked.value, 1).await?;
    }
    Ok(())
}
