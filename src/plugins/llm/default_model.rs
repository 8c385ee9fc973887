//! The model of a session that has chosen none, and the flags that choose another.

use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::session_route;
use crate::core::agent::{Agent, Created};
use crate::core::llm::{Adapter, DefaultModel, Llm, ModelSelected, Purpose};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::{Effort, Failure, FailureCode, ModelChoice};
use crate::support::spelling::closest;

pub struct DefaultModelPlugin;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// The route: `deepseek-official`, or a name under `llm-pi-ai.providers`.
    provider: String,
    /// The model's id, as that route knows it.
    model: String,
    /// How hard the model thinks, if it offers this level.
    reasoning_effort: Option<Effort>,
    /// PROVIDER/MODEL for subagents. Unset, each has its parent's.
    subagent: Option<String>,
    /// PROVIDER/MODEL for the summaries that compaction writes. Unset, the session's.
    summary: Option<String>,
    /// PROVIDER/MODEL for the titles of sessions. Unset, the first prompt is the title.
    title: Option<String>,
}

impl Plugin for DefaultModelPlugin {
    const NAME: &str = "agent-default-model";
    const ABOUT: &str = "The model that new sessions use";
    const PROVIDES: &[&str] = &[<dyn DefaultModel>::NAME];
    type Inject = Arc<Llm>;
    type Config = Config;

    async fn apply(ctx: &Context, llm: Arc<Llm>, config: Config) -> anyhow::Result<()> {
        let config = ctx.live(config);
        let chooser = Arc::new(Chooser { ctx: ctx.clone(), llm, config });
        ctx.on_parallel(chooser.clone(), Chooser::apply_options);
        session_route::guard(ctx, chooser.clone());
        ctx.provide::<dyn DefaultModel>(chooser)?;
        Ok(())
    }
}

struct Chooser {
    ctx: Context,
    llm: Arc<Llm>,
    config: Live<Config>,
}

impl DefaultModel for Chooser {
    fn choice(&self) -> ModelChoice {
        let config = self.config.get();
        self.without_unoffered_effort(ModelChoice {
            provider: config.provider.trim().to_owned(),
            model: config.model.trim().to_owned(),
            reasoning_effort: config.reasoning_effort,
        })
    }

    fn named(&self, typed: &str, current: &ModelChoice) -> anyhow::Result<ModelChoice> {
        let (provider, model) = self.locate(typed.trim(), current)?;
        Ok(self.picked(&provider, &model, current))
    }

    fn picked(&self, provider: &str, model: &str, current: &ModelChoice) -> ModelChoice {
        self.without_unoffered_effort(ModelChoice {
            provider: provider.to_owned(),
            model: model.to_owned(),
            reasoning_effort: current.reasoning_effort,
        })
    }

    fn set_for(&self, purpose: Purpose) -> anyhow::Result<Option<ModelChoice>> {
        let config = self.config.get();
        let (key, typed) = match purpose {
            Purpose::Subagent => ("subagent", &config.subagent),
            Purpose::Summary => ("summary", &config.summary),
            Purpose::Title => ("title", &config.title),
            Purpose::Question => return Ok(None),
        };
        let Some(typed) = typed.as_deref().map(str::trim).filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let (provider, model) = (self.locate(typed, &self.choice()))
            .map_err(|error| anyhow!("`agent-default-model.{key}` names no model: {error}"))?;
        Ok(Some(ModelChoice { provider, model, reasoning_effort: None }))
    }

    fn check_route(&self, agent: &Agent) -> Result<(), Failure> {
        session_route::check(&self.llm, self, agent)
    }

    fn choice_of(&self, agent: &Agent) -> ModelChoice {
        if let Some(ModelSelected(choice)) = agent.session().latest() {
            return choice;
        }
        let default = self.choice();
        match agent.session().history(|history| session_route::left_behind(history, &default)) {
            Some(earlier) => self.without_unoffered_effort(earlier),
            None => default,
        }
    }
}

impl Chooser {
    async fn apply_options(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let Created { agent, options } = &*created;
        if agent.parent().is_some() {
            return Ok(());
        }
        if options.model.is_none() && options.effort.is_none() {
            return Ok(());
        }
        let mut choice = self.choice_of(agent);
        match &options.model {
            Some(typed) => choice = self.named(typed, &choice).context("--model")?,
            // An effort alone is no agreement to go elsewhere.
            None => self.check_route(agent)?,
        }
        choice.reasoning_effort = options.effort.or(choice.reasoning_effort);
        self.llm.adapter(agent.ctx(), &choice.provider)?.resolve(&choice)?;
        agent.session().append(&ModelSelected(choice));
        Ok(())
    }

    /// The provider and the model that `PROVIDER/MODEL` or a bare id stands for.
    fn locate(&self, typed: &str, current: &ModelChoice) -> anyhow::Result<(String, String)> {
        ensure!(!typed.is_empty(), "give PROVIDER/MODEL or a model's id");
        let ctx = &self.ctx;
        let (head, rest) = typed.split_once('/').unwrap_or((typed, ""));
        if !rest.is_empty() && self.llm.adapters.get(ctx, head).is_some() {
            return Ok((head.to_owned(), rest.to_owned()));
        }
        let listing = self.llm.listing(ctx, typed);
        // Only now, so that a route of the user's keeps an id such as `openai/gpt-oss-20b`.
        if !rest.is_empty() && listing.is_empty() {
            self.llm.adapter(ctx, head)?;
            return Ok((head.to_owned(), rest.to_owned()));
        }
        let default = self.choice();
        let in_use = [current, &default].into_iter().find(|choice| {
            let is_its_own =
                choice.model == typed && self.llm.adapter(ctx, &choice.provider).is_ok();
            is_its_own || self.llm.lists(ctx, &choice.provider, typed)
        });
        match (in_use, &listing[..]) {
            (Some(ModelChoice { provider, .. }), _) | (None, [provider]) => {
                Ok((provider.clone(), typed.to_owned()))
            }
            (None, []) if typed.contains('/') || self.llm.adapter(ctx, head).is_ok() => {
                bail!("say {head}/MODEL; `dsh models {head}` lists them")
            }
            (None, []) => bail!("no route in use lists `{typed}`; {}", self.advice(typed, current)),
            (None, several) => {
                let alternatives: Vec<_> =
                    several.iter().map(|provider| format!("{provider}/{typed}")).collect();
                bail!("several providers list `{typed}`; say {}", alternatives.join(" or "))
            }
        }
    }

    /// What a bare id may have meant.
    fn advice(&self, typed: &str, current: &ModelChoice) -> String {
        let mut routes = self.llm.adapters.all(&self.ctx);
        let own = self.llm.adapter(&self.ctx, &current.provider);
        routes.extend(own.map(|route| (current.provider.clone(), route)));
        let models: Vec<_> = routes.values().flat_map(|route| route.models()).collect();
        let guess = closest(typed, models.iter().map(|model| model.id.as_str()));
        let guess = guess.map(|id| format!("did you mean `{id}`? Otherwise ")).unwrap_or_default();
        format!("{guess}name its provider too, as in {}/{typed}", current.provider)
    }

    /// An effort that was chosen for one model must not break the next.
    fn without_unoffered_effort(&self, mut choice: ModelChoice) -> ModelChoice {
        let resolves = |adapter: Arc<dyn Adapter>| adapter.resolve(&choice);
        if choice.reasoning_effort.is_some()
            && let Err(failure) = self.llm.adapter(&self.ctx, &choice.provider).and_then(resolves)
            && failure.code == FailureCode::UnsupportedReasoningEffort
        {
            choice.reasoning_effort = None;
        }
        choice
    }
}
