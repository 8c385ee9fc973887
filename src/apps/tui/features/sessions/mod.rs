//! Starts a new session, or goes back to an earlier one.

pub mod open;

use std::sync::Arc;

use self::open::{Opened, SessionOpener};
use super::board::{TaskBoard, Visit};
use super::tasks::{Arrival, Destination, Stage, go, is_busy_folder, offer_worktree, task_like};
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::{Agent, AgentOptions, Agents};
use crate::core::session::{SessionStore, Start};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fork::carry_over;
use crate::seams::launch::Launch;
use crate::seams::plan::PlanMode;
use crate::seams::tasks::{NewTask, Tasks};
use crate::support::repository::Repository;
use crate::support::task;

pub struct SessionCommands;

impl Plugin for SessionCommands {
    const NAME: &str = "tui-sessions";
    const ABOUT: &str = "Starts and resumes sessions from the screen";
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<dyn Agents>, Arc<dyn SessionStore>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, launch, agents, store): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        if launch.flags.pick_session {
            ctx.on_serial(launch.clone(), choose_at_start);
        }
        let opener = SessionOpener { launch, agents, store };
        ui.add(
            ctx,
            [
                Command::flow("choose.session", "Resume a session", opener.clone(), choose)
                    .keys(&["ctrl+x l"])
                    .slash("sessions", "[id]"),
                Command::flow("choose.new-session", "Start a new session", opener, start_new)
                    .keys(&["ctrl+x n"])
                    .slash("new", ""),
            ],
        )
    }
}

async fn choose_at_start(launch: Arc<Launch>, started: Arc<UiStarted>) -> Option<()> {
    let screen = &started.screen;
    let prompt = launch.flags.task.clone();
    let visit = Visit { options: launch.flags.agent.clone(), prompt, from: None };
    match show_board(screen, visit).await {
        Ok(Opened::Here | Opened::Nothing) => None,
        // The prompt has gone with the user, and this host ends once their terminal has left.
        Ok(Opened::Elsewhere) => std::future::pending().await,
        Ok(Opened::Interrupted) => Some(()),
        Err(error) => {
            screen.tell(Tone::Error, format!("{error:#}"));
            Some(())
        }
    }
}

async fn choose(opener: SessionOpener, screen: Screen, id: String) -> anyhow::Result<()> {
    if id.is_empty() {
        show_board(&screen, Visit::default()).await?;
    } else {
        // The command line was about another session, so this one comes back as it was left.
        let options = AgentOptions::default();
        opener.resume(&Stage::in_chat(&screen), id, options, Arrival::default()).await?;
    }
    Ok(())
}

async fn show_board(screen: &Screen, visit: Visit) -> anyhow::Result<Opened> {
    Ok(screen.ctx().need::<TaskBoard>()?.show(screen, visit).await)
}

async fn start_new(opener: SessionOpener, screen: Screen, _: String) -> anyhow::Result<()> {
    if screen.ensure_idle().is_err()
        && let Some(tasks) = screen.ctx().get::<dyn Tasks>()
    {
        return start_beside(&screen, &*tasks).await;
    }
    let before = screen.agent();
    let starting = async {
        opener.open_here(&screen, Start::New, opener.launch.flags.agent.clone()).await?;
        let keep_choices = move |agent: &Agent| {
            carry_over(&before, agent);
            let active = PlanMode::holds_for(&before);
            if active != PlanMode::holds_for(agent) {
                agent.session().append(&PlanMode { active });
            }
        };
        screen.with_agent(keep_choices).await
    };
    screen.run_to_completion("Starting a session", starting).await
}

/// Leaves this task at its work, and goes to a new one.
async fn start_beside(screen: &Screen, tasks: &dyn Tasks) -> anyhow::Result<()> {
    let stage = Stage::in_chat(screen);
    let agent = screen.agent();
    let folder = agent.session_folder().to_owned();
    let board = tasks.board().borrow().clone();
    let mut new = NewTask {
        machine: board.own.as_ref().and_then(|own| own.machine.clone()),
        cwd: Some(folder.clone()),
        ..task_like(&agent)
    };
    let looking = task::spawn_blocking(move || Repository::holding(&folder).is_some());
    let Some(is_repository) = stage.wait("Starting a task", looking).await.transpose()? else {
        return Ok(());
    };
    // The board may not have heard of this task's own turn yet.
    let is_own_folder = is_repository && agent.worktree().is_none();
    if !new.read_only && (is_own_folder || is_busy_folder(&board, &new)) {
        let Some(picked) = stage.ask(offer_worktree()).await else { return Ok(()) };
        new.in_worktree = picked.value;
    }
    go(&stage, Destination::New(new), Arrival::default()).await?;
    Ok(())
}
