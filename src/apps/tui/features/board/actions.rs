//! Does what a key on the board asks for. Each dialog opens under the list, which stays in sight.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use ratatui::text::Line;

use super::contents::Target;
use super::dialog::Request;
use super::keys::Action;
use super::live::{Group, LiveTask};
use super::{SharedContents, Visit};
use crate::apps::tui::features::sessions::open::{Opened, SessionOpener};
use crate::apps::tui::features::tasks::{Arrival, Destination, Stage};
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::session::Session;
use crate::log::{SessionId, Titled};
use crate::seams::launch::Opening;
use crate::seams::retention::Retention;
use crate::seams::tasks::{Order, TaskId, Tasks};
use crate::seams::worktrees::Removal;
use crate::support::task;

const SHOW_CHANGES: &str = "pane.changes";
const FINISH_WORKTREE: &str = "worktree.finish";

pub struct Actions {
    pub stage: Stage,
    pub contents: SharedContents,
    pub opener: SessionOpener,
    pub tasks: Option<Arc<dyn Tasks>>,
    pub visit: Visit,
}

/// `None` means that the board stays open.
pub type Outcome = anyhow::Result<Option<Opened>>;

#[derive(Clone, Copy)]
enum Stop {
    Interrupt,
    End,
}

impl Actions {
    pub async fn carry_out(&self, Request { action, target }: Request) -> Outcome {
        match (action, target) {
            (Action::New, _) => return self.start(false).await,
            (Action::NewInWorktree, _) => return self.start(true).await,
            (_, None) => {}
            (Action::Open, Some(target)) => return self.open(target, None).await,
            (Action::Diff, Some(target)) => return self.open(target, Some(SHOW_CHANGES)).await,
            (Action::Rename, Some(target)) => self.rename(target).await?,
            (Action::Delete, Some(target)) => self.delete(target).await?,
            (_, Some(Target::Session { .. })) => {
                bail!("that is for a live task; open this one first")
            }
            (Action::Answer, Some(Target::Task(task))) => return self.answer(task).await,
            (Action::Stop, Some(Target::Task(task))) => self.stop(&task).await?,
            (Action::Finish, Some(Target::Task(task))) => {
                ensure!(task.is_in_worktree, "that task does not work in a worktree");
                return self.open(Target::Task(task), Some(FINISH_WORKTREE)).await;
            }
        }
        Ok(None)
    }

    /// The user has closed the board with nothing chosen.
    pub async fn go_back(&self) -> Outcome {
        // It is tried once, so that a task which cannot be reached does not keep the user here.
        let from = self.contents.lock().from.take();
        if let Some(from) = from {
            let going = self.go(Destination::Live(from), None).await;
            return going.context("cannot go back to the task that you came from");
        }
        if self.opener.launch.flags.opening == Opening::ForBoard {
            self.stage.screen.request(ScreenRequest::Quit);
        }
        Ok(Some(Opened::Nothing))
    }

    pub(super) fn tasks(&self) -> anyhow::Result<&Arc<dyn Tasks>> {
        self.tasks.as_ref().context(
            "this dsh runs in one process, so it has no other tasks; see `host.enabled` in the settings",
        )
    }

    pub(super) async fn open(&self, target: Target, command: Option<&'static str>) -> Outcome {
        match target {
            Target::Task(task) if task.is_own => {
                Ok(Some(Opened::by_staying(&self.stage.screen, &self.arrival(command))?))
            }
            Target::Task(task) => {
                ensure_answers(&task)?;
                self.go(Destination::Live(task.id), command).await
            }
            Target::Session { header, .. } => {
                let options = self.visit.options.clone();
                let opening =
                    self.opener.resume(&self.stage, header.id.0, options, self.arrival(command));
                Ok(unless_given_up(opening.await?))
            }
        }
    }

    pub(super) async fn go(&self, to: Destination, command: Option<&'static str>) -> Outcome {
        Ok(unless_given_up(Opened::by_going(&self.stage, to, self.arrival(command)).await?))
    }

    /// Returns whether the order was carried out before the user gave up waiting.
    pub(super) async fn order(&self, task: &TaskId, order: Order) -> anyhow::Result<bool> {
        let ordering = self.tasks()?.order(task, order);
        Ok(self.stage.wait("Telling the task", ordering).await.transpose()?.is_some())
    }

    fn arrival(&self, command: Option<&'static str>) -> Arrival {
        Arrival { prompt: self.visit.prompt.clone(), command }
    }

