//! Offers to bring over the set-up of Claude Code and Codex: on the first run, and as `/import`.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::setup_import::{ImportItem, ItemStatus, Program, SetupImport};
use crate::core::trust::Trust;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::launch::Launch;
use crate::support::text::visible;
use crate::support::{file, task};

/// This file in the home says that the first run has looked, and has had its answer.
const LOOKED: &str = "import-offered";
const PROGRAMS: [Program; 2] = [Program::Claude, Program::Codex];
const SESSIONS: &str = "`dsh session import` brings this folder's sessions.";

pub struct ImportOffer {
    launch: Arc<Launch>,
}

impl Plugin for ImportOffer {
    const NAME: &str = "tui-import";
    const ABOUT: &str = "Offers to bring over the set-up of Claude Code and Codex";
    type Inject = (Arc<Ui>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, launch): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { launch });
        ctx.on_serial(this.clone(), Self::at_start);
        let about = "Bring over the servers, routes and allow rules of Claude Code and Codex";
        ui.add(
            ctx,
            [Command::flow("choose.import", about, this, Self::on_request).slash("import", "")],
        )
    }
}

impl ImportOffer {
    async fn at_start(self: Arc<Self>, started: Arc<UiStarted>) -> Option<()> {
        if let Err(error) = self.on_first_run(&started.screen).await {
            started.screen.tell(Tone::Error, format!("{error:#}"));
        }
        None
    }

    async fn on_first_run(&self, screen: &Screen) -> anyhow::Result<()> {
        let ctx = screen.ctx();
        let is_safe_mode = ctx.get::<Trust>().is_some_and(|trust| trust.is_closed());
        if is_safe_mode || !self.launch.flags.opening.asks_at_start() {
            return Ok(());
        }
        let launch = self.launch.clone();
        let mark = launch.home.join(LOOKED);
        let is_due = move || {
            let has_either = launch.claude_home().exists() || launch.codex_home().exists();
            has_either && !launch.home.join(LOOKED).exists()
        };
        if !task::spawn_blocking(is_due).await? {
            return Ok(());
        }
        let import = SetupImport::find(ctx, PROGRAMS.into()).await?;
        let has_news = import.count(ItemStatus::New) > 0;
        let answer = if has_news { screen.ask_unprompted(picker(&import)).await } else { None };
        // Another dsh may have made it meanwhile, and without it the offer is only made again.
        let _ = task::spawn_blocking(move || file::create_private(&mark)).await;
        if answer.is_some_and(|picked| picked.value) {
            save(screen, import).await?;
        } else if has_news {
            screen.tell(Tone::Info, format!("/import brings them later. {SESSIONS}"));
        }
        Ok(())
    }

    async fn on_request(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let import = SetupImport::find(screen.ctx(), PROGRAMS.into()).await?;
        if import.count(ItemStatus::New) == 0 {
            screen.tell(
                Tone::Info,
                format!("Claude Code and Codex have nothing new to bring. {SESSIONS}"),
            );
        } else if screen.ask(picker(&import)).await.is_some_and(|picked| picked.value) {
            save(&screen, import).await?;
        }
        Ok(())
    }
}

fn picker(import: &SetupImport) -> Picker<bool> {
    let mut items = import.items.clone();
    items.retain(|item| item.status != ItemStatus::HereAlready);
    items.sort_by_key(|item| item.status != ItemStatus::New);
    let choices = [
        Item::new(true, "Import").detail("into your settings; theirs are left as they are"),
        Item::new(false, "Not now"),
    ];
    Picker::new("Bring these over from Claude Code and Codex?", choices)
        .closing("not now")
        .intro(move |canvas| items.iter().flat_map(|item| rows(item, canvas)).collect())
}

fn rows(item: &ImportItem, canvas: &Canvas) -> Lines {
    let ImportItem { kind, name, detail, status, .. } = item;
    let (style, text) = match status {
        ItemStatus::LeftOut => ("muted", format!("{name} is left out: {detail}")),
        _ => ("ui.item", format!("{name}: {detail}")),
    };
    let lead: Line = canvas.styled("muted", format!("{kind:7}"));
    canvas.paragraph(lead, style, &visible(&text))
}

async fn save(screen: &Screen, mut import: SetupImport) -> anyhow::Result<()> {
    let saving = task::spawn(async move { (import.save().await, import.count(ItemStatus::Added)) });
    let (saved, added) = screen.run_to_completion("Saving", saving).await?;
    screen.tell(Tone::Info, format!("Added {added} to your settings. {SESSIONS}"));
    saved
}
