//! Leaving the work running: by a key, in place of quitting, or because the link dropped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::ensure;

use super::tasks::MovingOn;
use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::events::{Abandoned, Quitting};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::TurnStart;
use crate::seams::host::{Busy, Host};
use crate::seams::launch::Launch;

pub struct Detach {
    ctx: Context,
    ui: Arc<Ui>,
    /// Dialogs that work waits on.
    questions: AtomicUsize,
    /// There is something to come back to, or is about to be.
    wanted: AtomicBool,
}

impl Plugin for Detach {
    const NAME: &str = "tui-detach";
    const ABOUT: &str = "Detaches, and offers to when you quit while work is going on";
    type Inject = (Arc<Ui>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, launch): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (questions, wanted) = (AtomicUsize::new(0), launch.flags.task.is_some().into());
        let this = Arc::new(Self { ctx: ctx.clone(), ui: ui.clone(), questions, wanted });
        let listener = this.clone();
        ctx.on(move |busy: &Busy| listener.on_busy(busy));
        let listener = this.clone();
        ctx.on(move |attention: &Attention| listener.on_attention(attention));
        let listener = this.clone();
        ctx.on(move |Abandoned { screen }: &Abandoned| listener.on_abandoned(screen));
        let listener = this.clone();
        ctx.on(move |_: &MovingOn| listener.wanted.store(false, Relaxed));
        ctx.on_serial(this.clone(), Self::offer);
        let detach =
            Command::flow("app.detach", "Detach, and leave it running", this, Self::detach);
        ui.add(ctx, [detach.keys(&["ctrl+x d"]).slash("detach", "")])
    }
}

impl Detach {
    fn host(&self) -> Option<Arc<dyn Host>> {
        self.ctx.get()
    }

    async fn detach(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        ensure!(
            self.host().is_some(),
            "this dsh runs in one process, so it cannot detach; see `host.enabled` in the settings"
        );
        self.wanted.store(true, Relaxed);
        screen.request(ScreenRequest::Detach);
        Ok(())
    }

    async fn offer(self: Arc<Self>, quitting: Arc<Quitting>) -> Option<()> {
        let (screen, work) = (&quitting.screen, Busy::ask(&self.ctx));
        self.host().filter(|_| !work.is_empty())?;
        let choices = [
            Item::new(ScreenRequest::Detach, "Detach")
                .detail("it goes on; `dsh attach` comes back"),
            Item::new(ScreenRequest::Quit, "Quit").detail("it is stopped"),
        ];
        let picker = Picker::new(&format!("Still busy with {}", work.join(", ")), choices);
        let finished = async {
            screen.agent().idle().await;
            if !Busy::ask(&self.ctx).is_empty() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            picked = screen.ask(picker) => {
                if let Some(picked) = picked {
                    screen.request(picked.value);
                }
            }
            // With nothing left to lose, there is nothing to ask.
            () = finished => return None,
        }
        Some(())
    }

    fn on_busy(&self, busy: &Busy) {
        let agent = self.ui.screen().map(|screen| screen.agent());
        if agent.is_some_and(|agent| !agent.is_idle()) {
            busy.with(match self.questions.load(Relaxed) {
                0 => "a turn",
                _ => "a turn that needs your answer",
            });
        }
    }

    fn on_attention(&self, attention: &Attention) {
        match attention {
            Attention::Wanted => {
                self.questions.fetch_add(1, Relaxed);
                self.host().inspect(|host| host.question_opened());
            }
            Attention::Released => {
                let _ = self.questions.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
                self.host().inspect(|host| host.question_closed());
            }
            Attention::WantedElsewhere | Attention::Given => {}
        }
    }

    fn on_abandoned(&self, screen: &Screen) {
        if self.host().is_none_or(|host| host.is_attached()) {
            return;
        }
        let worth_keeping = self.wanted.load(Relaxed)
            || screen.has_pending_action()
            || !Busy::ask(&self.ctx).is_empty()
            || screen.agent().session().latest::<TurnStart>().is_some()
            || !screen.lock().draft.editor.is_empty();
        if !worth_keeping {
            screen.request(ScreenRequest::Quit);
        }
    }
}
