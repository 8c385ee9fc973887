//! Sends the user's terminal to another task, with whatever they type on the way.

use std::sync::Arc;

use anyhow::Context as _;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::oneshot;

use super::stage::Stage;
use crate::apps::tui::composer::Editor;
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Dialog, Panel, Reaction, Stroke};
use crate::apps::tui::widgets::draft::field;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::core::agent::Agent;
use crate::core::llm::ModelSelected;
use crate::kernel::{Emit, Event};
use crate::seams::plan::PlanMode;
use crate::seams::presets::PresetSelected;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::tasks::{NewTask, Order, TaskId, Tasks};
use crate::support::task;

pub enum Destination {
    Live(TaskId),
    New(NewTask),
}

/// What is to happen in a session once it is on the screen.
#[derive(Clone, Default)]
pub struct Arrival {
    pub prompt: Option<String>,
    /// The id of one of the interface's commands.
    pub command: Option<&'static str>,
}

/// The user is leaving for another task, and takes the prompt from the command line along.
#[derive(Serialize)]
pub struct MovingOn;

impl Event for MovingOn {
    const NAME: &str = "tui/moving-on";
}

impl Emit for MovingOn {}

/// Returns whether the terminal went. If it did not, what was typed meanwhile is in the draft.
pub async fn go(stage: &Stage, to: Destination, arrival: Arrival) -> anyhow::Result<bool> {
    let tasks = stage.screen.ctx().need::<dyn Tasks>()?;
    let heading = match &to {
        Destination::Live(_) => "Going to the task",
        Destination::New(new) if new.in_worktree => "Starting a task in a worktree",
        Destination::New(_) => "Starting a task",
    };
    let typed = Arc::new(Mutex::new(Typed::default()));
    let travel = async {
        let is_new = matches!(to, Destination::New(_));
        let id = match to {
            Destination::Live(id) => id,
            Destination::New(new) => start(tasks.clone(), new).await?,
        };
        let has_text = arrival.prompt.is_some() || !typed.lock().text().is_empty();
        let order = match arrival.command {
            Some(command) if arrival.prompt.is_none() => Some(Order::Command(command.to_owned())),
            // Even with no text, this tells a new task that its folder was the user's choice.
            _ if has_text || is_new => {
                let typed = typed.lock();
                Some(Order::Type { sent: typed.sent_after(&arrival), draft: typed.draft.text() })
            }
            _ => None,
        };
        stage.screen.ctx().emit(&MovingOn);
        let (announce, leaving) = oneshot::channel();
        stage.screen.request(ScreenRequest::AnnounceLeaving(announce));
        tasks.open(&id, order).await?;
        // Keys came here for as long as the client was connecting. It holds the later ones itself.
        let _ = leaving.await;
        let typed = typed.lock();
        if has_text || !typed.text().is_empty() {
            tasks.pass_on_typing(typed.sent_after(&arrival), typed.draft.text());
        }
        Ok(())
    };
    let outcome = tokio::select! {
        biased;
        outcome = travel => outcome.map(|()| true),
        _ = stage.ask(OnTheWay { heading, typed: typed.clone() }) => Ok(false),
    };
    if !matches!(outcome, Ok(true)) {
        let text = typed.lock().text();
        if !text.is_empty() {
            stage.screen.with(|state| state.draft.restore(&text));
        }
    }
    outcome
}

/// If this is dropped, the task is ended as soon as it has started, so that none is left behind.
async fn start(tasks: Arc<dyn Tasks>, new: NewTask) -> anyhow::Result<TaskId> {
    let (sender, started) = oneshot::channel();
    // A session that is resumed may turn out to be another task's, which must go on.
    let is_ours = new.resume.is_none();
    task::spawn(async move {
        if let Err(Ok(id)) = sender.send(tasks.start(new).await)
            && is_ours
            && let Err(error) = tasks.end(&id).await
        {
            tracing::warn!("a task that was given up is not ended: {error:#}");
        }
    });
    started.await.context("the task was not started")?
}

/// A task with what the user chose for `agent`: model, effort, mode, planning, network and Read Only.
pub fn task_like(agent: &Agent) -> NewTask {
    let session = agent.session();
    let choice = session.latest::<ModelSelected>().map(|selected| selected.0);
    let policy = agent.ctx().get::<dyn SandboxPolicy>();
    NewTask {
        model: choice.as_ref().map(|it| format!("{}/{}", it.provider, it.model)),
        effort: choice.and_then(|it| it.reasoning_effort).map(|effort| effort.to_string()),
        mode: session.latest::<PresetSelected>().map(|selected| selected.agent_preset),
        read_only: policy.is_some_and(|policy| policy.chosen(agent) == SandboxMode::ReadOnly),
        network: session.latest(),
        plan: PlanMode::holds_for(agent),
        ..NewTask::default()
    }
}

#[derive(Default)]
struct Typed {
    sent: Vec<String>,
    draft: Editor,
}

impl Typed {
    fn sent_after(&self, arrival: &Arrival) -> Vec<String> {
        arrival.prompt.iter().chain(&self.sent).cloned().collect()
    }

    fn text(&self) -> String {
        let parts = [self.sent.join("\n"), self.draft.text()];
        parts.join("\n").trim().to_owned()
    }
}

/// Takes the keys while the terminal is on its way. They are meant for the other task, and here
/// they would steer a turn that has nothing to do with them.
struct OnTheWay {
    heading: &'static str,
    typed: Arc<Mutex<Typed>>,
}

impl Dialog for OnTheWay {
    type Answer = ();

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        let mut typed = self.typed.lock();
        match stroke.nav_while_typing() {
            Some(Nav::Close) => return Reaction::Close,
            Some(Nav::Accept) => {
                let text = typed.draft.take();
                if !text.trim().is_empty() {
                    typed.sent.push(text.trim_end().to_owned());
                }
            }
            _ if stroke.apply_to(&mut typed.draft) => {}
            _ => return Reaction::Pass,
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let glyphs = canvas.theme.glyphs;
        let mark = canvas.styled("accent", format!(" {} ", glyphs.running));
        let mut typed = self.typed.lock();
        let note = if typed.sent.is_empty() { "" } else { "  your prompt will be sent there" };
        let heading = concat([mark, self.heading.into(), canvas.styled("muted", note)]);
        let mut frame = Frame::from(vec![canvas.clip(heading)]);
        if !typed.draft.is_empty() {
            let lead = canvas.styled("accent", format!(" {} ", glyphs.prompt));
            frame.stack(field(typed.draft.layout(canvas.narrowed(4).width, 1), lead, canvas));
        }
        Panel { frame, hints: vec![(Nav::Close, "cancel")] }
    }
}
