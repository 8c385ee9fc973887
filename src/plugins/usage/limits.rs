//! `--max-cost` and `--max-steps`. They count every agent of this process, from its start.

use std::num::NonZeroU64;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{GuardStep, Step};
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::{Context, Live, Plugin};
use crate::log::{CallConfig, Failure, FailureCode};
use crate::seams::cost::{Billed, Dollars, Rate, Used};
use crate::seams::launch::Launch;
use crate::seams::run::LimitReached;
use crate::support::words::counted;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// No step begins once this many US dollars are spent. `--max-cost` wins.
    max_cost: Option<Rate>,
    /// No step begins after this many. `--max-steps` wins.
    max_steps: Option<NonZeroU64>,
}

pub struct RunLimits {
    llm: Arc<Llm>,
    models: Arc<dyn DefaultModel>,
    launch: Arc<Launch>,
    config: Live<Config>,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    usd: Dollars,
    steps: u64,
    /// A model with no price that did work beside the steps, such as a search or a summary.
    unpriced: Option<CallConfig>,
}

impl Plugin for RunLimits {
    const NAME: &str = "run-limits";
    const ABOUT: &str = "Stops a run at --max-cost or --max-steps";
    type Inject = (Arc<Llm>, Arc<dyn DefaultModel>, Arc<Launch>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (llm, models, launch) = services;
        let (config, spent) = (ctx.live(config), Mutex::default());
        let this = Arc::new(Self { llm, models, launch, config, spent });
        let counter = this.clone();
        // Estimated usage counts too: a server that reports none must not lift the limit.
        ctx.on(move |used: &Used| match used.cost(&counter.llm) {
            Some(usd) => counter.spend(usd),
            None if used.at.is_none() => counter.spent.lock().unpriced = Some(used.config.clone()),
            None => {}
        });
        let counter = this.clone();
        ctx.on(move |billed: &Billed| counter.spend(billed.usd));
        let checker = this.clone();
        ctx.on_bail(move |LimitReached(step): &LimitReached| {
            checker.check(step, &checker.spent.lock()).is_err().then_some(())
        });
        ctx.on_bail(move |GuardStep(step): &GuardStep| this.admit(step).err());
        Ok(())
    }
}

impl RunLimits {
    fn spend(&self, usd: Dollars) {
        let spent = &mut self.spent.lock().usd;
        *spent = *spent + usd;
    }

    fn admit(&self, step: &Step) -> Result<(), Failure> {
        let mut spent = self.spent.lock();
        self.check(step, &spent)?;
        spent.steps += 1;
        Ok(())
    }

    fn check(&self, step: &Step, spent: &Spent) -> Result<(), Failure> {
        let flags = &self.launch.flags;
        let config = self.config.get();
        let stop = |code: &str, why| Err(Failure::new(FailureCode::Other(code.to_owned()), why));
        let go_on = "`--continue` goes on from here";
        if let Some(most) = flags.max_steps.or(config.max_steps)
            && spent.steps >= most.get()
        {
            let steps = counted(spent.steps as usize, ["step", "steps"]);
            return stop("MAX_STEPS", format!("stopped at the limit of {steps}; {go_on}"));
        }
        if let Some(most) = flags.max_cost.or(config.max_cost.map(|it| Dollars(it.0))) {
            let choice = self.models.choice_of(&step.agent);
            let adapter = self.llm.adapter(step.agent.ctx(), &choice.provider)?;
            let unpriced = match adapter.price(&choice.model) {
                None => Some((&choice.provider, &choice.model)),
                Some(_) => spent.unpriced.as_ref().map(|it| (&it.provider, &it.model)),
            };
            if let Some((provider, model)) = unpriced {
                let why = format!(
                    "the limit of {most} cannot be kept, since {provider}/{model} has no price; \
                    give it a `cost` in settings.yaml"
                );
                return stop("MAX_COST", why);
            }
            if spent.usd >= most {
                let why = format!("stopped at {}, with a limit of {most}; {go_on}", spent.usd);
                return stop("MAX_COST", why);
            }
        }
        Ok(())
    }
}
