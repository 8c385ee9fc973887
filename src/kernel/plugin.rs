//! What a plugin declares, and its type-erased form.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Context as _;
use futures::future::BoxFuture;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;

use super::context::Context;
use super::service::Inject;
use crate::support::json_value::{self, UnknownKeys};

pub trait Plugin: 'static {
    /// What a row's `name` says: upstream's package name without `@deepseek-ai/dsh-`.
    const NAME: &'static str;
    /// One line for the plugin list.
    const ABOUT: &'static str;
    /// The services that `apply` provides, so that a stuck row can be traced to its cause.
    const PROVIDES: &'static [&'static str] = &[];
    /// It may look for services that it does not wait for, so every row that can load goes first.
    const LOADS_LAST: bool = false;

    type Inject: Inject;
    /// Read from a map, which may be empty. Field docs become the help in the settings screen.
    type Config: DeserializeOwned + JsonSchema + Send;

    /// Registers what the plugin offers. On `Err` or a panic, all of it is undone.
    fn apply(
        ctx: &Context,
        services: Self::Inject,
        config: Self::Config,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Asked, in the running version's context, before that is unloaded for a new config. On `Err`
    /// it goes on running.
    fn validate_config(
        _: &Context,
        _: Self::Config,
    ) -> impl Future<Output = anyhow::Result<()>> + Send {
        std::future::ready(Ok(()))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct NoConfig {}

/// A value in a row's config that its plugin cannot take.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.join("."))]
pub struct ConfigError {
    /// Keys and list positions, from the top of the config.
    pub path: Vec<String>,
    pub reason: String,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub name: &'static str,
    pub about: &'static str,
    pub schema: fn() -> Schema,
    /// Tries a config without loading anything.
    pub check: fn(&Value) -> Result<UnknownKeys, ConfigError>,
    pub(super) provides: &'static [&'static str],
    pub(super) loads_last: bool,
    pub(super) inject: fn() -> Vec<&'static str>,
    apply: Hook,
    validate_config: Hook,
}

/// Reads a config, and gives the work that the plugin does with it.
type Hook = for<'a> fn(&'a Context, &Value) -> anyhow::Result<BoxFuture<'a, anyhow::Result<()>>>;

impl Definition {
    pub const fn of<P: Plugin>() -> Self {
        Self {
            name: P::NAME,
            about: P::ABOUT,
            schema: schema_of::<P::Config>,
            check: check::<P::Config>,
            provides: P::PROVIDES,
            loads_last: P::LOADS_LAST,
            inject: P::Inject::names,
            apply: |ctx, config| {
                let services = P::Inject::resolve(ctx).context("a service went away")?;
                Ok(Box::pin(P::apply(ctx, services, parse(config)?.0)))
            },
            validate_config: |ctx, config| Ok(Box::pin(P::validate_config(ctx, parse(config)?.0))),
        }
    }

    pub(super) async fn apply(&self, ctx: &Context, config: &Value) -> anyhow::Result<()> {
        (self.apply)(ctx, config)?.await
    }

    pub(super) async fn validate(&self, ctx: &Context, config: &Value) -> anyhow::Result<()> {
        (self.validate_config)(ctx, config)?.await
    }
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// This and [`check`] depend on the config's type alone, so the many plugins with none share them.
fn schema_of<C: JsonSchema>() -> Schema {
    schemars::schema_for!(C)
}

fn check<C: DeserializeOwned>(config: &Value) -> Result<UnknownKeys, ConfigError> {
    parse::<C>(config).map(|(_, unknown)| unknown)
}

fn parse<C: DeserializeOwned>(config: &Value) -> Result<(C, UnknownKeys), ConfigError> {
    let empty = Value::Object(serde_json::Map::new());
    let config = if config.is_null() { &empty } else { config };
    json_value::read_with_unknown_keys(config)
        .map_err(|misfit| ConfigError { path: misfit.keys(), reason: misfit.reason })
}

/// A config that follows its row.
pub struct Live<C> {
    /// It holds a `C`. A channel of that type would be compiled anew for each plugin.
    latest: watch::Receiver<Arc<dyn Any + Send + Sync>>,
    config: PhantomData<C>,
}

impl<C: Send + Sync + 'static> Live<C> {
    pub fn get(&self) -> Arc<C> {
        self.latest.borrow().clone().downcast().expect("only this type is sent")
    }

    /// Waits for the next change. Never returns once the plugin has unloaded.
    pub async fn changed(&mut self) -> Arc<C> {
        if self.latest.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
        self.get()
    }
}

impl<C> Clone for Live<C> {
    fn clone(&self) -> Self {
        Self { latest: self.latest.clone(), config: PhantomData }
    }
}

impl Context {
    /// Keeps this plugin loaded when its config changes. Without it a change reloads the plugin,
    /// and with it everything that injects its services.
    pub fn live<C: DeserializeOwned + Send + Sync + 'static>(&self, config: C) -> Live<C> {
        let (sender, latest) = watch::channel::<Arc<dyn Any + Send + Sync>>(Arc::new(config));
        if let Some(fiber) = self.fiber.upgrade() {
            fiber.follow_config(Box::new(move |config| {
                sender.send_replace(Arc::new(parse::<C>(config)?.0));
                Ok(())
            }));
        }
        Live { latest, config: PhantomData }
    }
}
