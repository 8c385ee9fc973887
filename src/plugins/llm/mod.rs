//! Routes to models, and what happens when a request fails.
//!
//! `routes` turns settings into adapters, `protocol` is the seam between a route and a wire format,
//! and `transport` moves bytes and knows no protocol.

mod advice;
mod cloud;
mod completions;
mod converse;
mod default_model;
mod discovery;
#[cfg(test)]
mod example;
mod fallback;
mod gemini;
mod markup;
mod mend;
mod messages;
mod protocol;
mod responses;
mod retry;
mod routes;
mod served_window;
mod session_route;
mod sign_in;
#[cfg(test)]
mod tests;
mod transport;
mod truncation;

use std::sync::Arc;

use self::discovery::ModelList;
use self::protocol::{ProtocolPlugin, Protocols};
pub use self::routes::catalog;
use self::transport::Http;
use crate::core::agent::Created;
use crate::core::llm::{Discovery, Llm};
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::seams::launch::Launch;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<LlmPlugin>(),
    Definition::of::<ProtocolPlugin<completions::Completions>>(),
    Definition::of::<ProtocolPlugin<responses::Responses<responses::OpenAi>>>(),
    Definition::of::<ProtocolPlugin<responses::Responses<responses::Azure>>>(),
    Definition::of::<ProtocolPlugin<messages::Messages>>(),
    Definition::of::<ProtocolPlugin<gemini::Gemini>>(),
    Definition::of::<ProtocolPlugin<gemini::Vertex>>(),
    Definition::of::<ProtocolPlugin<converse::Converse>>(),
    Definition::of::<default_model::DefaultModelPlugin>(),
    Definition::of::<routes::DeepSeekPlugin>(),
    Definition::of::<routes::ProvidersPlugin>(),
    Definition::of::<sign_in::chatgpt::ChatGpt>(),
    Definition::of::<sign_in::openrouter::OpenRouter>(),
    Definition::of::<markup::MarkupPlugin>(),
    Definition::of::<truncation::Truncation>(),
    Definition::of::<advice::AdvicePlugin>(),
    Definition::of::<retry::RetryPlugin>(),
    #[cfg(test)]
    Definition::of::<example::Echo>(),
    Definition::of::<fallback::Fallback>(),
];

struct LlmPlugin;

impl Plugin for LlmPlugin {
    const NAME: &str = "llm";
    const ABOUT: &str = "Holds the routes to models and the connections they share";
    const PROVIDES: &[&str] = &[Llm::NAME, Protocols::NAME, <dyn Discovery>::NAME];
    type Inject = Arc<Launch>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, launch: Arc<Launch>, _: NoConfig) -> anyhow::Result<()> {
        let protocols = Arc::new(Protocols::new(ctx, Http::new(&launch.env)));
        let llm = Arc::new(Llm::default());
        llm.encoders.add(ctx, Protocols::NAME, protocols.clone())?;
        ctx.on_parallel(llm.clone(), resume_route);
        ctx.provide(llm)?;
        ctx.provide::<dyn Discovery>(Arc::new(ModelList(protocols.clone())))?;
        ctx.provide(protocols)?;
        Ok(())
    }
}

/// Shows a stored session's last request to the route that sent it.
async fn resume_route(llm: Arc<Llm>, created: Arc<Created>) -> anyhow::Result<()> {
    let agent = &created.agent;
    if let Some(last) = agent.session().history(|history| history.header().cloned())
        && let Ok(route) = llm.adapter(agent.ctx(), &last.config.provider)
    {
        route.resume(&last);
    }
    Ok(())
}
