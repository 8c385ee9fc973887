//! `/title`: names the session, or has a model name it.

use std::sync::Arc;

use anyhow::Context as _;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Titled;
use crate::seams::session_search::Titles;

pub struct Title;

impl Plugin for Title {
    const NAME: &str = "tui-title";
    const ABOUT: &str = "Gives the session a title";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let about = "Name the session, or have the model name it";
        let command = Command::flow("choose.title", about, Arc::new(Self), Self::set);
        ui.add(ctx, [command.slash("title", "[text]")])
    }
}

impl Title {
    async fn set(self: Arc<Self>, screen: Screen, typed: String) -> anyhow::Result<()> {
        let title = match Titled::new(&typed) {
            Some(title) => title,
            None => {
                let titles = screen.ctx().get::<dyn Titles>().context("type `/title TEXT`")?;
                let agent = screen.agent();
                let asked = screen.wait("Asking for a title", titles.suggest(&agent)).await;
                let Some(title) = asked else { return Ok(()) };
                title.context("the session got no title")?
            }
        };
        let told = format!("Title: {}", title.title);
        screen.with_agent(move |agent| agent.session().append(&title)).await?;
        screen.tell(Tone::Info, told);
        Ok(())
    }
}
