//! How and where a worker is started. That alone decides which machine the world is on.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;

use super::connection::{Connection, Lifetime};
use super::local::Local;
use super::protocol::Setup;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::sandbox::Enforcement;
use crate::seams::subprocess::Secrets;

#[async_trait]
pub trait Starter: Send + Sync {
    /// Returns once the worker has said how it is confined. Judging that is up to the caller.
    async fn start(
        &self,
        setup: &Setup,
        secrets: Secrets,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Connection>, Option<Enforcement>)>;
}

impl Service for dyn Starter {
    const NAME: &str = "workerStarter";
}

pub struct World;

impl Plugin for World {
    const NAME: &str = "world";
    const ABOUT: &str = "Chooses the machine on which commands and file tools run";
    const PROVIDES: &[&str] = &[<dyn Starter>::NAME];
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Starter>(Arc::new(Local))?)
    }
}
