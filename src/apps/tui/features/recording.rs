//! Says so when a recording stands in for the model, and offers the prompts that it answers.

use std::sync::Arc;

use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::core::session::Logged;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{SessionId, TurnEnd};
use crate::seams::replay::{Playing, Replays};

const LABEL: &str = "This is a recording. The model's replies are played back, whatever you type; \
    the tools and the screen are real. Press Enter to send each prompt.";
const OVER: &str = "The recording is over. Try Esc Esc to rewind, Ctrl+T for the trajectory, or \
    Ctrl+X G for the changes. Ctrl+D quits.";

pub struct RecordingPlugin;

impl Plugin for RecordingPlugin {
    const NAME: &str = "tui-recording";
    const ABOUT: &str = "Labels a recording, and offers its prompts";
    type Inject = (Arc<Ui>, Arc<dyn Replays>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, replays): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        ctx.on_serial(
            replays.clone(),
            |replays: Arc<dyn Replays>, started: Arc<UiStarted>| async move {
                let playing = replays.playing(&started.screen.agent())?;
                started.screen.tell(Tone::Warning, LABEL);
                started.screen.with(|state| offer(playing, state));
                None
            },
        );
        let (shown, heard) = (ui.clone(), replays.clone());
        ctx.on(move |Logged { session, event }: &Logged| {
            if let Some(screen) = shown.screen().filter(|_| event.is::<TurnEnd>()) {
                let replays = heard.clone();
                let session = session.clone();
                screen.spawn(|screen| after_turn(screen, replays, session));
            }
        });
        ui.show(ctx, "recording", WidgetSlot::StatusRight(u8::MAX), move |state, canvas| {
            replays.playing(&state.agent).map(|_| canvas.styled("warning", "RECORDING"))
        })
    }
}

async fn after_turn(
    screen: Screen,
    replays: Arc<dyn Replays>,
    id: SessionId,
) -> anyhow::Result<()> {
    let agent = screen.agent();
    if let Some(playing) = replays.playing(&agent).filter(|_| *agent.session().id() == id) {
        screen.with(|state| offer(playing, state));
    }
    Ok(())
}

fn offer(playing: Playing, state: &mut State) {
    match playing {
        Playing::Next(prompt) if state.draft.editor.is_empty() => state.draft.show(&prompt),
        Playing::Next(_) => {}
        Playing::Over => state.tell(Tone::Info, OVER),
    }
}
