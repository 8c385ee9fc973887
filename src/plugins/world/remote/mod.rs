//! Starts workers on another machine.

mod config;
mod e2b;
mod spill;

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use std::{env, io};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::config::RemoteRoute;
pub use self::config::{Config, Destination};
use super::connection::{Connection, Lifetime};
use super::local::worker_command;
use super::protocol::{SCRUB_FLAG, WORKER_FLAG, WorkerSetup};
use super::starter::Starter;
use crate::core::far_shell::link::{Link, Transport, blame};
use crate::core::far_shell::{FarShell, Folder};
use crate::kernel::Context;
use crate::seams::launch::{Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::sandbox::Enforcement;

pub struct Remote {
    shell: FarShell,
    place: Arc<RemoteMachine>,
    /// The machine starts out empty, so the workspace is ours to make.
    disposable: bool,
    notices: Arc<Notices>,
    /// Where each file of long output has been copied to.
    carried: Mutex<HashMap<String, String>>,
}

impl Remote {
    /// Connects to nothing yet.
    pub fn mount(
        ctx: &Context,
        launch: &Launch,
        notices: Arc<Notices>,
        Destination { name, route, workspace, worker }: Destination,
    ) -> anyhow::Result<Arc<Self>> {
        let disposable = matches!(route, RemoteRoute::E2b(_));
        let (transport, default): (Box<dyn Transport>, _) = match route {
            RemoteRoute::Prefix(prefix) => (Box::new(prefix), launch.cwd.as_path()),
            RemoteRoute::E2b(config) => {
                (Box::new(e2b::E2b::new(ctx.clone(), config)), Path::new(e2b::WORKSPACE))
            }
        };
        let workspace = workspace.unwrap_or_else(|| default.to_owned());
        let shell = FarShell::new(name.clone(), transport, worker, "world".to_owned());
        let place = Arc::new(RemoteMachine { name, here: launch.cwd.clone(), there: workspace });
        ctx.provide(place.clone())?;
        let this = Arc::new(Self { shell, place, disposable, notices, carried: Mutex::default() });
        ctx.intercept(this.clone(), spill::carry);
        let rented = this.clone();
        ctx.defer(async move { rented.shell.release().await });
        Ok(this)
    }

    /// A link on which a worker is starting.
    async fn launch(&self, worker_args: &[&str]) -> io::Result<Link> {
        let workspace = self.place.there.to_string_lossy();
        let folder = if self.disposable { Folder::Created } else { Folder::Existing };
        self.shell.launch(folder(&workspace), worker_args, &|news| self.notices.post(news)).await
    }
}

#[async_trait]
impl Starter for Remote {
    async fn start(
        &self,
        setup: &WorkerSetup,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Connection>, Option<Enforcement>)> {
        let start = async {
            let flag = if setup.environment.is_some() { SCRUB_FLAG } else { WORKER_FLAG };
            let Link { stream, ended } =
                self.launch(&[flag, &serde_json::to_string(setup)?]).await?;
            let (tell, told) = oneshot::channel();
            let afterwards = async { drop(tell.send(ended.await)) };
            match Connection::over(stream, afterwards, lifetime).await {
                Err(error) => Err(blame(error, &told.await.unwrap_or_default())),
                started => started,
            }
        };
        start.await.map_err(|error| io::Error::other(format!("on {}: {error}", self.place.name)))
    }

    fn machine_lasts(&self) -> bool {
        !self.disposable
    }
}

/// On the far side: becomes a worker that has never had that machine's secrets.
pub fn scrub_if_asked() {
    let mut args = env::args_os().skip(1);
    if args.next().is_some_and(|flag| flag == SCRUB_FLAG) {
        let setup = serde_json::from_slice(args.next().unwrap_or_default().as_encoded_bytes());
        let error = match setup.map_err(io::Error::from).and_then(worker_command) {
            Ok(mut command) => command.exec(),
            Err(error) => error,
        };
        eprintln!("dsh {SCRUB_FLAG}: {error}");
        std::process::exit(1);
    }
}
