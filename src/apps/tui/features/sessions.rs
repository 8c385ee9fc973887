//! Starts a new session, or goes back to one of this folder's.

use std::sync::Arc;

use anyhow::ensure;

use crate::apps::tui::canvas::{Canvas, Lines};
use crate::apps::tui::command::Command;
use crate::apps::tui::dialog::{Item, Picker};
use crate::apps::tui::render::text::{concat, one_line};
use crate::apps::tui::screen::Screen;
use crate::apps::tui::transcript::{Tone, Transcript};
use crate::apps::tui::ui::{Started, Ui};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::agent::{Agent, Agents};
use crate::seams::launch::Launch;
use crate::seams::llm::ModelSelected;
use crate::seams::presets::PresetSelected;
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::sessions::{Flow, SessionStore, Start, Stored, now};
use crate::session::{AssistantMessage, Millis, Role, SessionId, Source, UserMessage};

/// A preview comes from the start of a log, so that a huge one costs no more than another.
const PREVIEW_EVENTS: u64 = 80;
const PREVIEW_MESSAGES: usize = 6;

pub struct SessionPicker {
    launch: Arc<Launch>,
    agents: Arc<dyn Agents>,
    store: Arc<dyn SessionStore>,
}

struct Summary {
    id: SessionId,
    opening: Vec<(Role, String)>,
}

impl Plugin for SessionPicker {
    const NAME: &str = "tui-sessions";
    const ABOUT: &str = "Starts and resumes sessions from the screen";
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<dyn Agents>, Arc<dyn SessionStore>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, launch, agents, store): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Arc::new(Self { launch, agents, store });
        ctx.on_serial(this.clone(), |this: Arc<Self>, started: Arc<Started>| async move {
            if this.launch.flags.pick_session
                && let Err(error) = this.select(started.screen.clone(), String::new()).await
            {
                started.screen.tell(Tone::Error, format!("{error:#}"));
                return Some(());
            }
            None
        });
        ui.add(
            ctx,
            [
                Command::flow("choose.session", "Resume a session", this.clone(), Self::select)
                    .keys(&["f5", "ctrl+x l"])
                    .slash("sessions", "[id]"),
                Command::flow("choose.new-session", "Start a new session", this, Self::start_new)
                    .keys(&["ctrl+x n"])
                    .slash("new", ""),
            ],
        )
    }
}

impl SessionPicker {
    async fn start_new(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let before = screen.agent();
        let starting = async {
            self.open(&screen, Start::New).await?;
            screen.act(move |agent| carry_over(&before, agent)).await
        };
        screen.see_through("Starting a session", starting).await
    }

    async fn select(self: Arc<Self>, screen: Screen, id: String) -> anyhow::Result<()> {
        if !id.is_empty() {
            return self.resume(&screen, id).await;
        }
        let (this, agent) = (self.clone(), screen.agent());
        let listing = tokio::task::spawn_blocking(move || -> anyhow::Result<Vec<_>> {
            let stored = this.store.list(Some(agent.local_cwd()))?.into_iter();
            Ok(stored
                .filter(|it| it.id() != agent.session().id())
                .map(|it| this.item(it))
                .collect())
        });
        let Some(items) = screen.wait("Reading sessions", listing).await else { return Ok(()) };
        let items = items??;
        if items.is_empty() {
            screen.tell(Tone::Info, "This folder has no other session.");
            return Ok(());
        }
        match screen.ask(Picker::new("Sessions", items).searchable().preview(preview)).await {
            Some(picked) => self.resume(&screen, picked.value.id.0).await,
            None => Ok(()),
        }
    }

    fn item(&self, Stored { header, used_at, .. }: Stored) -> Item<Summary> {
        let (id, mut opening) = (header.id, Vec::new());
        let read = self.store.read(&id, &mut |event| {
            let said = event
                .read()
                .map(|UserMessage(message)| message)
                .filter(|it| it.source == Source::User);
            if let Some(message) =
                said.or_else(|| event.read().map(|it: AssistantMessage| it.message))
            {
                let text = message.text();
                let text = one_line(&text[..text.floor_char_boundary(400)]);
                opening.extend((!text.is_empty()).then_some((message.role, text)));
            }
            let enough = opening.len() >= PREVIEW_MESSAGES || event.seq >= PREVIEW_EVENTS;
            if enough { Flow::Break(()) } else { Flow::Continue(()) }
        });
        let title = opening.first().map_or("(no prompt)", |(_, text)| text).to_owned();
        let age = if read.is_ok() { age(now() - used_at) } else { "damaged".to_owned() };
        Item::new(Summary { id, opening }, &title).aside(&age)
    }

    async fn resume(&self, screen: &Screen, id: String) -> anyhow::Result<()> {
        screen.see_through("Opening the session", self.open(screen, Start::Resume(id))).await
    }

    /// The session on the screen is closed only once the other has opened.
    async fn open(&self, screen: &Screen, start: Start) -> anyhow::Result<()> {
        let running = screen.with(|state| state.is_busy() || state.transcript.is_moving());
        ensure!(!running, "a turn or a command is running; let it end, or stop it first");
        let agent = self.agents.open(start).await?;
        let (retired, opened) = match Transcript::of(&agent, &self.launch).await {
            Err(error) => (agent, Err(error)),
            Ok(transcript) => screen.with(|state| {
                state.transcript.replace_with(transcript);
                state.scroll = 0;
                (std::mem::replace(&mut state.agent, agent), Ok(()))
            }),
        };
        retired.close().await;
        opened
    }
}

/// A fresh start forgets the conversation, not the choices on the status line.
fn carry_over(from: &Agent, to: &Agent) {
    from.session().latest::<PresetSelected>().inspect(|mode| to.session().append(mode));
    from.session().latest::<ModelSelected>().inspect(|model| to.session().append(model));
    if let Some(policy) = to.ctx().get::<dyn SandboxPolicy>() {
        policy.switch(to, policy.mode(from));
    }
}

fn preview(summary: &Summary, canvas: &Canvas) -> Lines {
    let row = |(role, text): &(Role, String)| match role {
        Role::User => concat([
            canvas.styled("accent", format!("{} ", canvas.theme.glyphs.prompt)),
            text.clone().into(),
        ]),
        _ => canvas.styled("muted", format!("  {text}")),
    };
    let id = canvas.styled("muted", one_line(&summary.id.0));
    summary.opening.iter().map(row).chain([id]).map(|line| canvas.clip(line)).collect()
}

fn age(millis: Millis) -> String {
    match millis / 60_000 {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}
