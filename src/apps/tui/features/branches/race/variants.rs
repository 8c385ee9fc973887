//! The dialogs that set up a race.

use std::fmt;
use std::sync::Arc;

use super::super::points::{Point, PointKind};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::llm::{DefaultModel, Llm};
use crate::log::ModelChoice;
use crate::seams::presets::Presets;
use crate::support::text::one_line;

const MOST_VARIANTS: usize = 6;

#[derive(Clone)]
pub struct RaceVariant {
    pub model: ModelChoice,
    pub mode: String,
    /// Without one it goes on with the turn that was cut short.
    pub prompt: Option<String>,
    /// The prompt is not the one that the race began with.
    reworded: bool,
}

impl fmt::Display for RaceVariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.model.model, self.mode)?;
        let prompt = self.prompt.as_ref().filter(|_| self.reworded);
        prompt.map_or(Ok(()), |prompt| write!(f, ", \"{prompt:.80}\""))
    }
}

#[derive(Clone)]
pub struct Chooser {
    pub llm: Arc<Llm>,
    pub default: Arc<dyn DefaultModel>,
    pub presets: Arc<dyn Presets>,
}

#[derive(Clone, Copy)]
enum VariantSetting {
    Model,
    Mode,
    Prompt,
}

const PARTS: [(VariantSetting, &str); 3] = [
    (VariantSetting::Model, "model"),
    (VariantSetting::Mode, "mode"),
    (VariantSetting::Prompt, "prompt"),
];

enum SetupAction {
    Start,
    Add(VariantSetting),
    Change(usize),
}

impl Chooser {
    /// The first way starts as the session is now, and each new one as a copy of the first.
    pub async fn ask(&self, screen: &Screen, point: &Point) -> Option<Vec<RaceVariant>> {
        let agent = screen.agent();
        let mut prompt = point.prompt.clone();
        if prompt.is_none() && point.kind == PointKind::Now {
            prompt = Some(ask_prompt(screen, "").await?);
        }
        let mode = self.presets.chosen(&agent)?.id.clone();
        let mut variants = vec![RaceVariant {
            model: self.default.choice_of(&agent),
            mode,
            prompt,
            reworded: false,
        }];
        let mut trouble = String::new();
        loop {
            let picker = overview(&variants, point, std::mem::take(&mut trouble));
            let (index, part) = match screen.ask(picker).await?.value {
                SetupAction::Start => return Some(variants),
                SetupAction::Add(part) => (variants.len(), part),
                SetupAction::Change(index) => match ask_part(screen, index, variants.len()).await {
                    Some(Some(part)) => (index, part),
                    answer => {
                        variants.drain(index..index + usize::from(answer.is_some()));
                        continue;
                    }
                },
            };
            match self.vary(screen, variants.get(index).unwrap_or(&variants[0]).clone(), part).await
            {
                Some(Ok(variant)) if index < variants.len() => variants[index] = variant,
                Some(Ok(variant)) => variants.push(variant),
                Some(Err(error)) => trouble = format!("{error:#}"),
                None => {}
            }
        }
    }

    async fn vary(
        &self,
        screen: &Screen,
        variant: RaceVariant,
        part: VariantSetting,
    ) -> Option<anyhow::Result<RaceVariant>> {
        Some(match part {
            VariantSetting::Model => {
                let models = screen.wait("Listing the models", self.models(screen)).await?;
                let name = screen.ask(models).await?.value;
                let checking = async {
                    let model = self.default.named(&name, &variant.model)?;
                    self.llm.adapter(screen.ctx(), &model.provider)?.check_credentials().await?;
                    Ok(RaceVariant { model, ..variant })
                };
                screen.wait("Checking the model", checking).await?
            }
            VariantSetting::Mode => {
                let presets = self.presets.list();
                let items = presets
                    .iter()
                    .map(|it| Item::new(it.id.clone(), &it.name).detail(&it.description));
                Ok(RaceVariant {
                    mode: screen.ask(Picker::new("Mode", items)).await?.value,
                    ..variant
                })
            }
            VariantSetting::Prompt => {
                let prompt =
                    ask_prompt(screen, variant.prompt.as_deref().unwrap_or_default()).await?;
                Ok(RaceVariant { prompt: Some(prompt), reworded: true, ..variant })
            }
        })
    }

    async fn models(&self, screen: &Screen) -> Picker<String> {
        let item = |name: &str| Item::new(name.to_owned(), name);
        let adapters = self.llm.ready(screen.ctx()).await;
        let names = adapters.iter().flat_map(|(provider, adapter)| {
            adapter.models().into_iter().map(move |model| format!("{provider}/{}", model.id))
        });
        Picker::new("Model", names.map(|name| item(&name)))
            .or_typed(move |typed| item(typed).aside("as typed"))
    }
}

fn overview(variants: &[RaceVariant], point: &Point, trouble: String) -> Picker<SetupAction> {
    let start =
        Item::new(SetupAction::Start, "Start").detail("each way runs in a worktree of its own");
    let add =
        PARTS.map(|(part, name)| Item::new(SetupAction::Add(part), &format!("Add another {name}")));
    let listed = variants.iter().enumerate().map(|(index, variant)| {
        Item::new(SetupAction::Change(index), &format!("Way {}", index + 1))
            .detail(&variant.to_string())
    });
    let items = ((variants.len() > 1).then_some(start).into_iter())
        .chain(add.into_iter().filter(|_| variants.len() < MOST_VARIANTS))
        .chain(listed);
    let prompt = variants[0].prompt.as_deref().unwrap_or("The turn goes on from there.");
    let prompt = one_line(&prompt[..prompt.floor_char_boundary(500)]);
    let intro = move |canvas: &Canvas| {
        let mut rows = vec![canvas.clip(canvas.styled("muted", &prompt))];
        rows.extend(canvas.paragraph("".into(), "error", &trouble));
        rows
    };
    Picker::new(&format!("Race from {}", point.place()), items).intro(intro).closing("cancel")
}

/// `Some(None)` removes the way.
async fn ask_part(
    screen: &Screen,
    index: usize,
    variants: usize,
) -> Option<Option<VariantSetting>> {
    let parts = PARTS.map(|(part, name)| Item::new(Some(part), &format!("Change its {name}")));
    let items = parts.into_iter().chain((variants > 1).then(|| Item::new(None, "Remove it")));
    Some(screen.ask(Picker::new(&format!("Way {}", index + 1), items)).await?.value)
}

async fn ask_prompt(screen: &Screen, start: &str) -> Option<String> {
    let field = Field::new("", start).placeholder("what to do");
    let [prompt] = screen.ask(FormDialog::new("Prompt", [field])).await?;
    Some(prompt).filter(|prompt| !prompt.is_empty())
}
