//! Shows what a folder's own files would do, and asks whether to trust them.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::sender::ScreenSender;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::{Tone, body_rows};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::trust::{Held, Trust, TrustAnswer, TrustChanged};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Body;
use crate::seams::launch::Launch;
use crate::support::task;
use crate::support::text::{one_line, visible};

/// Files with more than this between them are shown in the pager only.
const MOST_INLINE_BYTES: usize = 4000;

pub struct TrustDialog {
    ui: Arc<Ui>,
    trust: Arc<Trust>,
    launch: Arc<Launch>,
}

#[derive(Clone, Copy)]
enum TrustChoice {
    Answer(TrustAnswer),
    Read,
}

/// Who brought the dialog up.
#[derive(Clone, Copy)]
enum Opener {
    User,
    Files,
}

impl Plugin for TrustDialog {
    const NAME: &str = "tui-trust";
    const ABOUT: &str = "Asks whether to trust a folder's own settings, plugins, hooks and servers";
    type Inject = (Arc<Ui>, Arc<Trust>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (ui, trust, launch) = services;
        let this = Arc::new(Self { ui: ui.clone(), trust, launch });
        ctx.on_serial((this.clone(), ctx.clone()), Self::at_start);
        if let Some(screen) = ui.screen() {
            this.clone().keep_asking(ctx, screen.clone());
        }
        let about = "Trust this folder's own files, or stop trusting them";
        ui.add(ctx, [Command::flow("choose.trust", about, this, Self::review).slash("trust", "")])
    }
}

impl TrustDialog {
    /// The prompt from the command line waits for the answer.
    async fn at_start((this, ctx): (Arc<Self>, Context), started: Arc<UiStarted>) -> Option<()> {
        let (screen, held) = (&started.screen, this.trust.held());
        if !this.clone().ask_about_news(screen.clone()).await && !held.is_empty() {
            tell(screen, &held, None);
        }
        this.keep_asking(&ctx, screen.sender());
        None
    }

    fn keep_asking(self: Arc<Self>, ctx: &Context, screen: ScreenSender) {
        ctx.spawn(async move {
            loop {
                self.trust.wanted().await;
                let this = self.clone();
                screen.run_dialogs(|screen| this.ask_about_news(screen)).await;
            }
        });
    }

    /// Says whether there was any.
    async fn ask_about_news(self: Arc<Self>, screen: Screen) -> bool {
        let held = self.trust.take_unasked();
        let any = !held.is_empty();
        if any && let Err(error) = self.ask(&screen, held, Opener::Files).await {
            screen.tell(Tone::Error, format!("{error:#}"));
        }
        any
    }

    async fn review(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let held = self.trust.held();
        let folder = screen.agent().session_folder().to_owned();
        if !held.is_empty() {
            return self.ask(&screen, held, Opener::User).await;
        }
        let trusted = self.trust.trusted(&folder);
        if trusted.is_empty() {
            screen.tell(Tone::Info, "Nothing in this folder waits for your trust.");
            return Ok(());
        }
        let items =
            [Item::new(false, "Keep it so"), Item::new(true, "Ask again at the next start")];
        let picker = Picker::new(&format!("You trust this folder's {}", trusted.join(", ")), items);
        if screen.ask(picker).await.is_some_and(|picked| picked.value) {
            task::spawn_blocking(move || self.trust.forget(&folder)).await??;
            screen.tell(Tone::Info, "What is loaded stays until dsh exits.");
        }
        Ok(())
    }

    async fn ask(
        &self,
        screen: &Screen,
        held: Vec<Arc<Held>>,
        mut opener: Opener,
    ) -> anyhow::Result<()> {
        let answer = loop {
            let picked = match std::mem::replace(&mut opener, Opener::User) {
                Opener::User => screen.ask(self.picker(&held)).await,
                Opener::Files => screen.ask_unprompted(self.picker(&held)).await,
            };
            match picked.map(|picked| picked.value) {
                Some(TrustChoice::Answer(answer)) => break Some(answer),
                Some(TrustChoice::Read) => {
                    let held = held.clone();
                    screen
                        .page(self.ui.keymap().names(), "Untrusted files", move |it| {
                            contents(&held, it)
                        })
                        .await?;
                }
                None => break None,
            }
        };
        tell(screen, &held, answer);
        let Some(answer) = answer else { return Ok(()) };
        let (trust, agent) = (self.trust.clone(), screen.agent());
        let applying = task::spawn(async move {
            let saved = task::spawn_blocking(move || trust.answer(&held, answer)).await?;
            agent.ctx().parallel(TrustChanged).await.and(saved)
        });
        screen.run_to_completion("Loading", applying).await?
    }

