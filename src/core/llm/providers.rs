//! Which providers there are, and how each is set up.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexMap;
use serde::Serialize;

use super::{Adapter, DefaultModel, Llm};
use crate::core::agent::Agent;
use crate::kernel::{Context, Service};
use crate::log::Failure;
use crate::seams::cost::Price;
use crate::seams::credentials::Secret;

/// Routes that need no settings. One is used only when it is asked for by name, so a key that
/// happens to be in the environment sends nothing anywhere.
pub trait Standby: Send + Sync {
    fn names(&self) -> Vec<&'static str>;

    fn route(&self, id: &str) -> Option<Arc<dyn Adapter>>;
}

impl Llm {
    /// The routes of the settings, and then the others that have a key.
    pub async fn ready(&self, ctx: &Context) -> IndexMap<String, Arc<dyn Adapter>> {
        let mut ready = self.adapters.all(ctx);
        for (name, route) in self.on_standby(ctx) {
            if route.setup().await.key.source.is_some() {
                ready.insert(name, route);
            }
        }
        ready
    }

    /// The routes of the settings that list a model.
    pub fn listing(&self, ctx: &Context, model: &str) -> Vec<String> {
        let routes = self.adapters.all(ctx).into_keys();
        routes.filter(|provider| self.lists(ctx, provider, model)).collect()
    }

    pub fn lists(&self, ctx: &Context, provider: &str, model: &str) -> bool {
        let route = self.adapter(ctx, provider);
        route.is_ok_and(|route| route.models().iter().any(|listed| listed.id == model))
    }

    /// For a request outside a step, which no guard of steps sees.
    pub(super) fn check_own_route(&self, agent: &Agent, provider: &str) -> Result<(), Failure> {
        match agent.ctx().get::<dyn DefaultModel>() {
            Some(models) if models.choice_of(agent).provider == provider => {
                models.check_route(agent)
            }
            _ => Ok(()),
        }
    }

    pub fn on_standby(&self, ctx: &Context) -> IndexMap<String, Arc<dyn Adapter>> {
        let routes_of = |source: Arc<dyn Standby>| {
            let names = source.names().into_iter();
            let unnamed = names.filter(|name| self.adapters.get(ctx, name).is_none());
            unnamed.filter_map(move |name| Some((name.to_owned(), source.route(name)?)))
        };
        self.standby.all(ctx).into_values().flat_map(routes_of).collect()
    }
}

/// What can be told of a route without giving a secret away.
#[derive(Clone, Default, Serialize)]
pub struct RouteSetup {
    pub api: String,
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    pub key: KeyStatus,
}

#[derive(Clone, Default, Serialize)]
pub struct KeyStatus {
    /// The variable, and the name that it is stored under.
    pub name: Option<String>,
    /// Where it was found.
    pub source: Option<&'static str>,
    pub needed: bool,
    /// It takes a sign-in, and no key.
    #[serde(rename = "signsIn")]
    pub signs_in: bool,
}

impl fmt::Display for KeyStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.source) {
            (Some(name), Some(source)) => write!(f, "{name}, from {source}"),
            (None, Some(source)) => write!(f, "from {source}"),
            (Some(name), None) if self.needed => write!(f, "needs {name}"),
            (Some(name), None) => write!(f, "may use {name}"),
            (None, None) if self.signs_in => f.write_str("needs a sign-in"),
            (None, None) if self.needed => f.write_str("`apiKeyEnv` is not a name"),
            (None, None) => f.write_str("none"),
        }
    }
}

/// Asks an endpoint that is not configured yet which models it has.
#[async_trait]
pub trait Discovery: Send + Sync {
    /// The values of a route's `api` that are loaded.
    fn protocols(&self) -> Vec<String>;

    /// The providers that need nothing but a key, by name.
    fn known(&self) -> Vec<KnownProvider>;

    async fn models(
        &self,
        at: &KnownProvider,
        key: Option<Secret>,
    ) -> Result<Vec<DiscoveredModel>, Failure>;
}

impl Service for dyn Discovery {
    const NAME: &str = "modelDiscovery";
}

#[derive(Clone, Default)]
pub struct KnownProvider {
    pub id: String,
    pub api: String,
    pub base_url: String,
    /// The name under which its key is looked up. Empty if it takes none.
    pub key_name: String,
}

/// A model as its server lists it. It serialises as an entry of a route's `models`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiscoveredModel {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Price>,
}
