//! The dialogs that set up a race.

use std::sync::Arc;

use super::super::points::{Point, PointKind};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::llm::Llm;
use crate::seams::presets::Presets;
use crate::seams::race::{LEAST_VARIANTS, MOST_VARIANTS, Races, Variant};
use crate::support::text::one_line;

const MOST_PROMPT_BYTES: usize = 500;

#[derive(Clone)]
pub struct VariantDialogs {
    pub races: Arc<dyn Races>,
    pub llm: Arc<Llm>,
    pub presets: Arc<dyn Presets>,
}

#[derive(Clone, Copy)]
enum VariantSetting {
    Model,
    Mode,
    Prompt,
}

const SETTINGS: [(VariantSetting, &str); 3] = [
    (VariantSetting::Model, "model"),
    (VariantSetting::Mode, "mode"),
    (VariantSetting::Prompt, "prompt"),
];

enum SetupAction {
    Start,
    Add(VariantSetting),
    Edit(usize),
}

enum VariantEdit {
    Change(VariantSetting),
    Remove,
}

impl VariantDialogs {
    /// The first variant starts as the session is now, and each new one as a copy of the first.
    /// Returns `None` if the user cancels.
    pub async fn ask(
        &self,
        screen: &Screen,
        point: &Point,
    ) -> anyhow::Result<Option<Vec<Variant>>> {
        let mut prompt = point.prompt.clone();
        if prompt.is_none() && point.kind == PointKind::Now {
            let Some(typed) = ask_prompt(screen, "").await else { return Ok(None) };
            prompt = Some(typed);
        }
        let mut variants = vec![self.races.variant_like(&screen.agent(), prompt)?];
        let mut problem = String::new();
        loop {
            let Some(picked) = screen.ask(overview(&variants, point, problem)).await else {
                return Ok(None);
            };
            let outcome = match picked.value {
                SetupAction::Start => return Ok(Some(variants)),
                SetupAction::Add(setting) => self.add(screen, &mut variants, setting).await,
                SetupAction::Edit(index) => self.edit(screen, &mut variants, index).await,
            };
            problem = match outcome {
                Ok(()) => String::new(),
                Err(error) => format!("{error:#}"),
            };
        }
    }

    async fn add(
        &self,
        screen: &Screen,
        variants: &mut Vec<Variant>,
        setting: VariantSetting,
    ) -> anyhow::Result<()> {
        if let Some(added) = self.ask_setting(screen, variants[0].clone(), setting).await? {
            variants.push(added);
        }
        Ok(())
    }

    async fn edit(
        &self,
        screen: &Screen,
        variants: &mut Vec<Variant>,
        index: usize,
    ) -> anyhow::Result<()> {
        let mut items = Vec::new();
        for (setting, name) in SETTINGS {
            items.push(Item::new(VariantEdit::Change(setting), &format!("Change its {name}")));
        }
        if variants.len() > 1 {
            items.push(Item::new(VariantEdit::Remove, "Remove it"));
        }
        let picker = Picker::new(&format!("Way {}", index + 1), items);
        let Some(picked) = screen.ask(picker).await else { return Ok(()) };
        match picked.value {
            VariantEdit::Change(setting) => {
                let variant = variants[index].clone();
                if let Some(changed) = self.ask_setting(screen, variant, setting).await? {
                    variants[index] = changed;
                }
            }
            VariantEdit::Remove => {
                variants.remove(index);
            }
        }
        Ok(())
    }

    /// `variant` with a new value for one setting, or `None` if the user cancels.
    async fn ask_setting(
        &self,
        screen: &Screen,
        variant: Variant,
        setting: VariantSetting,
    ) -> anyhow::Result<Option<Variant>> {
        match setting {
            VariantSetting::Model => {
                let Some(name) = self.ask_model(screen).await else { return Ok(None) };
                let checking = self.races.with_model(variant, &name);
                screen.wait("Checking the model", checking).await.transpose()
            }
            VariantSetting::Mode => {
                let Some(mode) = self.ask_mode(screen).await else { return Ok(None) };
                Ok(Some(Variant { mode, ..variant }))
            }
            VariantSetting::Prompt => {
                let present = variant.prompt.as_deref().unwrap_or_default();
                let Some(prompt) = ask_prompt(screen, present).await else { return Ok(None) };
                Ok(Some(Variant { prompt: Some(prompt), is_reworded: true, ..variant }))
            }
        }
    }

    async fn ask_model(&self, screen: &Screen) -> Option<String> {
        let adapters = screen.wait("Listing the models", self.llm.ready(screen.ctx())).await?;
        let item = |name: &str| Item::new(name.to_owned(), name);
        let mut items = Vec::new();
        for (provider, adapter) in adapters {
            for model in adapter.models() {
                items.push(item(&format!("{provider}/{}", model.id)));
            }
        }
        let picker =
            Picker::new("Model", items).or_typed(move |typed| item(typed).aside("as typed"));
        Some(screen.ask(picker).await?.value)
    }

    async fn ask_mode(&self, screen: &Screen) -> Option<String> {
        let mut items = Vec::new();
        for preset in self.presets.list() {
            items.push(Item::new(preset.id.clone(), &preset.name).detail(&preset.description));
        }
        Some(screen.ask(Picker::new("Mode", items)).await?.value)
    }
}

/// Lists the variants so far. `problem` says why the last change was refused, if it was.
fn overview(variants: &[Variant], point: &Point, problem: String) -> Picker<SetupAction> {
    let mut items = Vec::new();
    if variants.len() >= LEAST_VARIANTS {
        let start = Item::new(SetupAction::Start, "Start");
        items.push(start.detail("each way runs in a worktree of its own"));
    }
    if variants.len() < MOST_VARIANTS {
        for (setting, name) in SETTINGS {
            items.push(Item::new(SetupAction::Add(setting), &format!("Add another {name}")));
        }
    }
    for (index, variant) in variants.iter().enumerate() {
        let item = Item::new(SetupAction::Edit(index), &format!("Way {}", index + 1));
        items.push(item.detail(&variant.to_string()));
    }
    let prompt = variants[0].prompt.as_deref().unwrap_or("The turn goes on from there.");
    let prompt = one_line(&prompt[..prompt.floor_char_boundary(MOST_PROMPT_BYTES)]);
    let intro = move |canvas: &Canvas| {
        let mut rows = vec![canvas.clip(canvas.styled("muted", &prompt))];
        rows.extend(canvas.paragraph("".into(), "error", &problem));
        rows
    };
    Picker::new(&format!("Race from {}", point.place()), items).intro(intro).closing("cancel")
}

/// An empty prompt counts as cancelling.
async fn ask_prompt(screen: &Screen, start: &str) -> Option<String> {
    let field = Field::new("", start).placeholder("what to do");
    let [prompt] = screen.ask(FormDialog::new("Prompt", [field])).await?;
    if prompt.is_empty() { None } else { Some(prompt) }
}
