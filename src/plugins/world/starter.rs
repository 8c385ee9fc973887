//! How and where a worker is started. That alone decides which machine the world is on.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;

use super::connection::{Connection, Lifetime};
use super::local::Local;
use super::protocol::WorkerSetup;
use super::remote::{Config, Remote};
use crate::kernel::{Context, Plugin, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::sandbox::Enforcement;

#[async_trait]
pub trait Starter: Send + Sync {
    /// Returns once the worker has said how it is confined. Judging that is up to the caller.
    async fn start(
        &self,
        setup: &WorkerSetup,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Connection>, Option<Enforcement>)>;

    /// Whether the machine is still there once `dsh` has exited.
    fn machine_lasts(&self) -> bool {
        true
    }
}

impl Service for dyn Starter {
    const NAME: &str = "workerStarter";
}

pub struct World;

impl Plugin for World {
    const NAME: &str = "world";
    const ABOUT: &str = "Chooses the machine on which commands and file tools run";
    const PROVIDES: &[&str] = &[<dyn Starter>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let chosen = config.0.clone();
        let starter: Arc<dyn Starter> = match chosen.clone() {
            Some(destination) => Remote::mount(ctx, &launch, notices.clone(), destination)?,
            None => Arc::new(Local),
        };
        // Open sessions have jobs, terminals and a history of paths on the machine that they know.
        let mut config = ctx.live(config);
        ctx.spawn(async move {
            while config.changed().await.0 == chosen {}
            notices.post("the change to `world` applies when dsh next starts");
        });
        Ok(ctx.provide(starter)?)
    }
}