    fn picker(&self, held: &[Arc<Held>]) -> Picker<TrustChoice> {
        let items = [
            Item::new(TrustChoice::Answer(TrustAnswer::Trust), "Trust")
                .detail("until these files change"),
            Item::new(TrustChoice::Answer(TrustAnswer::TrustWithEdits), "Trust, with edits")
                .detail("anyone's, the model's too, until dsh exits"),
            Item::new(TrustChoice::Read, "Read the files"),
            Item::new(TrustChoice::Answer(TrustAnswer::Refuse), "Do not trust")
                .detail("and stop asking"),
        ];
        let folder = held.first().map(|it| self.launch.abbreviate(&it.claim.folder));
        let held = held.to_vec();
        let bytes: usize =
            held.iter().flat_map(|it| it.claim.files.values()).map(String::len).sum();
        let picker = Picker::new("Trust these files?", items).note(&folder.unwrap_or_default());
        picker.closing("not now").intro(move |canvas| {
            let why = "They can run code as you, change the sandbox, and send your work elsewhere.";
            let why = canvas.readable().paragraph(Line::default(), "muted", why);
            let effects = held.iter().flat_map(|it| effects(it, canvas)).collect();
            let files = if bytes <= MOST_INLINE_BYTES {
                contents(&held, canvas)
            } else {
                names(&held, canvas)
            };
            [why, effects, files].concat()
        })
    }
}

fn tell(screen: &Screen, held: &[Arc<Held>], answer: Option<TrustAnswer>) {
    let names = Vec::from_iter(held.iter().map(|it| it.claim.name)).join(", ");
    let (tone, outcome) = match answer {
        None | Some(TrustAnswer::Refuse) => (Tone::Warning, "Held back until you /trust them"),
        Some(TrustAnswer::Trust | TrustAnswer::TrustWithEdits) => (Tone::Info, "Trusted"),
    };
    screen.tell(tone, format!("{outcome}: this folder's {names}."));
}

fn effects(held: &Held, canvas: &Canvas) -> Lines {
    let bullet = || canvas.styled("accent", format!("{} ", canvas.theme.glyphs.separator));
    let effect = |text: &String| canvas.paragraph(bullet(), "ui.item", &one_line(&visible(text)));
    held.claim.effects.iter().flat_map(effect).collect()
}

fn names(held: &[Arc<Held>], canvas: &Canvas) -> Lines {
    files(held, canvas).into_iter().map(|(heading, _)| heading).collect()
}

fn contents(held: &[Arc<Held>], canvas: &Canvas) -> Lines {
    let inner = canvas.narrowed(2);
    let show = |(heading, body)| [vec![heading], indent(body_rows(&body, &inner), 2)].concat();
    files(held, canvas).into_iter().flat_map(show).collect()
}

/// Each file with a heading, those that changed first.
fn files(held: &[Arc<Held>], canvas: &Canvas) -> Vec<(Line<'static>, Body)> {
    let mut files = Vec::new();
    for Held { claim, changed, .. } in held.iter().map(Arc::as_ref) {
        for (path, text) in &claim.files {
            let path = claim.shorten(path);
            let mark = if text.is_empty() {
                "  empty or removed"
            } else if changed.iter().flatten().any(|it| it == path) {
                "  changed"
            } else {
                ""
            };
            let name = canvas.styled("ui.title", one_line(&visible(&path.to_string_lossy())));
            let language = path.extension().unwrap_or_default().to_string_lossy().into_owned();
            let heading = canvas.clip(concat([name, canvas.styled("warning", mark)]));
            files.push((mark.is_empty(), heading, Body::Code { language, text: text.clone() }));
        }
    }
    files.sort_by_key(|(is_unchanged, ..)| *is_unchanged);
    files.into_iter().map(|(_, heading, body)| (heading, body)).collect()
}
