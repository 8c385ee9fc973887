//! Sending, steering, queueing, interrupting and leaving.

use std::sync::Arc;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::command::{Command, KeyScope};
use crate::apps::tui::state::contents::{ScreenRequest, State};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::core::agent::{Agent, Queue};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Message;

const AGAIN: &str = "Press it again to quit";
const GO_ON: &str = "The last turn broke off. The user asks you to go on from where it stopped.";

pub struct Chat;

impl Plugin for Chat {
    const NAME: &str = "tui-chat";
    const ABOUT: &str = "Sends, steers, queues and interrupts";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let waiting = |state: &State| state.transcript.waiting().next().is_some();
        let ask = |request: fn() -> ScreenRequest| {
            move |state: &mut State| state.requests.push(request())
        };
        ui.show(ctx, "try-again", WidgetSlot::Dock(10), |state, canvas| {
            let key = canvas.keys.key_of("chat.try-again").filter(|_| can_try_again(state))?;
            let key = canvas.styled("ui.key", format!("  {key}"));
            Some(concat([key, canvas.styled("ui.hint", " to try again")]))
        })?;
        ui.add(
            ctx,
            [
                Command::flow("chat.send", "Send the draft", Queue::NextTurn, send)
                    .keys(&["enter"])
                    .reach(KeyScope::Draft)
                    .hint(11, "send"),
                Command::flow(
                    "chat.steer",
                    "Send the draft into the running turn",
                    Queue::NextStep,
                    send,
                )
                .keys(&["enter"])
                .reach(KeyScope::Draft)
                .when(State::is_busy)
                .hint(10, "steer"),
                Command::flow(
                    "chat.queue",
                    "Queue the draft for after this turn",
                    Queue::NextTurn,
                    send,
                )
                .keys(&["tab"])
                .reach(KeyScope::Draft)
                .when(State::is_busy)
                .hint(20, "queue"),
                Command::flow("chat.try-again", "Try a failed turn again", (), try_again)
                    .keys(&["enter"])
                    .reach(KeyScope::Draft)
                    .when(can_try_again),
                Command::flow("chat.interrupt", "Interrupt the turn", (), interrupt)
                    .keys(&["esc"])
                    .when(State::is_busy)
                    .hint(30, "interrupt"),
                Command::flow("chat.take-back", "Take the last queued message back", (), take_back)
                    .keys(&["alt+up", "ctrl+x u"])
                    .when(waiting),
                Command::flow(
                    "chat.take-back-if-empty",
                    "The same, while the draft is empty",
                    (),
                    take_back,
                )
                .keys(&["up"])
                .reach(KeyScope::Draft)
                .when(move |state| waiting(state) && state.draft.editor.is_empty()),
                Command::flow(
                    "chat.clear",
                    "Clear the draft, or interrupt; twice to quit",
                    (),
                    clear,
                )
                .keys(&["ctrl+c"]),
                Command::flow("app.quit", "Quit", (), quit)
                    .keys(&["ctrl+d"])
                    .reach(KeyScope::Draft)
                    .when(|state| state.draft.editor.is_empty())
                    .slash("quit", ""),
                Command::instant(
                    "app.suspend",
                    "Suspend to the shell",
                    ask(|| ScreenRequest::Suspend),
                )
                .keys(&["ctrl+z"])
                .reach(KeyScope::Dialogs),
                Command::instant(
                    "app.redraw",
                    "Draw the screen again",
                    ask(|| ScreenRequest::Redraw),
                )
                .keys(&["ctrl+l"])
                .reach(KeyScope::Dialogs),
            ],
        )
    }
}

async fn send(queue: Queue, screen: Screen, _: String) -> anyhow::Result<()> {
    if screen.with(|state| state.draft.editor.continue_line()) {
        return Ok(());
    }
    let text = screen.with(|state| state.draft.take());
    match text.trim_end().trim_start_matches('\n') {
        "" => Ok(()),
        text => screen.submit(text.to_owned(), queue).await,
    }
}

fn can_try_again(state: &State) -> bool {
    state.transcript.can_try_again() && !state.is_busy() && state.draft.editor.is_empty()
}

/// The prompt and all that the turn did are in the history, so none of it is sent or done twice.
async fn try_again((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    screen.with(|state| state.transcript.forget_failure());
    screen.with_agent(|agent| agent.prompt(Message::context(Chat::NAME, GO_ON))).await
}

/// What was waiting goes back to the draft, since it was written for a turn that is now over.
async fn interrupt((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let waiting = screen.with_agent(Agent::cancel).await?;
    screen.with(|state| waiting.iter().rev().for_each(|it| state.draft.restore(&it.text())));
    Ok(())
}

async fn take_back((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    if let Some(text) = screen.with_agent(Agent::withdraw).await?.as_ref().map(Message::text) {
        screen.with(|state| state.draft.restore(&text));
    }
    Ok(())
}

async fn clear((): (), screen: Screen, words: String) -> anyhow::Result<()> {
    if !screen.lock().draft.editor.is_empty() {
        screen.with(|state| state.draft.clear());
        return Ok(());
    }
    if screen.lock().flash.take_if(|flash| flash.text == AGAIN).is_some() {
        return quit((), screen, words).await;
    }
    screen.with(|state| state.flash(AGAIN));
    if screen.lock().is_busy() { interrupt((), screen, words).await } else { Ok(()) }
}

async fn quit((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    screen.quit().await;
    Ok(())
}
