//! Decides when to compact: at the threshold, when a request is refused, and when asked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::config::{Budget, Config};
use super::open_work;
use super::overflow::{LEAST_OUTPUT, Refusal, fit_output};
use super::run::{CompactionJob, CompactionOutcome};
use super::summary::Summariser;
use crate::core::agent::{Agent, Created, PerAgent, Recovery, RequestFailed, Routed};
use crate::core::llm::{DefaultModel, Llm, Purpose, Route};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{CallConfig, Failure, FailureCode, History, ModelChoice, RequestContext, StepId};
use crate::seams::compaction::{Compact, Compacted, CompactionEnd, CompactionStart, Trigger};

/// How many times the reply's room is halved for one request.
const MOST_LOWERINGS: u32 = 4;

pub struct Compaction {
    llm: Arc<Llm>,
    models: Arc<dyn DefaultModel>,
    config: Config,
    /// By provider and model: what refusals have shown.
    limits: Mutex<HashMap<(String, String), Limit>>,
    watches: PerAgent<CompactionAttempts>,
}

#[derive(Clone, Copy, Default)]
struct Limit {
    window: Option<u64>,
    /// The route's own window, against which that was learned.
    route_window: u64,
    /// The server wants room in the window for the longest reply allowed.
    counts_output: bool,
}

#[derive(Default)]
struct CompactionAttempts {
    /// Held while the history is compacted, which the next request must wait for.
    tries: tokio::sync::Mutex<Tries>,
    /// The focus of a compaction that was asked for during a turn.
    asked: Mutex<Option<String>>,
}

#[derive(Default)]
struct Tries {
    postponed: Option<Postponed>,
    /// The step that the rest are about.
    at: StepId,
    compactions: u32,
    lowerings: u32,
    output: Option<u64>,
}

/// Compacting at the threshold went badly, and trying at every step would only cost more.
#[derive(Clone, Copy)]
struct Postponed {
    turn: u32,
    /// Within that turn, it is tried again at this size.
    until_tokens: u64,
}

/// A request that is about to be sent, or has been refused.
struct PendingRequest<'a> {
    agent: &'a Arc<Agent>,
    model: &'a CallConfig,
    window: u64,
    size: u64,
}

impl Plugin for Compaction {
    const NAME: &str = "compaction-basic";
    const ABOUT: &str = "Summarises the older conversation when the context fills";
    type Inject = (Arc<Llm>, Arc<dyn DefaultModel>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (llm, models): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        config.check()?;
        let (limits, watches) = (Mutex::default(), PerAgent::new(ctx));
        let this = Arc::new(Self { llm, models, config, limits, watches });
        ctx.on_parallel((), close_bracket);
        ctx.on(open_work::carry_over);
        ctx.intercept(this.clone(), Self::before_request);
        ctx.intercept(this.clone(), Self::after_refusal);
        ctx.on_serial(this, |this: Arc<Self>, asked: Arc<Compact>| async move {
            Some(this.on_demand(&asked).await)
        });
        Ok(())
    }
}

impl Compaction {
    async fn before_request(self: Arc<Self>, event: Routed, next: Next<Routed>) -> Route {
        let (agent, at) = (event.step.agent.clone(), event.step.at);
        let mut route = next.run(event).await;
        route.context_window = self.window(&route);
        let watch = self.watches.of(&agent);
        let mut tries = watch.tries.lock().await;
        if tries.at != at {
            let postponed = tries.postponed.filter(|postponed| postponed.turn == at.turn);
            *tries = Tries { at, postponed, ..Tries::default() };
        }

        let (window, size) = (route.context_window, agent.session().history(History::tokens));
        let need = PendingRequest { agent: &agent, model: &route.config, window, size };
        let asked = watch.asked.lock().take();
        let budget = self.budget(&agent, &route.config, window);
        let trigger = if budget.usable < window { Trigger::Price } else { Trigger::Threshold };
        let is_due = size >= budget.threshold
            && tries.postponed.is_none_or(|postponed| size >= postponed.until_tokens);
        if let Some(focus) = asked {
            tries.postponed = None;
            self.compact(&need, Trigger::Manual, &focus).await;
        } else if self.config.auto && is_due && tries.compactions == 0 {
            tries.postponed = match self.compact(&need, trigger, "").await {
                CompactionOutcome::StillFull | CompactionOutcome::Failed { .. } => {
                    let size_now = agent.session().history(History::tokens);
                    let until_tokens = size_now.saturating_add(budget.usable / 10);
                    Some(Postponed { turn: at.turn, until_tokens })
                }
                CompactionOutcome::Nothing | CompactionOutcome::Roomy => None,
            };
        }

        if self.limit(&route.config, |limit| limit.counts_output) {
            let cap = route.config.max_tokens.unwrap_or(window);
            let cap = fit_output(cap, agent.session().history(History::tokens), window);
            route.config.max_tokens = Some(tries.output.map_or(cap, |most| most.min(cap)));
        }
        route
    }

