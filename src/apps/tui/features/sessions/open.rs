//! Opens a stored session wherever it belongs: in its own live task, in this host, or in a new one.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::features::tasks::{Arrival, Destination, Stage, go, run_command, task_with};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::{AgentOptions, Agents};
use crate::core::session::{Fork, SessionStore, Sessions, Start};
use crate::log::Header;
use crate::seams::launch::{Launch, Opening};
use crate::seams::sandbox::SandboxMode;
use crate::seams::tasks::{NewTask, Tasks};
use crate::support::task;

const HEADING: &str = "Opening the session";

#[derive(Clone)]
pub struct SessionOpener {
    pub launch: Arc<Launch>,
    pub agents: Arc<dyn Agents>,
    pub store: Arc<dyn SessionStore>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opened {
    Here,
    /// The terminal has gone to another host.
    Elsewhere,
    /// The user gave up.
    Nothing,
    /// The terminal went away before the user had chosen.
    Interrupted,
}

impl Opened {
    pub async fn by_going(
        stage: &Stage,
        to: Destination,
        arrival: Arrival,
    ) -> anyhow::Result<Self> {
        Ok(if go(stage, to, arrival).await? { Self::Elsewhere } else { Self::Nothing })
    }

    /// For a session that is on the screen by now. A prompt from the command line follows by itself.
    pub fn by_staying(screen: &Screen, arrival: &Arrival) -> anyhow::Result<Self> {
        if let Some(command) = arrival.command {
            run_command(screen, command)?;
        }
        Ok(Self::Here)
    }
}

struct Found {
    header: Header,
    is_open: bool,
    has_folder: bool,
}

impl SessionOpener {
    /// `id` may be the start of one.
    pub async fn resume(
        &self,
        stage: &Stage,
        id: String,
        options: AgentOptions,
        arrival: Arrival,
    ) -> anyhow::Result<Opened> {
        let screen = &stage.screen;
        let store = self.store.clone();
        let finding = task::spawn_blocking(move || {
            let header = store.find(&id)?.header;
            let is_open = store.is_open(&header.id);
            anyhow::Ok(Found { has_folder: header.cwd.is_dir(), is_open, header })
        });
        let Some(found) = stage.wait(HEADING, finding).await else { return Ok(Opened::Nothing) };
        let Found { mut header, is_open, has_folder } = found??;
        let agent = screen.agent();
        if header.id == *agent.session().id() {
            return Opened::by_staying(screen, &arrival);
        }
        if let Some(task) = task_with(screen, &header.id).filter(|_| is_open) {
            return Opened::by_going(stage, Destination::Live(task), arrival).await;
        }
        if !is_open && !has_folder {
            let Some(copy) = self.offer_copy(stage, &header).await? else {
                return Ok(Opened::Nothing);
            };
            header = copy;
        }
        let fits_here = !is_open && header.cwd == agent.session_folder() && self.is_free(screen);
        if !fits_here && screen.ctx().get::<dyn Tasks>().is_some() {
            // If a task that is not on the board yet has the session, this leads to that task.
            let new = self.task_for(header, options);
            return Opened::by_going(stage, Destination::New(new), arrival).await;
        }
        let opening = self.open_here(screen, Start::Resume(header.id.0), options);
        screen.run_to_completion(HEADING, opening).await?;
        Opened::by_staying(screen, &arrival)
    }

    /// The session on the screen is closed only once the other has opened.
    pub(super) async fn open_here(
        &self,
        screen: &Screen,
        start: Start,
        options: AgentOptions,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        screen.switch_to(self.agents.open(start, options).await?, &self.launch).await
    }

    /// Whether another session may take the place of the one on the screen.
    fn is_free(&self, screen: &Screen) -> bool {
        // Such a host has not asked whether to trust its folder.
        let is_for_board = self.launch.flags.opening == Opening::ForBoard;
        // Such a task should stay on the board until it is finished.
        let has_worktree = screen.agent().worktree().is_some();
        !is_for_board && !has_worktree && screen.ensure_idle().is_ok()
    }

    fn task_for(&self, header: Header, options: AgentOptions) -> NewTask {
        NewTask {
            cwd: Some(header.cwd),
            resume: Some(header.id),
            model: options.model,
            effort: options.effort.map(|effort| effort.to_string()),
            mode: options.mode,
            // That flag confines every session that is opened from here.
            read_only: self.launch.flags.agent.sandbox == Some(SandboxMode::ReadOnly),
            ..NewTask::default()
        }
    }

    /// For a session whose folder has gone, as that of a race's way does. Returns the header of a
    /// fork that works in this task's folder.
    async fn offer_copy(&self, stage: &Stage, of: &Header) -> anyhow::Result<Option<Header>> {
        let folder = stage.screen.agent().session_folder().to_owned();
        let text = format!(
            "It worked in {}. A copy of the conversation can go on in {}.",
            self.launch.abbreviate(&of.cwd),
            self.launch.abbreviate(&folder)
        );
        let picker =
            Picker::new("That session's folder has gone", [Item::new((), "Go on with a copy")])
                .intro(move |canvas| canvas.readable().paragraph(Line::default(), "muted", &text))
                .closing("cancel");
        if stage.ask(picker).await.is_none() {
            return Ok(None);
        }
        let ctx = stage.screen.ctx().clone();
        let start = Start::Fork(Fork { id: of.id.clone(), through: None, cwd: Some(folder) });
        let copying = task::spawn(async move {
            let session = ctx.need::<dyn Sessions>()?.open(&ctx, start).await?;
            anyhow::Ok(session.header().clone())
        });
        stage.wait(HEADING, copying).await.transpose()?.transpose()
    }
}
