//! The model and effort selectors, and what the status line says of the model and its context.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use ratatui::text::Line;

use super::default_model::{AwaitedModel, Chosen, adopt};
use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::widgets::canvas::{Canvas, quantity};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::llm::{DefaultModel, Llm, Route};
use crate::kernel::{Context, Derived, NoConfig, Plugin, Service};
use crate::log::{Effort, Failure, History, ModelChoice, RequestContext, Seq, WindowSource};
use crate::support::text::one_line;

/// From this share of the window on, the figure is a warning.
const NEARLY_FULL: u64 = 80;

/// The model, and the place of the newest `request/context`.
type WindowKey = (ModelChoice, Option<Seq>);

pub struct Models {
    ctx: Context,
    ui: Arc<Ui>,
    llm: Arc<Llm>,
    default: Arc<dyn DefaultModel>,
    /// The status line asks for it in every frame.
    shown: Derived<ModelChoice, Option<Arc<Route>>>,
    window: Derived<WindowKey, Option<(u64, WindowSource)>>,
}

enum Pick {
    Listed {
        provider: String,
        model: String,
    },
    /// `PROVIDER/MODEL`, or a bare id.
    Typed(String),
    AddProvider,
}

impl Plugin for Models {
    const NAME: &str = "tui-models";
    const ABOUT: &str = "Switches the model and its effort";
    const PROVIDES: &[&str] = &[AwaitedModel::NAME];
    type Inject = (Arc<Ui>, Arc<Llm>, Arc<dyn DefaultModel>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, llm, default): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        AwaitedModel::provide(ctx)?;
        let this = Arc::new(Self {
            ctx: ctx.clone(),
            ui: ui.clone(),
            llm,
            default,
            shown: Derived::default(),
            window: Derived::default(),
        });
        ui.add(
            ctx,
            [
                Command::flow("choose.model", "Choose the model", this.clone(), Self::select)
                    .keys(&["f4", "ctrl+x o"])
                    .slash("model", "[provider/id]"),
                Command::flow(
                    "choose.effort",
                    "Choose how hard the model thinks",
                    this.clone(),
                    Self::select_effort,
                )
                .slash("effort", "[level]"),
            ],
        )?;
        let named = this.clone();
        ui.show(ctx, "model", WidgetSlot::StatusLeft(30), move |state, canvas| {
            Some(named.name(state, canvas))
        })?;
        ui.show(ctx, "context", WidgetSlot::StatusRight(20), move |state, canvas| {
            this.fill(state, canvas)
        })
    }
}

impl Models {
    fn route(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        self.llm.adapter(&self.ctx, &choice.provider)?.resolve(choice)
    }

    fn shown(&self, choice: ModelChoice) -> Option<Arc<Route>> {
        self.shown.get(&self.ctx, choice, |choice| self.route(choice).ok().map(Arc::new))
    }

