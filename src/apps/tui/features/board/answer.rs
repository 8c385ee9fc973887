//! Shows another task's question whole, and sends the answer to it.

use std::time::Instant;

use anyhow::{Context as _, bail};
use ratatui::text::Line;

use super::actions::{Actions, Outcome};
use super::contents::Target;
use super::live::{Group, LiveTask};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::text;
use crate::apps::tui::state::sender::ScreenSender;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Dialog, Guard, Item, Panel, Picker, Reaction, Stroke};
use crate::apps::tui::widgets::draft::ComposerState;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::seams::tasks::{Board, OpenQuestion, Order, TaskId};
use crate::support::text::visible;

impl Actions {
    pub(super) async fn answer(&self, task: Box<LiveTask>) -> Outcome {
        let mut board = self.tasks()?.board();
        let question = question_of(&board.borrow(), &task.id).cloned();
        let question = question.context(match task.group {
            Group::Waiting => "that question can be answered only in the task itself; open it",
            _ => "that task asks nothing",
        })?;
        let number = question.number;
        let is_over =
            |board: &Board| question_of(board, &task.id).is_none_or(|it| it.number != number);
        let dialog = Guarded::new(picker(&task, question), self.stage.screen.sender());
        let picked = tokio::select! {
            biased;
            picked = self.stage.ask(dialog) => picked,
            () = async { drop(board.wait_for(|board| is_over(board)).await) } => {
                bail!("that question is no longer open")
            }
        };
        match picked.map(|picked| picked.value) {
            Some(Some((choice, label))) => {
                if self.order(&task.id, Order::Answer { question: number, choice }).await? {
                    self.contents.lock().tell(Tone::Info, format!("{}: {label}", task.title));
                }
                Ok(None)
            }
            Some(None) => self.open(Target::Task(task), None).await,
            None => Ok(None),
        }
    }
}

fn question_of<'a>(board: &'a Board, id: &TaskId) -> Option<&'a OpenQuestion> {
    let task = board.tasks.iter().find(|task| task.id == *id)?;
    task.status.as_ref().ok()?.progress.question.as_ref()
}

/// Its answer is the place of a choice and its words. `None` stands for opening the task.
fn picker(task: &LiveTask, question: OpenQuestion) -> Picker<Option<(usize, String)>> {
    let OpenQuestion { title, text, choices, .. } = question;
    let items = choices.into_iter().enumerate().map(|(place, label)| {
        let item = Item::new((), &label);
        item.map(|()| Some((place, label)))
    });
    let items = items.chain([Item::new(None, "Open the task, and answer there")]);
    let asker = [task.title.clone(), task.machine.clone(), task.path.clone()];
    let intro = move |canvas: &Canvas| {
        let asker = canvas.dotted(asker.iter().map(|fact| canvas.styled("muted", fact)));
        [vec![canvas.clip(asker), Line::default()], whole(&text, canvas)].concat()
    };
    Picker::new(&title, items).intro(intro).closing("back")
}

/// `text` with nothing hidden and nothing cut. From the first hunk of a diff on, it is coloured.
fn whole(text: &str, canvas: &Canvas) -> Lines {
    let mut rows = Vec::new();
    let mut is_diff = false;
    for line in visible(text).lines() {
        is_diff |= line.starts_with("@@ ");
        let scope = match line.chars().next() {
            Some('+') if is_diff => "diff.added",
            Some('-') if is_diff => "diff.removed",
            _ => "ui.item",
        };
        rows.extend(text::fold(canvas.styled(scope, text::expand_tabs(line)), canvas.width));
    }
    rows
}

/// Takes an answer only after a quiet moment in sight, as the dialog in the task itself does. The
/// keys before that were typed at the board.
struct Guarded<D> {
    dialog: D,
    guard: Guard,
    /// The board has no draft, so this one stays empty.
    draft: ComposerState,
    screen: ScreenSender,
    /// When the screen has been told to paint again.
    alarm: Option<Instant>,
}

impl<D> Guarded<D> {
    fn new(dialog: D, screen: ScreenSender) -> Self {
        Self {
            dialog,
            guard: Guard::default(),
            draft: ComposerState::default(),
            screen,
            alarm: None,
        }
    }
}

impl<D: Dialog> Dialog for Guarded<D> {
    type Answer = D::Answer;

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<D::Answer> {
        let now = Instant::now();
        // These answer nothing.
        let is_harmless =
            matches!(stroke.nav_while_typing(), Some(Nav::Close | Nav::PageUp | Nav::PageDown));
        if !is_harmless && self.guard.screen(stroke, &self.draft, now).is_some() {
            return Reaction::Stay;
        }
        let reaction = self.dialog.input(stroke, around);
        if matches!(reaction, Reaction::Pass) {
            self.guard.give_to_draft(now);
        }
        reaction
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        self.dialog.set_focus(self.guard.focus(&self.draft, Instant::now()));
        if let Some(deadline) = self.guard.deadline()
            && self.alarm.replace(deadline) != Some(deadline)
        {
            // The screen is painted when a flow ends.
            self.screen.spawn(move |_| async move {
                tokio::time::sleep_until(deadline.into()).await;
                Ok(())
            });
        }
        self.dialog.view(canvas)
    }
}
