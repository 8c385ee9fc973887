//! Routes: where a provider is, which key it takes, and what its models offer.

mod adapter;
mod address;
pub mod catalog;
mod config;
mod deepseek;
mod key;
mod key_command;
mod levels;
mod mending;
mod model;
#[cfg(test)]
mod parity;
mod plan;
mod session_header;
mod standby;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use self::adapter::RouteAdapter;
use self::config::RouteConfig;
pub use self::deepseek::DeepSeekPlugin;
use self::standby::Catalogued;
use super::protocol::Protocols;
use crate::core::llm::Llm;
use crate::kernel::{Context, Plugin};
use crate::seams::credentials::Credentials;
use crate::seams::launch::Launch;

type RouteServices = (Arc<Llm>, Arc<Protocols>, Arc<dyn Credentials>, Arc<Launch>);

pub struct ProvidersPlugin;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Routes by name. A well-known provider's name, such as `openrouter`, needs no settings.
    providers: Option<BTreeMap<String, Option<RouteConfig>>>,
}

impl Plugin for ProvidersPlugin {
    const NAME: &str = "llm-pi-ai";
    const ABOUT: &str = "Routes to hosted providers, gateways and local servers";
    type Inject = RouteServices;
    type Config = Config;

    async fn apply(ctx: &Context, services: RouteServices, config: Config) -> anyhow::Result<()> {
        let (llm, ..) = &services;
        for (id, route) in config.providers.unwrap_or_default() {
            let route =
                route.unwrap_or_default().with_environment(&id, &services).with_catalogue(&id);
            RouteAdapter::new(&id, route, services.clone()).register(ctx, llm)?;
        }
        Ok(llm.standby.add(ctx, &ctx.row_id(), Arc::new(Catalogued::new(ctx, services.clone())))?)
    }
}
