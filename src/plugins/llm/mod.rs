//! Routes to models, and what happens when a request fails.
//!
//! `routes` turns settings into adapters, `completions` is a protocol and does no I/O, and
//! `transport` moves bytes and knows no protocol.

mod completions;
mod default_model;
mod discovery;
mod fallback;
mod markup;
mod retry;
mod routes;
mod transport;

use std::sync::Arc;

use self::discovery::ModelList;
use self::transport::Http;
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::seams::launch::Launch;
use crate::seams::llm::{Discovery, Encoder, Llm};
use crate::session::{Failure, Request};

pub const PLUGINS: &[Definition] = &[
    Definition::of::<LlmPlugin>(),
    Definition::of::<default_model::DefaultModelPlugin>(),
    Definition::of::<routes::DeepSeekPlugin>(),
    Definition::of::<routes::ProvidersPlugin>(),
    Definition::of::<markup::MarkupPlugin>(),
    Definition::of::<retry::RetryPlugin>(),
    Definition::of::<fallback::Fallback>(),
];

struct LlmPlugin;

impl Plugin for LlmPlugin {
    const NAME: &str = "llm";
    const ABOUT: &str = "Holds the routes to models and the connections they share";
    const PROVIDES: &[&str] = &[Llm::NAME, Http::NAME, <dyn Discovery>::NAME];
    type Inject = Arc<Launch>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, launch: Arc<Launch>, _: NoConfig) -> anyhow::Result<()> {
        let http = Arc::new(Http::new(&launch.env));
        let llm = Arc::new(Llm::default());
        llm.encoders.add(ctx, completions::API, Arc::new(Completions))?;
        ctx.provide(llm)?;
        ctx.provide::<dyn Discovery>(Arc::new(ModelList(http.clone())))?;
        ctx.provide(http)?;
        Ok(())
    }
}

struct Completions;

impl Encoder for Completions {
    fn body(&self, request: &Request) -> Option<Result<Vec<u8>, Failure>> {
        let wire = completions::Wire::of(&request.header).ok()?;
        Some(Ok(completions::encode(request, &wire)))
    }
}
