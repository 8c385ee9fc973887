//! The model of a session that has chosen none, and the flags that choose another.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::routes::catalog;
use super::session_route;
use crate::core::agent::{Agent, Created};
use crate::core::llm::{Adapter, DEEPSEEK, DefaultModel, Llm, ModelSelected, Purpose};
use crate::kernel::{Context, Derived, Live, Plugin, Service};
use crate::log::{Effort, Failure, FailureCode, ModelChoice};
use crate::support::spelling::closest;

/// The model that the base bundle gives.
const BUILT_IN_MODEL: &str = "deepseek-flash";

pub struct DefaultModelPlugin;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// The route: `deepseek-official`, or a name under `llm-pi-ai.providers`. Unset, the model's.
    provider: Option<String>,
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

impl Config {
    fn provider(&self) -> Option<&str> {
        self.provider.as_deref().map(str::trim).filter(|provider| !provider.is_empty())
    }
}

impl Plugin for DefaultModelPlugin {
    const NAME: &str = "agent-default-model";
    const ABOUT: &str = "The model that new sessions use";
    const PROVIDES: &[&str] = &[<dyn DefaultModel>::NAME];
    type Inject = Arc<Llm>;
    type Config = Config;

    async fn apply(ctx: &Context, llm: Arc<Llm>, config: Config) -> anyhow::Result<()> {
        let config = ctx.live(config);
        let chooser =
            Arc::new(Chooser { ctx: ctx.clone(), llm, config, located: Derived::default() });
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
    /// Where a default model with no provider leads. The status line asks in every frame.
    located: Derived<String, Option<(String, String)>>,
}

impl DefaultModel for Chooser {
    fn choice(&self) -> ModelChoice {
        let config = self.config.get();
        let typed = config.model.trim();
        let (provider, model) = match config.provider() {
            Some(provider) => (provider.to_owned(), typed.to_owned()),
            None => self.locate_default(typed).unwrap_or_else(|| (String::new(), typed.to_owned())),
        };
        let reasoning_effort = config.reasoning_effort;
        self.without_unoffered_effort(ModelChoice { provider, model, reasoning_effort })
    }

    fn named(&self, typed: &str, current: &ModelChoice) -> anyhow::Result<ModelChoice> {
        let (provider, model) = self.locate(typed.trim(), &[current, &self.choice()])?;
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
            Purpose::Question | Purpose::Search => return Ok(None),
        };
        let Some(typed) = typed.as_deref().map(str::trim).filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let (provider, model) = match (self.locate(typed, &[&self.choice()]), config.provider()) {
            (Ok(found), _) => found,
            (Err(_), Some(provider)) if self.may_serve_unlisted(provider, typed) => {
                (provider.to_owned(), typed.to_owned())
            }
            (Err(error), _) => bail!("`agent-default-model.{key}` names no model: {error}"),
        };
        Ok(Some(ModelChoice { provider, model, reasoning_effort: None }))
    }

    fn check_route(&self, agent: &Agent) -> Result<(), Failure> {
        session_route::check(&self.llm, self, agent)
    }

    fn agree_to_address(&self, agent: &Agent, provider: &str) {
        session_route::agree(&self.llm, agent, provider);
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
        if options.model.is_some() {
            self.agree_to_address(agent, &choice.provider);
        }
        agent.session().append(&ModelSelected(choice));
        Ok(())
    }

    /// A model that the settings give with no provider is DeepSeek's only if DeepSeek has it.
    fn locate_default(&self, typed: &str) -> Option<(String, String)> {
        if typed == BUILT_IN_MODEL {
            return Some((DEEPSEEK.to_owned(), typed.to_owned()));
        }
        self.located.get(&self.ctx, typed.to_owned(), |typed| {
            if self.llm.lists(&self.ctx, DEEPSEEK, typed) {
                return Some((DEEPSEEK.to_owned(), typed.clone()));
            }
            self.locate(typed, &[]).ok()
        })
    }

    /// Whether a bare id that no route lists can be taken for one of `provider`'s: it has no list to
    /// check against, or it is a local server, whose models come and go.
    fn may_serve_unlisted(&self, provider: &str, typed: &str) -> bool {
        let ctx = &self.ctx;
        let is_bare = !typed.contains('/') && self.llm.adapter(ctx, typed).is_err();
        let is_local = catalog::find(provider).is_some_and(|known| known.is_local());
        let has_no_list = self.llm.adapter(ctx, provider).is_ok_and(|it| it.models().is_empty());
        is_bare && (is_local || has_no_list) && self.llm.listing(ctx, typed).is_empty()
    }

    /// The provider and the model that `PROVIDER/MODEL` or a bare id stands for. A bare id is looked
    /// for first with the providers `in_use`, in order.
    fn locate(&self, typed: &str, in_use: &[&ModelChoice]) -> anyhow::Result<(String, String)> {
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
        if !rest.is_empty()
            && !self.is_listed_by_user(&listing, typed)
            && let Some(named) = self.usable(head)
        {
            // The catalogue has ids such as `openai/gpt-5` for hosts that resell them.
            ensure!(
                named.models().is_empty() || self.llm.lists(ctx, head, rest),
                "`{typed}` may be for `{head}`, which does not list `{rest}`; say {}/{typed}, or \
                add `{head}: {{}}` under `llm-pi-ai.providers` in the settings",
                listing.join(&format!("/{typed} or "))
            );
            return Ok((head.to_owned(), rest.to_owned()));
        }
        let current =
            in_use.iter().map(|choice| choice.provider.as_str()).find(|it| !it.is_empty());
        let current = current.unwrap_or("PROVIDER");
        let in_use = in_use.iter().copied().find(|choice| {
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

    fn is_listed_by_user(&self, providers: &[String], model: &str) -> bool {
        let mut routes = providers.iter().filter_map(|it| self.llm.adapters.get(&self.ctx, it));
        routes.any(|route| route.settings_list(model))
    }

    /// A provider's route, unless it is known to lack the key that it needs.
    fn usable(&self, provider: &str) -> Option<Arc<dyn Adapter>> {
        let route = self.llm.adapter(&self.ctx, provider).ok()?;
        // The built-in store of keys answers at once. One that does not is taken to have the key.
        let setup = route.setup().now_or_never();
        let lacks_key = setup.is_some_and(|setup| setup.key.needed && setup.key.source.is_none());
        (!lacks_key).then_some(route)
    }

    /// What a bare id may have meant, in a session with the provider `current`.
    fn advice(&self, typed: &str, current: &str) -> String {
        let mut routes = self.llm.adapters.all(&self.ctx);
        let own = self.llm.adapter(&self.ctx, current);
        routes.extend(own.map(|route| (current.to_owned(), route)));
        let models: Vec<_> = routes.values().flat_map(|route| route.models()).collect();
        let guess = closest(typed, models.iter().map(|model| model.id.as_str()));
        let guess = guess.map(|id| format!("did you mean `{id}`? Otherwise ")).unwrap_or_default();
        format!("{guess}name its provider too, as in {current}/{typed}")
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
