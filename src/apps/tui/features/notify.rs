//! The bell and the window title, for a user who is looking at another window.

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::sender::ScreenSender;
use crate::apps::tui::state::ui::Ui;
use crate::core::session::Logged;
use crate::kernel::{Context, Plugin};
use crate::log::{EndReason, Millis, TurnEnd, TurnStart};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Ring the bell when an answer is needed or a long turn ends.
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
    turn_since: Mutex<Millis>,
    news: Mutex<PendingNotification>,
}

#[derive(Clone, Copy, PartialEq)]
enum PendingNotification {
    None,
    Question,
    Done,
}

impl Plugin for Notify {
    const NAME: &str = "tui-notify";
    const ABOUT: &str = "Rings the bell and sets the title when you are needed";
    type Inject = Arc<Ui>;
    type Config = Config;

    async fn apply(ctx: &Context, ui: Arc<Ui>, config: Config) -> anyhow::Result<()> {
        let this = Arc::new(Self {
            ui,
            config,
            turn_since: Mutex::default(),
            news: Mutex::new(PendingNotification::None),
        });
        ctx.on_serial(this.clone(), |this: Arc<Self>, _: Arc<UiStarted>| async move {
            this.announce(PendingNotification::None);
            None
        });
        let listener = this.clone();
        ctx.on(move |attention: &Attention| listener.on_attention(attention));
        ctx.on(move |logged: &Logged| this.on_event(logged));
        Ok(())
    }
}

impl Notify {
    fn on_attention(&self, attention: &Attention) {
        let news = *self.news.lock();
        match (attention, news) {
            (Attention::Wanted, _) => self.announce(PendingNotification::Question),
            (Attention::Released, _) | (Attention::Given, PendingNotification::Done) => {
                self.announce(PendingNotification::None)
            }
            (Attention::Given, _) => {}
        }
    }

    fn on_event(&self, Logged { session, event }: &Logged) {
        let is_shown = |screen: &ScreenSender| screen.agent().session().id() == session;
        if !(event.is::<TurnStart>() || event.is::<TurnEnd>())
            || !self.ui.screen().is_some_and(is_shown)
        {
            return;
        }
        if event.is::<TurnStart>() {
            *self.turn_since.lock() = event.time;
        } else if let Some(TurnEnd { reason, .. }) = event.read()
            && !matches!(reason, EndReason::Aborted { .. } | EndReason::Interrupted)
            && event.time - *self.turn_since.lock()
                >= Millis::from(self.config.long_turn_seconds) * 1000
        {
            self.announce(PendingNotification::Done);
        }
    }

    fn announce(&self, news: PendingNotification) {
        let Some(screen) = self.ui.screen() else { return };
        *self.news.lock() = news;
        if self.config.title {
            let agent = screen.agent();
            let folder = agent.cwd().file_name().unwrap_or_default().to_string_lossy();
            screen.request(ScreenRequest::Title(match news {
                PendingNotification::None => format!("dsh: {folder}"),
                PendingNotification::Question => format!("(needs you) dsh: {folder}"),
                PendingNotification::Done => format!("(done) dsh: {folder}"),
            }));
        }
        if self.config.bell && news != PendingNotification::None {
            screen.request(ScreenRequest::Bell);
        }
    }
}
