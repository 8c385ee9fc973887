//! Keeps a conversation with the provider that it has been sent to, until the user chooses another.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::core::agent::{Agent, ChooseModel, GuardStep};
use crate::core::llm::{DEEPSEEK, DefaultModel, Llm, ModelSelected};
use crate::kernel::{Context, Next};
use crate::log::{
    AssistantMessage, CallConfig, Failure, FailureCode, History, ModelChoice, Record,
};

/// A provider with a vendor's name is reached at another address. Without that address in the
/// settings or the environment, the same name would lead to the vendor.
#[derive(Serialize, Deserialize)]
struct Redirected {
    provider: String,
    /// Absent once the user has agreed to the vendor's own address.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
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
    // A newcomer's first prompt fails on the built-in default, and then they set a provider up.
    let is_first_run = last.provider == DEEPSEEK && history.count::<AssistantMessage>() == 0;
    let has_moved = last.provider != default.provider && !is_first_run;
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
    let Some(earlier) = logged_origin(agent, &provider) else {
        agree(llm, agent, &provider);
        return Ok(());
    };
    let now = route.redirected_to();
    if now.as_ref() == Some(&earlier) {
        return Ok(());
    }
    let now = now.as_deref().unwrap_or("the vendor's own address");
    let message = format!(
        "this session reached `{provider}` at {earlier}, and now it would go to {now}, so nothing \
        was sent; set the first address again, or agree with /model or --model {provider}/{model}"
    );
    Err(Failure::new(FailureCode::InvalidConfig, message))
}

/// Ties the session to the address that `provider` has now.
pub fn agree(llm: &Llm, agent: &Agent, provider: &str) {
    let Ok(route) = llm.adapter(agent.ctx(), provider) else { return };
    let origin = route.redirected_to();
    if origin != logged_origin(agent, provider) {
        agent.session().append(&Redirected { provider: provider.to_owned(), origin });
    }
}

fn logged_origin(agent: &Agent, provider: &str) -> Option<String> {
    agent.session().latest::<Redirected>().filter(|logged| logged.provider == provider)?.origin
}
