//! The dialogs that set up a race.

use std::fmt;
use std::sync::Arc;

use super::super::points::{Kind, Point};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Field, Form, Item, Picker};
use crate::core::llm::{DefaultModel, Llm};
use crate::log::ModelChoice;
use crate::seams::presets::Presets;
use crate::support::text::one_line;

const MOST_WAYS: usize = 6;

#[derive(Clone)]
pub struct Way {
    pub model: ModelChoice,
    pub mode: String,
    /// Without one it goes on with the turn that was cut short.
    pub prompt: Option<String>,
    /// The prompt is not the one that the race began with.
    reworded: bool,
}

impl fmt::Display for Way {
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
enum Part {
    Model,
    Mode,
    Prompt,
}

const PARTS: [(Part, &str); 3] =
    [(Part::Model, "model"), (Part::Mode, "mode"), (Part::Prompt, "prompt")];

enum Step {
    Start,
    Add(Part),
    Change(usize),
}

impl Chooser {
    /// The first way starts as the session is now, and each new one as a copy of the first.
    pub async fn ask(&self, screen: &Screen, point: &Point) -> Option<Vec<Way>> {
        let agent = screen.agent();
        let mut prompt = point.prompt.clone();
        if prompt.is_none() && point.kind == Kind::Now {
            prompt = Some(ask_prompt(screen, "").await?);
        }
        let mode = self.presets.chosen(&agent)?.id.clone();
        let mut ways =
            vec![Way { model: self.default.choice_of(&agent), mode, prompt, reworded: false }];
        let mut trouble = String::new();
        loop {
            let picker = overview(&ways, point, std::mem::take(&mut trouble));
            let (index, part) = match screen.ask(picker).await?.value {
                Step::Start => return Some(ways),
                Step::Add(part) => (ways.len(), part),
                Step::Change(index) => match ask_part(screen, index, ways.len()).await {
                    Some(Some(part)) => (index, part),
                    answer => {
                        ways.drain(index..index + usize::from(answer.is_some()));
                        continue;
                    }
                },
            };
            match self.vary(screen, ways.get(index).unwrap_or(&ways[0]).clone(), part).await {
                Some(Ok(way)) if index < ways.len() => ways[index] = way,
                Some(Ok(way)) => ways.push(way),
                Some(Err(error)) => trouble = format!("{error:#}"),
                None => {}
            }
        }
    }

    async fn vary(&self, screen: &Screen, way: Way, part: Part) -> Option<anyhow::Result<Way>> {
        Some(match part {
            Part::Model => {
                let models = screen.wait("Listing the models", self.models(screen)).await?;
                let name = screen.ask(models).await?.value;
                let checking = async {
                    let model = self.default.named(&name, &way.model)?;
                    self.llm.adapter(screen.ctx(), &model.provider)?.check_credentials().await?;
                    Ok(Way { model, ..way })
                };
                screen.wait("Checking the model", checking).await?
            }
            Part::Mode => {
                let presets = self.presets.list();
                let items = presets
                    .iter()
                    .map(|it| Item::new(it.id.clone(), &it.name).detail(&it.description));
                Ok(Way { mode: screen.ask(Picker::new("Mode", items)).await?.value, ..way })
            }
            Part::Prompt => {
                let prompt = ask_prompt(screen, way.prompt.as_deref().unwrap_or_default()).await?;
                Ok(Way { prompt: Some(prompt), reworded: true, ..way })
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

fn overview(ways: &[Way], point: &Point, trouble: String) -> Picker<Step> {
    let start = Item::new(Step::Start, "Start").detail("each way runs in a worktree of its own");
    let add = PARTS.map(|(part, name)| Item::new(Step::Add(part), &format!("Add another {name}")));
    let listed = ways.iter().enumerate().map(|(index, way)| {
        Item::new(Step::Change(index), &format!("Way {}", index + 1)).detail(&way.to_string())
    });
    let items = ((ways.len() > 1).then_some(start).into_iter())
        .chain(add.into_iter().filter(|_| ways.len() < MOST_WAYS))
        .chain(listed);
    let prompt = ways[0].prompt.as_deref().unwrap_or("The turn goes on from there.");
    let prompt = one_line(&prompt[..prompt.floor_char_boundary(500)]);
    let intro = move |canvas: &Canvas| {
        let mut rows = vec![canvas.clip(canvas.styled("muted", &prompt))];
        rows.extend(canvas.paragraph("".into(), "error", &trouble));
        rows
    };
    Picker::new(&format!("Race from {}", point.place()), items).intro(intro).closing("cancel")
}

/// `Some(None)` removes the way.
async fn ask_part(screen: &Screen, index: usize, ways: usize) -> Option<Option<Part>> {
    let parts = PARTS.map(|(part, name)| Item::new(Some(part), &format!("Change its {name}")));
    let items = parts.into_iter().chain((ways > 1).then(|| Item::new(None, "Remove it")));
    Some(screen.ask(Picker::new(&format!("Way {}", index + 1), items)).await?.value)
}

async fn ask_prompt(screen: &Screen, start: &str) -> Option<String> {
    let field = Field::new("", start).placeholder("what to do");
    let [prompt] = screen.ask(Form::new("Prompt", [field])).await?;
    Some(prompt).filter(|prompt| !prompt.is_empty())
}
