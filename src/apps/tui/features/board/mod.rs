//! The board: every live task by what it needs, and then the earlier sessions.

mod actions;
mod answer;
mod contents;
mod dialog;
mod earlier;
mod keys;
mod live;
mod new_task;
mod place;
mod reading;
mod rows;
mod view;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use self::actions::Actions;
use self::contents::Contents;
use self::dialog::BoardDialog;
use self::reading::Reader;
use super::sessions::open::{Opened, SessionOpener};
use super::tasks::{MovingOn, Stage, task_like};
use crate::apps::tui::state::command::{Command, KeyScope};
use crate::apps::tui::state::events::Abandoned;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::{AgentOptions, Agents};
use crate::core::session::SessionStore;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::launch::Launch;
use crate::seams::sandbox::Network;
use crate::seams::tasks::{Limits, Order, Ordered, TaskId, Tasks};

/// The dialog, its backdrop and the readers all run on the screen's task, so none waits for another.
type SharedContents = Arc<Mutex<Contents>>;

pub struct TaskBoard {
    ui: Arc<Ui>,
    opener: SessionOpener,
    /// Closes any board that is open.
    dismiss: watch::Sender<()>,
}

impl Service for TaskBoard {
    const NAME: &str = "taskBoard";
}

/// What the board was opened with.
#[derive(Default)]
pub struct Visit {
    /// For an earlier session that is chosen.
    pub options: AgentOptions,
    /// From the command line. It goes to whichever task is chosen.
    pub prompt: Option<String>,
    /// The task to go back to if nothing is chosen.
    pub from: Option<TaskId>,
}

impl Plugin for TaskBoard {
    const NAME: &str = "tui-board";
    const ABOUT: &str = "The board of live tasks and earlier sessions";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<dyn Agents>, Arc<dyn SessionStore>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, launch, agents, store): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let opener = SessionOpener { launch, agents, store };
        let this = Arc::new(Self { ui: ui.clone(), opener, dismiss: watch::Sender::new(()) });
        // Whoever comes to this task next has come for the task.
        let listener = this.clone();
        ctx.on(move |_: &Abandoned| listener.dismiss.send_replace(()));
        ctx.on_serial(this.clone(), Self::on_ordered);
        let about = "The same, while the draft is empty";
        let commands = [
            Command::flow("tasks.board", "Show the board of tasks", this.clone(), Self::open)
                .keys(&["f5"])
                .slash("tasks", ""),
            Command::flow("tasks.board-if-empty", about, this.clone(), Self::open)
                .keys(&["left"])
                .reach(KeyScope::Draft)
                .when(|state| state.draft.editor.is_empty()),
        ];
        ui.add(ctx, commands)?;
        ui.add(ctx, keys::commands())?;
        Ok(ctx.provide(this)?)
    }
}

impl TaskBoard {
    async fn open(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let tasks = screen.ctx().get::<dyn Tasks>();
        if let Some(tasks) = tasks.filter(|tasks| tasks.board().borrow().is_far) {
            screen.ctx().emit(&MovingOn);
            let like = task_like(&screen.agent());
            let offline = like.network.is_some_and(|chosen| chosen.network != Network::On);
            let limits = Limits { read_only: like.read_only, offline, plan: like.plan };
            let leaving = screen.wait("Going to the board", tasks.leave_for_board(limits));
            return leaving.await.unwrap_or(Ok(()));
        }
        self.show(&screen, Visit::default()).await;
        Ok(())
    }

    async fn on_ordered(self: Arc<Self>, ordered: Arc<Ordered>) -> Option<Result<(), String>> {
        let Order::ShowBoard { from } = ordered.order.clone() else { return None };
        let screen = self.ui.opened().await.clone();
        screen.spawn(|screen| async move {
            self.show(&screen, Visit { from, ..Visit::default() }).await;
            Ok(())
        });
        Some(Ok(()))
    }

    /// Returns once the user has left the board.
    pub async fn show(&self, screen: &Screen, visit: Visit) -> Opened {
        self.dismiss.send_replace(());
        let launch = self.opener.launch.clone();
        let own_session = screen.agent().session().id().clone();
        let contents = Arc::new(Mutex::new(Contents::new(launch, own_session, visit.from.clone())));
        let reader = Reader::new(screen, contents.clone(), &self.opener);
        let behind = contents.clone();
        let actions = Actions {
            stage: Stage::under(screen, move |canvas| view::backdrop(&mut behind.lock(), canvas)),
            contents,
            opener: self.opener.clone(),
            tasks: screen.ctx().get::<dyn Tasks>(),
            visit,
        };
        tokio::select! {
            // The reader comes first, so that the live tasks are in the first frame.
            biased;
            () = reader.run() => Opened::Nothing,
            opened = self.take_requests(&actions) => opened,
        }
    }

    async fn take_requests(&self, actions: &Actions) -> Opened {
        let mut dismissed = self.dismiss.subscribe();
        loop {
            let has_host = actions.tasks.is_some();
            let dialog = BoardDialog::new(actions.contents.clone(), &self.ui.keymap(), has_host);
            let request = tokio::select! {
                biased;
                _ = dismissed.changed() => return Opened::Interrupted,
                request = actions.stage.screen.ask(dialog) => request,
            };
            let outcome = match request {
                Some(request) => actions.carry_out(request).await,
                None => actions.go_back().await,
            };
            match outcome {
                Ok(Some(opened)) => return opened,
                Ok(None) => {}
                Err(error) => actions.contents.lock().tell(Tone::Error, format!("{error:#}")),
            }
        }
    }
}
