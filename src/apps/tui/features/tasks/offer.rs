//! Offers a worktree to a task that would work in the same files as another.

use std::sync::Arc;

use parking_lot::Mutex;

use super::known_board;
use super::stage::Stage;
use super::switching::{Arrival, Destination, go, task_like};
use crate::apps::tui::state::events::Submitted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::Agent;
use crate::kernel::Context;
use crate::log::{SessionId, TurnStart};
use crate::seams::host::Host;
use crate::seams::launch::Launch;
use crate::seams::sandbox::SandboxMode;
use crate::seams::tasks::{Board, HostStatus, NewTask, TaskState, Tasks};

/// Whether a task is at work in the files of a repository that `new` would work in too.
pub fn is_busy_folder(board: &Board, new: &NewTask) -> bool {
    let shares_files = |status: &HostStatus| {
        let Some(repository) = &status.repository else { return false };
        let is_in_original = status.cwd.starts_with(repository);
        match &new.cwd {
            Some(folder) => {
                *folder == status.cwd || is_in_original && folder.starts_with(repository)
            }
            // Only that machine knows its usual folder, and it may well be this one.
            None => is_in_original,
        }
    };
    let on_that_machine = board.tasks.iter().filter(|task| task.id.machine == new.machine);
    on_that_machine
        .filter_map(|task| task.status.as_ref().ok())
        .filter(|status| matches!(status.state, Some(TaskState::Working | TaskState::Waiting)))
        .any(shares_files)
}

/// Its answer is whether to start in a worktree.
pub fn offer_worktree() -> Picker<bool> {
    let items = [
        Item::new(true, "In a worktree").detail("on a branch of its own, to merge later"),
        Item::new(false, "In the same folder").detail("both may change the same files"),
    ];
    Picker::new("A task is working in this folder. Start the new one", items).closing("cancel")
}

/// Makes the offer to a `dsh` that was started beside a working task. It waits for the first
/// prompt, so that it takes no key from the user as they begin to type.
pub struct FirstPromptOffer {
    launch: Arc<Launch>,
    tasks: Arc<dyn Tasks>,
    /// The session whose place the user has chosen already.
    settled: Mutex<Option<SessionId>>,
}

impl FirstPromptOffer {
    pub fn mount(ctx: &Context, launch: Arc<Launch>, tasks: Arc<dyn Tasks>) -> Arc<Self> {
        let this = Arc::new(Self { launch, tasks, settled: Mutex::default() });
        ctx.on_serial(this.clone(), Self::on_submitted);
        this
    }

    pub fn settle(&self, agent: &Agent) {
        *self.settled.lock() = Some(agent.session().id().clone());
    }

    async fn on_submitted(self: Arc<Self>, submitted: Arc<Submitted>) -> Option<()> {
        let Submitted { screen, text } = &*submitted;
        let agent = screen.agent();
        let mut new = NewTask { cwd: Some(agent.session_folder().to_owned()), ..task_like(&agent) };
        let is_command = text.starts_with(['/', '!']);
        let only_reads = new.read_only || new.plan;
        if is_command
            || only_reads
            || agent.worktree().is_some()
            || !self.is_undecided(screen, &agent)
        {
            return None;
        }
        let is_from_command_line = self.launch.flags.task.as_ref() == Some(text);
        let board = if is_from_command_line {
            known_board(&*self.tasks).await
        } else {
            self.tasks.board().borrow().clone()
        };
        new.machine = board.own.as_ref().and_then(|own| own.machine.clone());
        // The board may still show this task at work on the session that it had before.
        let others = board.tasks.iter().filter(|task| Some(&task.id) != board.own.as_ref());
        let others = Board { tasks: others.cloned().collect(), ..Board::default() };
        if !is_busy_folder(&others, &new) {
            return None;
        }
        if self.has_flags_that_stay() {
            let advice = "another task is working in this folder; `--worktree` keeps tasks apart";
            screen.tell(Tone::Warning, advice);
            return None;
        }
        let picked = if is_from_command_line {
            screen.ask_unprompted(offer_worktree()).await
        } else {
            screen.ask(offer_worktree()).await
        };
        let went = match picked.map(|picked| picked.value) {
            Some(true) => {
                let new = NewTask { in_worktree: true, prompt: Some(text.clone()), ..new };
                go(&Stage::in_chat(screen), Destination::New(new), Arrival::default()).await
            }
            Some(false) => {
                self.settle(&agent);
                return None;
            }
            None => Ok(false),
        };
        if let Err(error) = &went {
            screen.tell(Tone::Error, format!("{error:#}"));
        }
        if !matches!(went, Ok(true)) {
            screen.with(|state| state.draft.restore(text));
        }
        Some(())
    }

    /// Whether this is a first prompt, from a user who is there to be asked.
    fn is_undecided(&self, screen: &Screen, agent: &Agent) -> bool {
        let session = agent.session();
        let is_first = agent.is_idle() && session.latest::<TurnStart>().is_none();
        let is_settled = self.settled.lock().as_ref() == Some(session.id());
        let is_attached = screen.ctx().get::<dyn Host>().is_some_and(|host| host.is_attached());
        is_first && !is_settled && is_attached
    }

    /// Whether the command line asked for something that a task in another host would not have.
    fn has_flags_that_stay(&self) -> bool {
        let flags = &self.launch.flags;
        let has_goal = flags.goal || flags.check.is_some() || flags.max_rounds.is_some();
        let has_full_access = flags.agent.sandbox == Some(SandboxMode::DangerFullAccess);
        has_goal || has_full_access || !flags.add_dirs.is_empty()
    }
}
