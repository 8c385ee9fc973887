//! The `tui` row: it takes the terminal, opens an agent and runs the screen until the user quits.

mod backlog;
mod dispatch;
mod display;
mod footer;
mod page;
mod plain_output;
mod run;
mod scene;
mod typeahead;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::run::Loop;
use super::render::highlight::Highlighter;
use super::render::theme::Theme;
use super::state::config::{Config, Layout};
use super::state::contents::State;
use super::state::mailbox::Mailbox;
use super::state::screen::Screen;
use super::state::ui::Ui;
use super::transcript::{Tone, Transcript};
use crate::core::agent::{Agents, Streamed};
use crate::core::llm::Chunk;
use crate::core::session::{Logged, now};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::seams::launch::{App, Exit, Launch, Notices};
use crate::seams::terminal::{Facts, Port, Terminal};
use crate::seams::tools::Progress;
use crate::support::{allocator, task};

pub struct Tui {
    ctx: Context,
    ui: Arc<Ui>,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    terminal: Arc<dyn Terminal>,
    agents: Arc<dyn Agents>,
    config: Live<Config>,
    /// What is known about the latest terminal.
    facts: Mutex<Facts>,
    /// An answer of the terminal's has changed how the screen should look.
    answered: Notify,
}

impl Plugin for Tui {
    const NAME: &str = "tui";
    const ABOUT: &str = "The terminal interface";
    const PROVIDES: &[&str] = &[<dyn App>::NAME, Ui::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<dyn Terminal>, Arc<dyn Agents>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, terminal, agents) = services;
        let ui = Arc::new(Ui::new(ctx));
        let config = ctx.live(config);
        ctx.provide(ui.clone())?;
        let facts = Mutex::default();
        let this = Self {
            ctx: ctx.clone(),
            ui,
            launch,
            notices,
            terminal,
            agents,
            config,
            facts,
            answered: Notify::new(),
        };
        Ok(ctx.provide::<dyn App>(Arc::new(this))?)
    }
}

#[async_trait]
impl App for Tui {
    async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<Exit> {
        allocator::return_large_blocks();
        let mut port = self.terminal.open().await?;
        let agent = self
            .agents
            .open(self.launch.flags.start.clone(), self.launch.flags.agent.clone())
            .await?;
        let facts = port.facts().clone();
        let mailbox = Arc::new(Mailbox::default());
        let layout = self.layout(&facts);
        let look = self.config.get().look(&facts, layout);
        let grammar_ready = mailbox.clone();
        let mut transcript = Transcript::of(&agent, &self.launch).await?;
        transcript.announce_resume(&agent);
        let state = State {
            transcript,
            agent,
            draft: Default::default(),
            layers: Default::default(),
            panes: Default::default(),
            size: port.size(),
            layout,
            has_scrollback: true,
            look,
            theme: Theme::fallback(look),
            highlighter: Highlighter::new(move || grammar_ready.repaint()),
            scroll: 0,
            pager: None,
            flash: None,
            requests: Vec::new(),
        };
        let screen = Screen::new(&self.ctx, state, mailbox.clone());
        self.ui.open(&screen);
        self.adapt(&screen, &mut port).await;
        self.follow_agent(&screen);
        self.follow_settings(&screen);
        Ok(Loop::new(&self, screen, mailbox, port).run(stop).await)
    }
}

impl Tui {
    fn layout(&self, facts: &Facts) -> Layout {
        if self.launch.flags.plain { Layout::Plain } else { self.config.get().layout(facts) }
    }

    async fn adapt(&self, screen: &Screen, port: &mut Port) {
        *self.facts.lock() = port.latest_facts().clone();
        self.configure(screen).await;
        // What the first frame prints stays in the scrollback, so an answer that came meanwhile counts.
        if self.learn(port.latest_facts()) {
            self.configure(screen).await;
        }
    }

    /// Returns whether the screen has to be configured again.
    fn learn(&self, facts: &Facts) -> bool {
        let old = std::mem::replace(&mut *self.facts.lock(), facts.clone());
        let look = |facts| self.config.get().look(facts, self.layout(facts));
        look(&old) != look(facts) || old.answers.is_mosh != facts.answers.is_mosh
    }

    fn on_answered(&self, facts: &Facts) {
        if self.learn(facts) {
            self.answered.notify_one();
        }
    }

    async fn configure(&self, screen: &Screen) {
        let facts = self.facts.lock().clone();
        let config = self.config.get();
        let layout = self.layout(&facts);
        let name = config.theme.clone();
        let look = config.look(&facts, layout);
        let folder = self.launch.home.join(Theme::FOLDER);
        let theme = task::spawn_blocking(move || Theme::load(&name, &folder, look)).await;
        screen.with(|state| {
            match theme {
                Ok(Ok(theme)) => state.theme = theme,
                Ok(Err(error)) => state.tell(Tone::Warning, error.to_string()),
                Err(_) => {}
            }
            state.layout = layout;
            state.has_scrollback = !facts.answers.is_mosh;
            state.look = look;
            if !config.vi {
                state.draft.vi = None;
            } else if state.draft.vi.is_none() {
                state.draft.vi = Some(Default::default());
            }
        });
    }

    fn follow_settings(self: &Arc<Self>, screen: &Screen) {
        let this = self.clone();
        let mut config = self.config.clone();
        let followed = screen.clone();
        screen.spawn(async move {
            loop {
                tokio::select! {
                    _ = config.changed() => {}
                    () = this.answered.notified() => {}
                }
                this.configure(&followed).await;
            }
        });
    }

    /// Listeners run on the agents' threads, so each only sends on what it heard.
    fn follow_agent(&self, screen: &Screen) {
        let sender = screen.sender();
        self.ctx.on(move |Logged { session, event }: &Logged| {
            let session = session.clone();
            let event = event.clone();
            sender.post(move |state| {
                if session == *state.agent.session().id() {
                    state.transcript.apply(&event);
                    state.transcript.trim();
                }
            });
        });
        let sender = screen.sender();
        self.ctx.on(move |Streamed { step, chunk }: &Streamed| {
            let agent = step.agent.clone();
            let chunk = chunk.clone();
            let time = now();
            let is_last = matches!(chunk, Chunk::Finish { .. });
            let show = move |state: &mut State| {
                if Arc::ptr_eq(&agent, &state.agent) {
                    state.transcript.chunk(&chunk, time);
                }
            };
            if is_last { sender.post(show) } else { sender.stream(show) }
        });
        let sender = screen.sender();
        self.ctx.on(move |Progress { call_id, text }: &Progress| {
            let call_id = call_id.clone();
            let text = text.clone();
            sender.stream(move |state| {
                if let Some(card) = state.transcript.card(&call_id) {
                    card.progress(&text);
                }
            });
        });
    }
}
