//! Trying again: rewinding, forking, moving between the branches, and racing several at once.

mod confirm;
mod fork;
mod points;
mod preview;
mod race;
mod rewind;
mod tree;

use std::sync::Arc;

pub use self::race::RaceUi;
use crate::apps::tui::state::command::{Command, KeyScope};
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::core::agent::{Agent, Agents};
use crate::core::session::SessionStore;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::TurnStart;
use crate::seams::checkpoints::{Checkpoints, Timeline};
use crate::seams::launch::Launch;

const AGAIN: &str = "Press it again to rewind";

type BranchServices = (Arc<Ui>, Arc<Launch>, Arc<dyn Agents>, Arc<dyn SessionStore>);

#[derive(Clone)]
pub struct Branches {
    ctx: Context,
    ui: Arc<Ui>,
    launch: Arc<Launch>,
    agents: Arc<dyn Agents>,
    store: Arc<dyn SessionStore>,
}

impl Plugin for Branches {
    const NAME: &str = "tui-branches";
    const ABOUT: &str = "Rewinds, forks, and moves between branches";
    type Inject = BranchServices;
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: BranchServices, _: NoConfig) -> anyhow::Result<()> {
        let this = Self::new(ctx, services);
        let rewind = |this: Self, screen, _| this.rewind(screen, None);
        let fork = |this: Self, screen, _| this.fork(screen, None);
        let rewind_here = |this: Self, screen, seq| this.rewind(screen, Some(seq));
        let fork_here = |this: Self, screen, seq| this.fork(screen, Some(seq));
        let own = || this.clone();
        this.ui.add(
            ctx,
            [
                Command::flow("branch.rewind", "Rewind the chat, the files or both", own(), rewind)
                    .keys(&["ctrl+x r"])
                    .slash("rewind", ""),
                Command::flow("branch.rewind-twice", "The same, if pressed twice", own(), twice)
                    .keys(&["esc"])
                    .reach(KeyScope::Draft)
                    .when(has_past),
                Command::flow("branch.fork", "Fork the chat at any step", own(), fork)
                    .slash("fork", ""),
                Command::flow("branch.tree", "Go to another branch", own(), Self::choose_branch)
                    .keys(&["ctrl+x f"])
                    .slash("branches", ""),
                Command::on_event("trajectory.fork", "Fork before this step", own(), fork_here)
                    .keys(&["f"])
                    .hint(4, "fork"),
                Command::on_event("trajectory.rewind", "Rewind this step", own(), rewind_here)
                    .keys(&["u"])
                    .hint(5, "rewind"),
            ],
        )
    }
}

impl Branches {
    fn new(ctx: &Context, (ui, launch, agents, store): BranchServices) -> Self {
        Self { ctx: ctx.clone(), ui, launch, agents, store }
    }

    /// The chat can be forked without them, so they are not injected.
    fn checkpoints(&self) -> anyhow::Result<Arc<dyn Checkpoints>> {
        self.ctx.need()
    }

    async fn timeline(&self, agent: &Arc<Agent>) -> Timeline {
        let read = async { self.checkpoints()?.timeline(agent).await };
        read.await.unwrap_or_else(|error| Timeline::unavailable(format!("{error:#}")))
    }
}

fn has_past(state: &State) -> bool {
    let turns = state.agent.session().history(|history| history.count::<TurnStart>());
    turns > 0 && !state.is_busy() && !state.transcript.is_moving()
}

/// Not a chord, which would swallow whatever is typed after a lone Esc.
async fn twice(this: Branches, screen: Screen, _: String) -> anyhow::Result<()> {
    if screen.lock().flash.take_if(|flash| flash.text == AGAIN).is_some() {
        return this.rewind(screen, None).await;
    }
    screen.with(|state| state.flash(AGAIN));
    Ok(())
}