    async fn after_refusal(
        self: Arc<Self>,
        mut event: RequestFailed,
        next: Next<RequestFailed>,
    ) -> Recovery {
        if event.failure.code != FailureCode::ContextWindowExceeded {
            return next.run(event).await;
        }
        let agent = event.step.agent.clone();
        let sent = agent.session().history(History::request);
        // Images make up most of a body that is too large, and the route can leave them out.
        if event.failure.status == Some(413) && sent.is_some_and(|sent| sent.has_images()) {
            let Recovery::GiveUp(failure) = next.run(event).await else { return Recovery::Retry };
            return self.recover(&agent, failure).await;
        }
        let Recovery::GiveUp(failure) = self.recover(&agent, event.failure).await else {
            return Recovery::Retry;
        };
        event.failure = failure;
        next.run(event).await
    }

    async fn recover(self: &Arc<Self>, agent: &Arc<Agent>, mut failure: Failure) -> Recovery {
        let Err(why_not) = self.make_room(agent, Refusal::read(&failure.message)).await else {
            return Recovery::Retry;
        };
        failure.message = format!("{}; {why_not}", failure.message.trim_end_matches('.'));
        Recovery::GiveUp(failure)
    }

    async fn make_room(self: &Arc<Self>, agent: &Arc<Agent>, said: Refusal) -> Result<(), String> {
        let session = agent.session();
        let sent = session.history(|history| Some(history.header()?.config.clone()));
        let (model, context) =
            sent.zip(session.latest::<RequestContext>()).ok_or("it was not sent")?;
        let window =
            said.window.map_or(context.context_window, |it| it.min(context.context_window));
        self.limit(&model, |limit| limit.window = said.window.or(limit.window));
        let measured = session.history(History::tokens);
        let size = said.input.map_or(measured, |input| input.max(measured));

        let watch = self.watches.of(agent);
        let mut tries = watch.tries.lock().await;
        let lower = model.max_tokens.unwrap_or(window) / 2;
        if said.counts_output
            && size < self.config.budget(&model, window, None).threshold
            && lower >= LEAST_OUTPUT
            && tries.lowerings < MOST_LOWERINGS
        {
            self.limit(&model, |limit| limit.counts_output = true);
            (tries.lowerings, tries.output) = (tries.lowerings + 1, Some(lower));
            return Ok(());
        }
        if !self.config.auto {
            return Err("`compaction-basic.auto` is off, so use /compact".to_owned());
        }
        if tries.compactions >= self.config.max_overflow_retries {
            return Err("it does not fit even after compacting".to_owned());
        }
        tries.compactions += 1;
        tries.postponed = None;
        // Whatever the figures say, the request was too large: the window is no larger than it.
        let size =
            if said.window.is_some() && said.input.is_none() { size.max(window) } else { size };
        let need = PendingRequest { agent, model: &model, window: window.min(size), size };
        match self.compact(&need, Trigger::Overflow, "").await {
            CompactionOutcome::Roomy
            | CompactionOutcome::StillFull
            | CompactionOutcome::Failed { shrank: true, .. } => Ok(()),
            CompactionOutcome::Failed { error, .. } => Err(format!("compacting failed: {error}")),
            CompactionOutcome::Nothing => {
                Err("nothing is left to compact, since the instructions, the \
                tools and the last prompt are never summarised"
                    .to_owned())
            }
        }
    }

