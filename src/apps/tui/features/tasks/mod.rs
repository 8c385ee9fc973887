//! This session as one task among several: what it tells the others, and how the user leaves it.

mod footer;
mod offer;
mod orders;
mod progress;
mod question;
mod stage;
mod switching;

use std::sync::Arc;
use std::time::Duration;

pub use self::offer::{is_busy_folder, offer_worktree};
pub use self::orders::run_command;
pub use self::question::{Answered, Summary, ask_here_or_on_board};
pub use self::stage::Stage;
pub use self::switching::{Arrival, Destination, MovingOn, go, task_like};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::SessionId;
use crate::seams::launch::Launch;
use crate::seams::tasks::{Board, Task, TaskId, Tasks};

/// The client tells a host of the others just after its first frame, unless the client is stuck.
const FIRST_BOARD: Duration = Duration::from_secs(2);

pub struct OwnTask;

impl Plugin for OwnTask {
    const NAME: &str = "tui-tasks";
    const ABOUT: &str = "Tells the board what this task is doing, and does what is asked there";
    const PROVIDES: &[&str] = &[question::OpenQuestions::NAME];
    type Inject = (Arc<Ui>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, launch): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        // A dsh that runs in one process is no task.
        let Some(tasks) = ctx.get::<dyn Tasks>() else { return Ok(()) };
        let questions = Arc::new(question::OpenQuestions::new(tasks.clone()));
        let offer = offer::FirstPromptOffer::mount(ctx, launch, tasks.clone());
        progress::mount(ctx, ui.clone(), tasks.clone(), questions.clone());
        orders::mount(ctx, ui.clone(), questions.clone(), offer);
        footer::mount(ctx, &ui, &*tasks)?;
        Ok(ctx.provide(questions)?)
    }
}

/// The board, once the client has told it. It is empty if that takes too long.
pub async fn known_board(tasks: &dyn Tasks) -> Arc<Board> {
    let mut board = tasks.board();
    let is_told = async { board.wait_for(|board| board.own.is_some()).await.is_ok() };
    let _ = tokio::time::timeout(FIRST_BOARD, is_told).await;
    board.borrow().clone()
}

/// The other task on this machine that has the session open.
pub fn task_with(screen: &Screen, session: &SessionId) -> Option<TaskId> {
    let board = screen.ctx().get::<dyn Tasks>()?.board().borrow().clone();
    let own = board.own.as_ref()?;
    let has_it = |task: &&Task| {
        let theirs = task.status.as_ref().ok().and_then(|status| status.session.as_ref());
        task.id != *own && task.id.machine == own.machine && theirs == Some(session)
    };
    board.tasks.iter().find(has_it).map(|task| task.id.clone())
}