    async fn rename(&self, target: Target) -> anyhow::Result<()> {
        if let Target::Task(task) = &target {
            ensure_answers(task)?;
            ensure!(task.session.is_some(), "nothing has been said in that task yet");
        }
        let field = Field::new("", "").placeholder(target.title());
        let Some([text]) = self.stage.ask(FormDialog::new("New title", [field])).await else {
            return Ok(());
        };
        let Some(title) = Titled::new(&text) else { return Ok(()) };
        match target {
            Target::Task(task) => self.order(&task.id, Order::Rename(title.title)).await.map(drop),
            Target::Session { header, .. } => self.rename_stored(header.id, title).await,
        }
    }

    async fn rename_stored(&self, id: SessionId, title: Titled) -> anyhow::Result<()> {
        let store = self.opener.store.clone();
        let ctx = self.stage.screen.ctx().clone();
        let renamed = id.clone();
        let writing = task::spawn_blocking(move || {
            let session = Session::new(&ctx, store.reopen(&renamed)?);
            session.append(&title);
            anyhow::Ok(session.checkpoint()?)
        });
        self.stage.wait("Renaming", writing).await.transpose()?.transpose()?;
        let mut contents = self.contents.lock();
        contents.summaries.remove(&id);
        contents.wake.summaries.notify_one();
        Ok(())
    }

    async fn stop(&self, task: &LiveTask) -> anyhow::Result<()> {
        let interrupt =
            Item::new(Stop::Interrupt, "Interrupt its turn").detail("the task stays open");
        let end = Item::new(Stop::End, if task.is_own { "End it, and quit" } else { "End it" })
            .detail("its jobs and terminals stop; the session stays");
        let items = task.group.has_turn().then_some(interrupt).into_iter().chain([end]);
        let picker = Picker::new(&format!("Stop: {}", task.title), items).closing("cancel");
        match self.stage.ask(picker).await.map(|picked| picked.value) {
            Some(Stop::Interrupt) => self.order(&task.id, Order::Interrupt).await.map(drop),
            Some(Stop::End) if task.is_own => {
                self.stage.screen.request(ScreenRequest::Quit);
                Ok(())
            }
            Some(Stop::End) => {
                let ending = self.tasks()?.end(&task.id);
                self.stage.wait("Ending the task", ending).await.unwrap_or(Ok(()))
            }
            None => Ok(()),
        }
    }

    async fn delete(&self, target: Target) -> anyhow::Result<()> {
        let retention = self.stage.screen.ctx().need::<dyn Retention>()?;
        let (session, live) = match &target {
            Target::Session { header, .. } => (header.id.clone(), None),
            Target::Task(task) => {
                (deletable(task)?, Some((self.tasks()?.clone(), task.id.clone())))
            }
        };
        let ends = if live.is_some() { "The task is ended first. " } else { "" };
        let text = format!(
            "{ends}Its conversation, checkpoints and saved output go for good. Its branches stay, \
             and so do your files and a worktree that holds work."
        );
        let items = [Item::new(false, "Keep it"), Item::new(true, "Delete it")];
        let picker = Picker::new(&format!("Delete: {}", target.title()), items)
            .intro(move |canvas| canvas.readable().paragraph(Line::default(), "muted", &text))
            .closing("cancel");
        if !self.stage.ask(picker).await.is_some_and(|picked| picked.value) {
            return Ok(());
        }
        let wake = self.contents.lock().wake.clone();
        // It has a task of its own, so that giving up the wait leaves nothing half deleted.
        let deleting = task::spawn(async move {
            if let Some((tasks, id)) = live {
                tasks.end(&id).await?;
            }
            let (_, outcome) = retention.delete(vec![session.0], Removal::IfSpent).await;
            wake.listing.notify_one();
            outcome
        });
        if self.stage.wait("Deleting", deleting).await.transpose()?.transpose()?.is_some() {
            self.contents.lock().tell(Tone::Info, format!("Deleted: {}", target.title()));
        }
        Ok(())
    }
}

fn unless_given_up(opened: Opened) -> Option<Opened> {
    (opened != Opened::Nothing).then_some(opened)
}

fn ensure_answers(task: &LiveTask) -> anyhow::Result<()> {
    ensure!(
        task.group != Group::Silent,
        "that host does not answer ({}), so it can only be ended",
        task.action
    );
    Ok(())
}

fn deletable(task: &LiveTask) -> anyhow::Result<SessionId> {
    ensure_answers(task)?;
    ensure!(!task.is_own, "you are in that session; delete it from another, such as a new one");
    ensure!(
        task.is_local,
        "its log is on {}; end the task, and run `dsh session delete` there",
        task.machine
    );
    task.session.clone().context("nothing has been said in that task, so there is only it to stop")
}