    fn name(&self, state: &State, canvas: &Canvas) -> Line<'static> {
        let choice = self.default.choice_of(&state.agent);
        let effort = self.shown(choice.clone()).and_then(|route| route.config.reasoning_effort);
        let effort = effort.map(|effort| format!(" {effort}")).unwrap_or_default();
        concat([
            canvas.styled("ui.status", one_line(&choice.model)),
            canvas.styled("muted", effort),
        ])
    }

    fn fill(&self, state: &State, canvas: &Canvas) -> Option<Line<'static>> {
        let (window, source) = self.window(state)?;
        let usage = state.transcript.usage().unwrap_or_default();
        let percent = usage.context_tokens().saturating_mul(100).div_ceil(window.max(1));
        let about = if usage.estimated { "~" } else { "" };
        let scope = if percent >= NEARLY_FULL { "warning" } else { "muted" };
        Some(canvas.styled(scope, format!("{about}{percent}% ctx{}", source.mark())))
    }

    /// A request may have found out more than the settings say, by asking the server or by its refusal.
    fn window(&self, state: &State) -> Option<(u64, WindowSource)> {
        let session = state.agent.session();
        let logged_at = session.history(History::latest_seq::<RequestContext>);
        let key = (self.default.choice_of(&state.agent), logged_at);
        self.window.get(&self.ctx, key, |(choice, _)| {
            let adapter = self.llm.adapter(&self.ctx, &choice.provider).ok()?;
            let own = adapter.resolve(choice).ok()?.context_window;
            let logged = session.latest::<RequestContext>().filter(|logged| {
                logged.provider == choice.provider
                    && logged.model == choice.model
                    && logged.window_source != WindowSource::Guessed
                    && logged.context_window < own
            });
            Some(match logged {
                Some(logged) => (logged.context_window, logged.window_source),
                None => (own, adapter.window_source(&choice.model)),
            })
        })
    }

    async fn select(self: Arc<Self>, screen: Screen, typed: String) -> anyhow::Result<()> {
        let current = self.default.choice_of(&screen.agent());
        let asks = typed.is_empty();
        let pick = if asks {
            screen.ask(self.picker(&current).await).await.map(|picked| picked.value)
        } else {
            Some(Pick::Typed(typed))
        };
        let (mut choice, chosen) = match pick {
            Some(Pick::Listed { provider, model }) => {
                // The list also has the session's own model, which may have been typed.
                let exists = self.llm.lists(&self.ctx, &provider, &model);
                let chosen = if exists { Chosen::Picked } else { Chosen::Typed };
                (self.default.picked(&provider, &model, &current), chosen)
            }
            Some(Pick::Typed(name)) => (self.default.named(&name, &current)?, Chosen::Typed),
            Some(Pick::AddProvider) => return self.add_provider(&screen).await,
            None => return Ok(()),
        };
        if asks && self.efforts(&choice).len() > 1 {
            let Some(effort) = self.ask_effort(&screen, &choice).await else { return Ok(()) };
            choice.reasoning_effort = Some(effort);
        }
        self.switch(&screen, choice, chosen).await
    }

    async fn picker(&self, current: &ModelChoice) -> Picker<Pick> {
        let item = |provider: &str, model: &str| {
            let pick = Pick::Listed { provider: provider.to_owned(), model: model.to_owned() };
            Item::new(pick, &format!("{provider}/{model}"))
                .current(current.provider == provider && current.model == model)
        };
        let mut adapters = self.llm.ready(&self.ctx).await;
        let own = self.llm.adapter(&self.ctx, &current.provider);
        adapters.extend(own.map(|route| (current.provider.clone(), route)));
        adapters.sort_by_cached_key(|provider, _| *provider != current.provider);
        let mut items = Vec::new();
        for (provider, adapter) in adapters {
            let models = adapter.models();
            if provider == current.provider && models.iter().all(|model| model.id != current.model)
            {
                items.push(item(&provider, &current.model));
            }
            items.extend(models.iter().map(|model| {
                let name = if model.name == model.id { "" } else { &model.name };
                let window = quantity(model.context_window) + model.window_source.mark();
                item(&provider, &model.id).detail(name).aside(&window)
            }));
        }
        items.push(Item::new(Pick::AddProvider, "Add a provider, or fetch its models"));
        Picker::new("Model", items)
            .note("also the default from now on")
            .or_typed(|typed| Item::new(Pick::Typed(typed.to_owned()), typed).aside("as typed"))
    }

    async fn add_provider(&self, screen: &Screen) -> anyhow::Result<()> {
        let keymap = self.ui.keymap();
        let found = keymap.all().iter().find(|bound| bound.command.id == "choose.provider");
        found.context("the row `tui-providers` is disabled")?.command.start(screen, "").await
    }

    async fn select_effort(self: Arc<Self>, screen: Screen, typed: String) -> anyhow::Result<()> {
        let choice = self.default.choice_of(&screen.agent());
        let effort = match typed.as_str() {
            "" => {
                let advice = "if it can, give it `reasoningEfforts` or `compat.thinkingFormat` in the settings";
                ensure!(
                    !self.efforts(&choice).is_empty(),
                    "{} does not think; {advice}",
                    choice.model
                );
                self.ask_effort(&screen, &choice).await
            }
            typed => Some(typed.parse()?),
        };
        match effort {
            Some(_) => {
                let choice = ModelChoice { reasoning_effort: effort, ..choice };
                self.switch(&screen, choice, Chosen::EffortOnly).await
            }
            None => Ok(()),
        }
    }

    fn efforts(&self, choice: &ModelChoice) -> Vec<Effort> {
        let adapter = self.llm.adapter(&self.ctx, &choice.provider);
        adapter.map(|adapter| adapter.efforts(&choice.model)).unwrap_or_default()
    }

    async fn ask_effort(&self, screen: &Screen, choice: &ModelChoice) -> Option<Effort> {
        let current = self.route(choice).ok()?.config.reasoning_effort;
        let item = |effort: Effort| {
            Item::new(effort, &effort.to_string()).current(current == Some(effort))
        };
        let picker = Picker::new("Effort", self.efforts(choice).into_iter().map(item));
        Some(screen.ask(picker.note(&choice.model)).await?.value)
    }

    async fn switch(
        &self,
        screen: &Screen,
        choice: ModelChoice,
        chosen: Chosen,
    ) -> anyhow::Result<()> {
        self.route(&choice)?;
        self.llm.adapter(&self.ctx, &choice.provider)?.check_credentials().await?;
        adopt(screen, choice, chosen, Vec::new()).await
    }
}
