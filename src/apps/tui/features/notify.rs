//! The bell and the window's title, for a user who is looking at another window.

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::ui::Ui;
use crate::core::agent::{Agent, HandOver};
use crate::core::session::Logged;
use crate::kernel::{Context, Plugin};
use crate::log::{EndReason, Millis, Source, Titled, TurnEnd, TurnStart, UserMessage, prompt_in};
use crate::support::text::shortened;

/// A terminal's tab has little room, and the folder should still be seen.
const MOST_NAME_BYTES: usize = 60;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Ring the bell when this task or another needs an answer, or a long turn ends.
    bell: bool,
    /// Keep the window's title up to date.
    title: bool,
    /// How many seconds make a turn long.
    long_turn_seconds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { bell: true, title: true, long_turn_seconds: 10 }
    }
}

pub struct Notify {
    ui: Arc<Ui>,
    config: Config,
    window: Mutex<Window>,
}

/// All that the title says, and the title that was last set.
#[derive(Default)]
struct Window {
    name: Option<String>,
    questions: usize,
    turn: Turn,
    title: String,
}

#[derive(Clone, Copy, Default)]
enum Turn {
    /// There has been none, or the user has seen how it ended.
    #[default]
    None,
    RunningSince(Millis),
    Done,
    Failed,
}

impl Plugin for Notify {
    const NAME: &str = "tui-notify";
    const ABOUT: &str = "Rings the bell when you are needed, and names the task in the title";
    type Inject = Arc<Ui>;
    type Config = Config;

    async fn apply(ctx: &Context, ui: Arc<Ui>, config: Config) -> anyhow::Result<()> {
        let this = Arc::new(Self { ui, config, window: Mutex::default() });
        let listener = this.clone();
        ctx.on(move |attention: &Attention| listener.on_attention(attention));
        let listener = this.clone();
        ctx.on(move |logged: &Logged| listener.on_event(logged));
        let listener = this.clone();
        ctx.on(move |hand_over: &HandOver| {
            let name = name_of(&hand_over.to);
            listener.update(|window| {
                window.name = name;
                window.turn = Turn::None;
            });
        });
        ctx.spawn(async move {
            let name = name_of(&this.ui.opened().await.agent());
            this.update(|window| window.name = window.name.take().or(name));
        });
        Ok(())
    }
}

impl Notify {
    fn on_attention(&self, attention: &Attention) {
        match attention {
            Attention::Wanted => {
                self.update(|window| window.questions += 1);
                self.ring();
            }
            Attention::Released => {
                self.update(|window| window.questions = window.questions.saturating_sub(1));
            }
            Attention::WantedElsewhere => self.ring(),
            Attention::Given => {
                let has_news = matches!(self.window.lock().turn, Turn::Done | Turn::Failed);
                if has_news {
                    self.update(|window| window.turn = Turn::None);
                }
            }
        }
    }

    fn on_event(&self, Logged { session, event }: &Logged) {
        let is_news = event.is::<TurnStart>()
            || event.is::<TurnEnd>()
            || event.is::<Titled>()
            || event.is::<UserMessage>() && self.window.lock().name.is_none();
        let Some(screen) = self.ui.screen().filter(|_| is_news) else { return };
        if screen.agent().session().id() != session {
            return;
        }
        if event.is::<TurnStart>() {
            self.update(|window| window.turn = Turn::RunningSince(event.time));
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            self.on_turn_end(&reason, event.time);
        } else if let Some(Titled { title }) =
            event.read().or_else(|| Titled::new(&prompt_in(event)?))
        {
            self.update(|window| window.name = Some(title));
        }
    }

    fn on_turn_end(&self, reason: &EndReason, time: Millis) {
        let ended = match reason {
            EndReason::Completed => Turn::Done,
            EndReason::Aborted { .. } | EndReason::Interrupted => Turn::None,
            _ => Turn::Failed,
        };
        let long = Millis::from(self.config.long_turn_seconds) * 1000;
        let before = self.window.lock().turn;
        self.update(|window| window.turn = ended);
        let was_long = matches!(before, Turn::RunningSince(since) if time - since >= long);
        if was_long && !matches!(ended, Turn::None) {
            self.ring();
        }
    }

    fn ring(&self) {
        if let Some(screen) = self.ui.screen().filter(|_| self.config.bell) {
            screen.request(ScreenRequest::Bell);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Window)) {
        let mut window = self.window.lock();
        change(&mut window);
        let Some(screen) = self.ui.screen().filter(|_| self.config.title) else { return };
        let state = match window.turn {
            _ if window.questions > 0 => "(needs you) ",
            Turn::RunningSince(_) => "(working) ",
            Turn::Done => "(done) ",
            Turn::Failed => "(failed) ",
            Turn::None => "",
        };
        let name = window.name.as_ref().map(|name| shortened(name, MOST_NAME_BYTES) + " - ");
        let agent = screen.agent();
        let folder = agent.cwd().file_name().unwrap_or_default().display();
        let title = format!("{state}{}dsh: {folder}", name.unwrap_or_default());
        if title != window.title {
            window.title.clone_from(&title);
            screen.request(ScreenRequest::Title(title));
        }
    }
}

/// The session's title, or else the start of the first prompt that it still holds.
fn name_of(agent: &Agent) -> Option<String> {
    let title = agent.session().history(|history| {
        let first = || history.messages().find(|message| message.source == Source::User);
        history.latest::<Titled>().or_else(|| Titled::new(&first()?.text()))
    });
    title.map(|it| it.title)
}
