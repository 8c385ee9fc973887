//! The Agents pane: the session's subagents as they work, and a way to read or stop each.

mod pane;

use std::sync::Arc;

use self::pane::AgentsPane;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::core::session::Logged;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::subagents::{self, Child, ChildFinished, Progressed, Subagents};
use crate::support::words::counted;

const PANE: &str = "agents";

pub struct AgentsView;

impl Plugin for AgentsView {
    const NAME: &str = "tui-agents";
    const ABOUT: &str = "Shows subagents and workflows in a pane";
    type Inject = (Arc<Ui>, Arc<Subagents>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, subagents): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let shown = ui.clone();
        ctx.on(move |_: &Progressed| {
            if let Some(screen) = shown.screen() {
                screen.stream(|_| {});
            }
        });
        let shown = ui.clone();
        ctx.on(move |Logged { session, event }: &Logged| {
            let Some((ChildFinished { agent, outcome, .. }, screen)) =
                event.read().zip(shown.screen())
            else {
                return;
            };
            // During a turn, its card or the model tells of it.
            let session = session.clone();
            screen.post(move |state| {
                if *state.agent.session().id() == session && state.transcript.turn().is_none() {
                    state.tell(Tone::Info, format!("{agent}: {outcome}"));
                }
            });
        });
        let all = subagents.clone();
        ui.show(ctx, PANE, WidgetSlot::StatusRight(11), move |state, canvas| {
            let is_running =
                |child: &Child| child.progress.lock().state() == subagents::SubagentState::Running;
            let count =
                all.below(state.agent.ctx()).iter().filter(|(_, child)| is_running(child)).count();
            (count > 0).then(|| canvas.styled("accent", counted(count, ["agent", "agents"])))
        })?;
        let open =
            ui.pane(ctx, PANE, "Show the subagents", move |_| AgentsPane::new(subagents.clone()));
        let read = Command::flow("agents.read", "Read this agent's transcript", (), read);
        let stop = Command::flow("agents.stop", "Stop this agent", (), stop);
        ui.add(
            ctx,
            [
                open.keys(&["ctrl+x a"]).slash(PANE, ""),
                read.keys(&["enter"]).hint(1, "read").in_pane(PANE),
                stop.keys(&["x"]).hint(2, "stop").in_pane(PANE),
            ],
        )
    }
}

fn chosen(state: &mut State) -> Option<Arc<Child>> {
    state.panes.front_as::<AgentsPane>()?.chosen()
}

async fn read((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let Some(child) = screen.with(chosen) else { return Ok(()) };
    screen.page_transcript("Subagent", &child.agent).await
}

async fn stop((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let Some(child) = screen.with(chosen) else { return Ok(()) };
    screen.with_agent(move |_| drop(child.agent.cancel())).await
}
