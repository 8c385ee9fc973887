//! The model of a session that has chosen none, and the flags that choose another.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{Agent, Created, Prepare};
use crate::core::llm::{Adapter, DefaultModel, Llm, ModelSelected, Purpose};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::{Effort, FailureCode, ModelChoice};
use crate::seams::launch::Notices;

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
    type Inject = (Arc<Llm>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (llm, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let chooser =
            Arc::new(Chooser { ctx: ctx.clone(), llm, notices, config: ctx.live(config) });
        ctx.on_parallel(chooser.clone(), Chooser::apply_options);
        ctx.on_parallel(chooser.clone(), |this: Arc<Chooser>, event: Arc<Prepare>| async move {
            this.rehome(&event.0.agent).await;
            Ok(())
        });
        ctx.provide::<dyn DefaultModel>(chooser)?;
        Ok(())
    }
}

struct Chooser {
    ctx: Context,
    llm: Arc<Llm>,
    notices: Arc<Notices>,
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
        let (provider, model) = self.locate(&self.ctx, typed.trim())?;
        Ok(self.without_unoffered_effort(ModelChoice { provider, model, ..*current }))
    }

    fn set_for(&self, purpose: Purpose) -> Option<ModelChoice> {
        let config = self.config.get();
        let (key, typed) = match purpose {
            Purpose::Subagent => ("subagent", &config.subagent),
            Purpose::Summary => ("summary", &config.summary),
            Purpose::Title => ("title", &config.title),
            Purpose::Question => return None,
        };
        let (provider, model) = (self.locate(&self.ctx, typed.as_ref()?.trim()))
            .inspect_err(|error| {
                self.notices.post(format!("`agent-default-model.{key}` is ignored: {error}"));
            })
            .ok()?;
        Some(ModelChoice { provider, model, reasoning_effort: None })
    }
}

impl Chooser {
    async fn apply_options(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let Created { agent, options } = &*created;
        if agent.parent().is_some() {
            return Ok(());
        }
        if options.model.is_none() {
            self.rehome(agent).await;
        }
        if options.model.is_none() && options.effort.is_none() {
            return Ok(());
        }
        let mut choice = self.choice_of(agent);
        if let Some(typed) = &options.model {
            choice = self.named(typed, &choice).context("--model")?;
        }
        choice.reasoning_effort = options.effort.or(choice.reasoning_effort);
        self.llm.adapter(agent.ctx(), &choice.provider)?.resolve(&choice)?;
        agent.session().append(&ModelSelected(choice));
        Ok(())
    }

    /// Moves a session whose provider was renamed or removed: to the route that now lists its
    /// model, or else to the default.
    async fn rehome(&self, agent: &Agent) {
        let (ctx, chosen) = (agent.ctx(), agent.session().latest());
        let Some(ModelSelected(old)) = chosen else { return };
        if self.llm.adapters.get(ctx, &old.provider).is_some() {
            return;
        }
        let standby = self.llm.adapter(ctx, &old.provider).ok();
        if let Some(route) = &standby
            && route.check_credentials().await.is_ok()
        {
            return;
        }
        let default = self.choice();
        let same_model = |provider: &String| {
            self.without_unoffered_effort(ModelChoice { provider: provider.clone(), ..old.clone() })
        };
        let new = match &self.listing(ctx, &old.model)[..] {
            several if default.model == old.model || several.contains(&default.provider) => {
                same_model(&default.provider)
            }
            [only] => same_model(only),
            // It may only be that this shell lacks the key, which the request will say.
            _ if standby.is_some() => return,
            _ => default,
        };
        if new.provider != old.provider && self.llm.adapter(ctx, &new.provider).is_ok() {
            self.notices.post(format!(
                "this session's provider `{}` is not in the settings, so it goes on with {}/{}",
                old.provider, new.provider, new.model
            ));
            agent.session().append(&ModelSelected(new));
        }
    }

    /// The providers that list a model.
    fn listing(&self, ctx: &Context, id: &str) -> Vec<String> {
        let routes = self.llm.adapters.all(ctx).into_iter();
        let listing = routes.filter(|(_, route)| route.models().iter().any(|model| model.id == id));
        listing.map(|(provider, _)| provider).collect()
    }

    /// The provider and the model that `PROVIDER/MODEL` or a bare id stands for.
    fn locate(&self, ctx: &Context, typed: &str) -> anyhow::Result<(String, String)> {
        ensure!(!typed.is_empty(), "give PROVIDER/MODEL or a model's id");
        let routes = self.llm.adapters.all(ctx);
        let (head, rest) = typed.split_once('/').unwrap_or((typed, ""));
        if routes.contains_key(head) && !rest.is_empty() {
            return Ok((head.to_owned(), rest.to_owned()));
        }
        let listing = self.listing(ctx, typed);
        let default = self.choice().provider;
        let provider = match &listing[..] {
            [only] => only.clone(),
            // Only now, so that a route of the user's keeps an id such as `openai/gpt-oss-20b`.
            [] if !rest.is_empty() => {
                self.llm.adapter(ctx, head)?;
                return Ok((head.to_owned(), rest.to_owned()));
            }
            [] if routes.contains_key(head) || typed.contains('/') => {
                bail!("say {head}/MODEL; `dsh models {head}` lists them")
            }
            [] => default,
            _ if listing.contains(&default) => default,
            _ => {
                let alternatives: Vec<_> =
                    listing.iter().map(|it| format!("{it}/{typed}")).collect();
                bail!("several providers list `{typed}`; say {}", alternatives.join(" or "));
            }
        };
        self.llm.adapter(ctx, &provider)?;
        Ok((provider, typed.to_owned()))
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
