//! Keeps a conversation with the provider that it has been sent to, until the user chooses another.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::core::agent::{Agent, ChooseModel, GuardStep};
use crate::core::llm::{DefaultModel, Llm, ModelSelected};
use crate::kernel::{Context, Next};
use crate::log::{
    AssistantMessage, CallConfig, Failure, FailureCode, History, ModelChoice, Record,
};

/// A provider with a vendor's name is reached at another address. Without that address in the
/// settings or the environment, the same name would lead to the vendor.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Redirected {
    provider: String,
    origin: String,
}

impl Record for Redirected {
    const TYPE: &str = "model/redirected";
}

/// The model of a session that chose none, if the default has since moved to another provider.
pub fn left_behind(history: &History, default: &ModelChoice) -> Option<ModelChoice> {
    let last = &history.header()?.config;
    if last.provider.starts_with(CallConfig::IMPORTED) {
        return None;
    }
    let has_moved = last.provider != default.provider && history.count::<AssistantMessage>() > 0;
    has_moved.then(|| ModelChoice {
        provider: last.provider.clone(),
        model: last.model.clone(),
        reasoning_effort: last.reasoning_effort,
    })
}

pub fn guard(ctx: &Context, models: Arc<dyn DefaultModel>) {
    ctx.on_bail(move |GuardStep(step): &GuardStep| models.check_route(&step.agent).err());
    ctx.intercept((), |(), event: ChooseModel, next: Next<ChooseModel>| async move {
        let agent = event.step.agent.clone();
        let own = event.config.clone();
        let chosen = next.run(event).await;
        // A fallback or a plugin has one request go elsewhere. The last request will then no longer
        // tell where the session belongs, so that is logged.
        if chosen.provider != own.provider && agent.session().latest::<ModelSelected>().is_none() {
            agent.session().append(&ModelSelected(own));
        }
        chosen
    });
}

pub fn check(llm: &Llm, models: &dyn DefaultModel, agent: &Agent) -> Result<(), Failure> {
    let session = agent.session();
    let ModelChoice { provider, model, .. } = models.choice_of(agent);
    let Ok(route) = llm.adapter(agent.ctx(), &provider) else {
        // A default that names nothing is the settings' fault, which the request will say.
        if provider == models.choice().provider {
            return Ok(());
        }
        let renamed = llm.listing(agent.ctx(), &model).pop();
        let example = renamed.map_or("PROVIDER/MODEL".to_owned(), |it| format!("{it}/{model}"));
        let message = format!(
            "this session's provider `{provider}` is not in the settings, so nothing was sent; \
            put it back, or choose where the session goes on, with /model or --model {example}"
        );
        return Err(Failure::new(FailureCode::NoAdapter, message));
    };
    let logged = session.history(redirected_since_choice).filter(|it| it.provider == provider);
    match (route.redirected_to(), logged) {
        (Some(origin), logged) => {
            let now = Redirected { provider, origin };
            if logged.as_ref() != Some(&now) {
                session.append(&now);
            }
            Ok(())
        }
        (None, Some(Redirected { origin, .. })) => {
            let message = format!(
                "this session reached `{provider}` at {origin}, and now it would go to the vendor's \
                own address, so nothing was sent; set that address again, or agree with /model or \
                --model {provider}/{model}"
            );
            Err(Failure::new(FailureCode::InvalidConfig, message))
        }
        (None, None) => Ok(()),
    }
}

fn redirected_since_choice(history: &History) -> Option<Redirected> {
    let is_newer = history.latest_seq::<Redirected>() > history.latest_seq::<ModelSelected>();
    history.latest().filter(|_| is_newer)
}
