//! Starts a new session, or goes back to one of this folder's.

mod list;

use std::sync::Arc;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::{AgentOptions, Agents};
use crate::core::session::{SessionStore, Start};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fork::carry_over;
use crate::seams::launch::Launch;

pub struct SessionPicker {
    launch: Arc<Launch>,
    agents: Arc<dyn Agents>,
    store: Arc<dyn SessionStore>,
}

impl Plugin for SessionPicker {
    const NAME: &str = "tui-sessions";
    const ABOUT: &str = "Starts and resumes sessions from the screen";
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<dyn Agents>, Arc<dyn SessionStore>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, launch, agents, store): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Arc::new(Self { launch, agents, store });
        ctx.on_serial(this.clone(), |this: Arc<Self>, started: Arc<UiStarted>| async move {
            if this.launch.flags.pick_session
                && let Err(error) =
                    this.pick(&started.screen, this.launch.flags.agent.clone()).await
            {
                started.screen.tell(Tone::Error, format!("{error:#}"));
                return Some(());
            }
            None
        });
        ui.add(
            ctx,
            [
                Command::flow("choose.session", "Resume a session", this.clone(), Self::select)
                    .keys(&["f5", "ctrl+x l"])
                    .slash("sessions", "[id]"),
                Command::flow("choose.new-session", "Start a new session", this, Self::start_new)
                    .keys(&["ctrl+x n"])
                    .slash("new", ""),
            ],
        )
    }
}

impl SessionPicker {
    async fn start_new(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let before = screen.agent();
        let starting = async {
            self.open(&screen, Start::New, self.launch.flags.agent.clone()).await?;
            screen.with_agent(move |agent| carry_over(&before, agent)).await
        };
        screen.run_to_completion("Starting a session", starting).await
    }

    async fn select(self: Arc<Self>, screen: Screen, id: String) -> anyhow::Result<()> {
        // The command line was about another session, so this one comes back as it was left.
        let options = AgentOptions::default();
        if id.is_empty() {
            self.pick(&screen, options).await
        } else {
            self.resume(&screen, id, options).await
        }
    }

    async fn pick(&self, screen: &Screen, options: AgentOptions) -> anyhow::Result<()> {
        match list::choose(screen, self.store.clone()).await? {
            Some(id) => self.resume(screen, id.0, options).await,
            None => Ok(()),
        }
    }

    async fn resume(
        &self,
        screen: &Screen,
        id: String,
        options: AgentOptions,
    ) -> anyhow::Result<()> {
        screen
            .run_to_completion("Opening the session", self.open(screen, Start::Resume(id), options))
            .await
    }

    /// The session on the screen is closed only once the other has opened.
    async fn open(
        &self,
        screen: &Screen,
        start: Start,
        options: AgentOptions,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        screen.switch_to(self.agents.open(start, options).await?, &self.launch).await
    }
}