    async fn on_demand(self: &Arc<Self>, asked: &Compact) -> anyhow::Result<Compacted> {
        let Compact { agent, focus } = asked;
        // A turn's end is on the screen while its log is still being synced.
        while !agent.is_idle() && !agent.session().history(History::is_in_turn) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let watch = self.watches.of(agent);
        let lock = watch.tries.try_lock().ok();
        // With the lock held, a turn that starts now cannot get as far as its first request.
        let Some(_lock) = lock.filter(|_| agent.is_idle()) else {
            *watch.asked.lock() = Some(focus.clone());
            return Ok(Compacted::Later);
        };
        watch.asked.lock().take();
        let choice = self.models.choice_of(agent);
        let route = self.llm.adapter(agent.ctx(), &choice.provider)?.resolve(&choice)?;
        let size = agent.session().history(History::tokens);
        let need =
            PendingRequest { agent, model: &route.config, window: self.window(&route), size };
        if let CompactionOutcome::Nothing = self.compact(&need, Trigger::Manual, focus).await {
            return Ok(Compacted::TooShort);
        }
        agent.session().sync().await?;
        Ok(Compacted::Logged)
    }

    async fn compact(
        &self,
        need: &PendingRequest<'_>,
        trigger: Trigger,
        focus: &str,
    ) -> CompactionOutcome {
        let PendingRequest { agent, model, window, size } = *need;
        let budget = self.budget(agent, model, window);
        let retries = self.config.compaction_retries;
        let summariser = self.summariser(agent, model, focus);
        CompactionJob { agent, trigger, budget, size, retries, summariser }.run().await
    }

    fn summariser<'a>(
        &'a self,
        agent: &'a Arc<Agent>,
        model: &CallConfig,
        focus: &'a str,
    ) -> anyhow::Result<Summariser<'a>> {
        let mut choice = self.models.set_for(Purpose::Summary)?.unwrap_or_else(|| ModelChoice {
            provider: model.provider.clone(),
            model: model.model.clone(),
            reasoning_effort: None,
        });
        let set = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        choice.provider = set(&self.config.summarization_provider).unwrap_or(choice.provider);
        choice.model = set(&self.config.summarization_model).unwrap_or(choice.model);
        let adapter = self.llm.adapter(agent.ctx(), &choice.provider)?;
        // Thinking would use up the room that the summary needs.
        choice.reasoning_effort = adapter.least_effort(&choice.model);
        let window = self.window(&adapter.resolve(&choice)?);
        let max_tokens = self.config.longest_summary(window);
        Ok(Summariser { llm: &self.llm, agent, choice, window, max_tokens, focus })
    }

    fn budget(&self, agent: &Agent, model: &CallConfig, window: u64) -> Budget {
        let adapter = self.llm.adapter(agent.ctx(), &model.provider).ok();
        let price = adapter.and_then(|adapter| adapter.price(&model.model));
        self.config.budget(model, window, price.as_ref())
    }

    fn window(&self, route: &Route) -> u64 {
        let shown = self.limit(&route.config, |limit| {
            // The settings have changed, or the server has been started with another window.
            if limit.route_window != route.context_window {
                limit.route_window = route.context_window;
                limit.window = None;
            }
            limit.window
        });
        shown.map_or(route.context_window, |shown| shown.min(route.context_window))
    }

    fn limit<T>(&self, model: &CallConfig, use_it: impl FnOnce(&mut Limit) -> T) -> T {
        use_it(self.limits.lock().entry((model.provider.clone(), model.model.clone())).or_default())
    }
}

/// A crash or a fork may have left one open. The history is whole either way.
async fn close_bracket((): (), created: Arc<Created>) -> anyhow::Result<()> {
    let session = created.agent.session();
    if let Some(CompactionStart { compaction_id, .. }) = session.latest()
        && session.history(|it| it.count::<CompactionStart>() > it.count::<CompactionEnd>())
    {
        let error = Some("dsh stopped in the middle of it".to_owned());
        session.append(&CompactionEnd { compaction_id, error, ..CompactionEnd::default() });
    }
    Ok(())
}
