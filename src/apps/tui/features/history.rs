//! Keeps prompts from one run to the next, and searches them.

use std::path::Path;
use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::{Closing, Submitted, UiStarted, Unsent};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::launch::{Launch, Notices};
use crate::support::{prompt_history, task};

#[derive(Clone)]
pub struct PromptHistory {
    file: Arc<Path>,
    notices: Arc<Notices>,
}

impl Plugin for PromptHistory {
    const NAME: &str = "tui-history";
    const ABOUT: &str = "Remembers and searches earlier prompts";
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, launch, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Self { file: launch.home.join(prompt_history::FILE).into(), notices };
        ctx.on_serial(this.clone(), Self::load);
        ctx.on_parallel(this.clone(), Self::save_draft);
        ctx.on_parallel(this.clone(), Self::save_unsent);
        ctx.on_serial(this, Self::store);
        let search = Command::flow("edit.history", "Search earlier prompts", (), search);
        ui.add(ctx, [search.keys(&["ctrl+r"]).slash("history", "")])
    }
}

impl PromptHistory {
    async fn load(self, started: Arc<UiStarted>) -> Option<()> {
        let entries = task::spawn_blocking(move || prompt_history::load(&self.file)).await.ok()?;
        started.screen.with(|state| state.draft.history.extend_older(entries));
        None
    }

    async fn save_draft(self, closing: Arc<Closing>) -> anyhow::Result<()> {
        let draft = closing.screen.lock().draft.editor.text();
        if !draft.trim().is_empty() {
            self.save(&closing.screen, draft).await?;
        }
        Ok(())
    }

    async fn save_unsent(self, unsent: Arc<Unsent>) -> anyhow::Result<()> {
        self.save(&unsent.screen, unsent.text.clone()).await?;
        let told = format!("Kept {} with your earlier prompts: press Up next time", unsent.name);
        unsent.screen.lock().tell(Tone::Info, told);
        Ok(())
    }

    async fn save(self, screen: &Screen, text: String) -> anyhow::Result<()> {
        let session = screen.agent().session().id().clone();
        let append = move || prompt_history::append(&self.file, &text, &session.0);
        Ok(task::spawn_blocking(append).await??)
    }

    async fn store(self, submitted: Arc<Submitted>) -> Option<()> {
        let session = submitted.screen.agent().session().id().clone();
        task::spawn_blocking(move || {
            if let Err(error) = prompt_history::append(&self.file, &submitted.text, &session.0) {
                self.notices
                    .post(format!("cannot save prompts in {}: {error}", self.file.display()));
            }
        });
        None
    }
}

async fn search((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let entries: Vec<_> = screen.lock().draft.history.entries().map(str::to_owned).collect();
    if entries.is_empty() {
        screen.with(|state| state.flash("No earlier prompts yet"));
        return Ok(());
    }
    let items = entries.iter().map(|text| Item::new(text.clone(), text));
    let picker = Picker::new("Earlier prompts", items).searchable().preview(|text, canvas| {
        let long = text.contains('\n') || text.len() > canvas.width;
        let start = &text[..text.floor_char_boundary(if long { 2000 } else { 0 })];
        canvas.paragraph(Line::default(), "muted", start)
    });
    if let Some(picked) = screen.ask(picker).await {
        screen.with(|state| state.draft.show(&picked.value));
    }
    Ok(())
}
