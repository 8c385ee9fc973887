//! Starts workers on another machine, and puts this binary there first if it has to.

mod config;
mod e2b;
mod link;
mod prefix;
mod spill;

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use std::{env, io};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::io::AsyncWriteExt;
use tokio::sync::{OnceCell, oneshot};

use self::config::RemoteRoute;
pub use self::config::{Config, Destination};
use self::link::{Link, Transport, blame};
use super::connection::{Connection, Lifetime};
use super::local::{this_binary, worker_command};
use super::protocol::{SCRUB_FLAG, WORKER_FLAG, WorkerSetup};
use super::starter::Starter;
use crate::kernel::Context;
use crate::seams::launch::{Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::sandbox::Enforcement;
use crate::support::task;
use crate::support::words::hex;

/// As `--version` prints it.
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Remote {
    transport: Box<dyn Transport>,
    place: Arc<RemoteMachine>,
    worker: Option<String>,
    /// The machine starts out empty, so the workspace is ours to make.
    disposable: bool,
    notices: Arc<Notices>,
    /// Names the copy of this very build.
    build: OnceCell<String>,
    /// One at a time, so that the binary is copied once.
    launching: tokio::sync::Mutex<()>,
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
        let place = Arc::new(RemoteMachine { name, here: launch.cwd.clone(), there: workspace });
        ctx.provide(place.clone())?;
        let (build, launching, carried) = Default::default();
        let this = Arc::new(Self {
            transport,
            place,
            worker,
            disposable,
            notices,
            build,
            launching,
            carried,
        });
        ctx.intercept(this.clone(), spill::carry);
        let rented = this.clone();
        ctx.defer(async move { rented.transport.release().await });
        Ok(this)
    }

    /// A link on which a worker is starting.
    async fn launch(&self, worker_args: &[&str]) -> io::Result<Link> {
        let (platform, workspace) = (platform(), self.place.there.to_string_lossy());
        let missing = if self.disposable { "create" } else { "refuse" };
        let chosen = self.worker.as_deref().unwrap_or_default();
        let start = ["start", self.build().await?, VERSION, &platform, chosen, &workspace, missing];
        let arguments = [&start, worker_args].concat();
        let _turn = self.launching.lock().await;
        let (mut link, mut answer) = self.ask(&arguments).await?;
        if answer == "no-copy" {
            link.close().await;
            self.copy().await?;
            (link, answer) = self.ask(&arguments).await?;
        }
        Err(io::Error::other(match answer.split_once(' ').unwrap_or((&answer, "")) {
            ("ready", _) => return Ok(link),
            ("no-workspace", _) => {
                format!("there is no folder {workspace}; make it, or set `world.workspace`")
            }
            ("no-worker", theirs) => self.what_to_install(theirs, &link.close().await),
            _ => format!("it answered `{answer}`"),
        }))
    }

    fn what_to_install(&self, platform_there: &str, complaint: &str) -> String {
        let cause = match &self.worker {
            Some(worker) => format!("{worker} is not dsh {VERSION}"),
            None if platform_there == platform() => "a copy of this dsh does not run there".into(),
            None => format!("it is {platform_there}, and this dsh is for {}", platform()),
        };
        let complaint =
            if complaint.is_empty() { String::new() } else { format!(" ({complaint})") };
        format!(
            "{cause}{complaint}. Install dsh {VERSION} there, with `cargo install --locked --path .` \
            in its source, and put it on the PATH or name it in `world.worker`"
        )
    }

    async fn copy(&self) -> io::Result<()> {
        let image = image().await?;
        let (size, name) = (image.len().to_string(), &self.place.name);
        self.notices
            .post(format!("copying dsh ({} MB) to ~/.dsh/workers on {name}", image.len() >> 20));
        let send = async {
            let (mut link, _) = self.ask(&["receive", self.build().await?, VERSION, &size]).await?;
            let sent = async {
                link.stream.write_all(&image).await?;
                link.answer().await
            };
            match sent.await {
                Ok(_) => io::Result::Ok(link.close().await),
                Err(error) => Err(link.fail(error).await),
            }
        };
        send.await.map(drop).map_err(|error| {
            let advice = format!("install dsh {VERSION} there, and name it in `world.worker`");
            io::Error::other(format!("dsh cannot be copied: {error}. Mend that, or {advice}"))
        })
    }

    async fn ask(&self, arguments: &[&str]) -> io::Result<(Link, String)> {
        let mut link = self.transport.open().await?;
        match link.run(arguments).await {
            Ok(answer) => Ok((link, answer)),
            Err(error) => Err(link.fail(error).await),
        }
    }

    async fn build(&self) -> io::Result<&str> {
        if self.worker.is_some() {
            return Ok("unused");
        }
        let hash = async || {
            let image = image().await?;
            let hash = task::spawn_blocking(move || digest(&SHA256, &image)).await?;
            io::Result::Ok(hex(&hash.as_ref()[..8]))
        };
        Ok(self.build.get_or_try_init(hash).await?)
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

async fn image() -> io::Result<Bytes> {
    Ok(tokio::fs::read(this_binary()?).await?.into())
}

/// As `uname -sm` prints it.
fn platform() -> String {
    let names = rustix::system::uname();
    format!("{} {}", names.sysname().to_string_lossy(), names.machine().to_string_lossy())
}
