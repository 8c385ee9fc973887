//! Does what the user asks of this task from the board.

use std::sync::Arc;

use anyhow::{Context as _, ensure};

use super::offer::FirstPromptOffer;
use super::question::OpenQuestions;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::pane::Side;
use crate::core::agent::Queue;
use crate::kernel::Context;
use crate::log::Titled;
use crate::seams::tasks::{Order, Ordered};

#[derive(Clone)]
struct Orders {
    ui: Arc<Ui>,
    questions: Arc<OpenQuestions>,
    offer: Arc<FirstPromptOffer>,
}

pub fn mount(
    ctx: &Context,
    ui: Arc<Ui>,
    questions: Arc<OpenQuestions>,
    offer: Arc<FirstPromptOffer>,
) {
    ctx.on_serial(Orders { ui, questions, offer }, Orders::on_ordered);
}

impl Orders {
    async fn on_ordered(self, ordered: Arc<Ordered>) -> Option<Result<(), String>> {
        // That one is the board's own.
        if matches!(ordered.order, Order::ShowBoard { .. }) {
            return None;
        }
        let screen = self.ui.opened().await.clone();
        let order = ordered.order.clone();
        let outcome = screen.run_dialogs(|screen| self.carry_out(screen, order)).await?;
        Some(outcome.map_err(|error| format!("{error:#}")))
    }

    async fn carry_out(self, screen: Screen, order: Order) -> anyhow::Result<()> {
        match order {
            Order::Rename(text) => {
                let title = Titled::new(&text).context("the title is empty")?;
                screen.with_agent(move |agent| agent.session().append(&title)).await
            }
            Order::Interrupt => {
                ensure!(screen.lock().is_busy(), "its turn has ended already");
                run_command(&screen, "chat.interrupt")
            }
            Order::Answer { question, choice } => self.questions.answer(question, choice),
            Order::Command(id) => run_command(&screen, &id),
            Order::Type { sent, draft } => {
                self.offer.settle(&screen.agent());
                type_in(&screen, sent, &draft);
                Ok(())
            }
            Order::ShowBoard { .. } => Ok(()),
        }
    }
}

/// Starts the command that has this id, as its key would.
pub fn run_command(screen: &Screen, id: &str) -> anyhow::Result<()> {
    let keymap = screen.ctx().need::<Ui>()?.keymap();
    let bound = keymap.all().iter().find(|bound| bound.command.id == id);
    let command = &bound.with_context(|| format!("this task has no command `{id}`"))?.command;
    let pane = id.strip_prefix("pane.");
    // A pane's command would close the pane if that has the keys already.
    if pane.is_some() && screen.lock().panes.front() == pane {
        screen.with(|state| state.panes.set_focus(Side::Pane));
        return Ok(());
    }
    let is_available = command.is_available(&screen.lock());
    ensure!(is_available, "this task cannot do that now: {}", command.about);
    screen.spawn(command.start(screen, ""));
    Ok(())
}

fn type_in(screen: &Screen, sent: Vec<String>, draft: &str) {
    if !draft.is_empty() {
        screen.with(|state| state.draft.restore(draft));
    }
    let sender = screen.clone();
    screen.spawn(async move {
        for text in sent {
            sender.lock().draft.history.push(&text);
            sender.submit(text, Queue::NextTurn).await?;
        }
        Ok(())
    });
}
