//! Finishes a turn on another model when its own is overloaded.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::core::agent::{ChooseModel, Recovery, RequestFailed, Step};
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::{Context, Live, Next, Plugin};
use crate::log::{Failure, FailureCode, ModelChoice, Record, StepId};
use crate::seams::launch::Notices;

/// A server that asks for a longer wait is not waited for.
const PATIENCE_MS: u64 = 10_000;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// PROVIDER/MODEL for the rest of a turn whose own model is overloaded.
    model: Option<String>,
    /// How many times the overloaded one is tried again first.
    retries: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { model: None, retries: 1 }
    }
}

#[derive(Serialize, Deserialize)]
struct FellBack {
    #[serde(flatten)]
    at: StepId,
    to: ModelChoice,
    failure: Failure,
}

impl Record for FellBack {
    const TYPE: &str = "llm/fallback";
}

pub struct Fallback {
    llm: Arc<Llm>,
    models: Arc<dyn DefaultModel>,
    notices: Arc<Notices>,
    config: Live<Config>,
}

impl Plugin for Fallback {
    const NAME: &str = "llm-fallback";
    const ABOUT: &str = "Finishes a turn on another model when its own is overloaded";
    type Inject = (Arc<Llm>, Arc<dyn DefaultModel>, Arc<Notices>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (llm, models, notices) = services;
        let this = Arc::new(Self { llm, models, notices, config: ctx.live(config) });
        ctx.intercept(this, Self::recover);
        ctx.intercept((), |(), event: ChooseModel, next: Next<ChooseModel>| async move {
            let fallback = in_force(&event.step);
            let usual = next.run(event).await;
            fallback.unwrap_or(usual)
        });
        Ok(())
    }
}

fn in_force(step: &Step) -> Option<ModelChoice> {
    let latest = step.agent.session().latest::<FellBack>()?;
    (latest.at.turn == step.at.turn).then_some(latest.to)
}

impl Fallback {
    async fn recover(self: Arc<Self>, event: RequestFailed, next: Next<RequestFailed>) -> Recovery {
        let Some(typed) = self.config.get().model.clone().filter(|_| self.is_due(&event)) else {
            return next.run(event).await;
        };
        let RequestFailed { step, provider, failure, .. } = &event;
        let own = self.models.choice_of(&step.agent);
        match self.usable(step, &typed, &own).await {
            Ok(to) if (&to.provider, &to.model) != (&own.provider, &own.model) => {
                self.notices.post(format!(
                    "{provider} is overloaded ({}), so turn {} goes on with {}/{}",
                    failure.code, step.at.turn, to.provider, to.model
                ));
                let failure = failure.clone();
                step.agent.session().append(&FellBack { at: step.at, to, failure });
                return Recovery::Retry;
            }
            Ok(_) => {}
            Err(error) => self.notices.post(format!("`llm-fallback.model` is of no use: {error}")),
        }
        next.run(event).await
    }

    fn is_due(&self, RequestFailed { step, provider, failure, attempts }: &RequestFailed) -> bool {
        use FailureCode::{RateLimit, Server, Timeout};
        let route = self.llm.adapter(step.agent.ctx(), provider);
        let allowed = route.map_or(0, |route| route.retry_policy().most_retries(&failure.code));
        let waited_enough = *attempts > self.config.get().retries.min(allowed)
            || failure.provider_retry_after_ms > Some(PATIENCE_MS);
        matches!(failure.code, RateLimit | Server | Timeout)
            && waited_enough
            && in_force(step).is_none()
    }

    async fn usable(
        &self,
        step: &Step,
        typed: &str,
        own: &ModelChoice,
    ) -> anyhow::Result<ModelChoice> {
        let choice = self.models.named(typed, own)?;
        let route = self.llm.adapter(step.agent.ctx(), &choice.provider)?;
        route.resolve(&choice)?;
        route.check_credentials().await?;
        Ok(choice)
    }
}
