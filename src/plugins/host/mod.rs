//! The `host` row: a process that outlives its terminal, and takes each client's in turn.

mod accept;
mod call_back;
mod client;
mod config;
pub mod connect;
mod folder;
mod link;
mod login;
mod socket;
mod status;
pub mod terminal;
mod token;
mod wire;

use std::io;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use rustix::process::{Signal, getpid, kill_process};
use serde::Deserialize;
use tokio::io::BufReader;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::sleep;

use self::call_back::Questions;
pub use self::client::{Client, ClientEnding};
use self::config::Config;
pub use self::folder::HostsFolder;
use self::link::AttachedClient;
pub use self::socket::{HostSocket, ProcessRole, split};
use self::wire::DisconnectReason;
pub use self::wire::HostStatus;
use crate::core::agent::Agent;
use crate::kernel::{Context, Definition, Live, Plugin, Row, Service};
use crate::log::SessionId;
use crate::seams::host::{Busy, Host};
use crate::seams::launch::{Launch, Notices};
use crate::seams::terminal::{Port, Terminal};
use crate::support::task;

pub const PLUGINS: &[Definition] =
    &[Definition::of::<terminal::Stdio>(), Definition::of::<HostPlugin>()];

/// How often in its idle time a detached host looks for work.
const IDLE_CHECKS: u32 = 30;

/// Whether these rows are meant to run in a host. Its client stands in for the stdio row.
pub fn is_wanted(rows: &[Row]) -> bool {
    let row = |name| rows.iter().find(|row| row.plugin.name == name);
    let enabled = |row: &Row| Config::deserialize(&row.config).unwrap_or_default().enabled;
    row(self::terminal::Stdio::NAME).is_some() && row(HostPlugin::NAME).is_some_and(enabled)
}

pub struct HostPlugin;

struct LiveHost {
    ctx: Context,
    host_socket: Arc<HostSocket>,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    config: Live<Config>,
    seat: watch::Sender<Option<AttachedClient>>,
    arrivals: mpsc::UnboundedSender<Port>,
    ports: Mutex<mpsc::UnboundedReceiver<Port>>,
    /// The user's session, once there is something in it to resume.
    session: watch::Sender<Option<SessionId>>,
    agent: parking_lot::Mutex<Weak<Agent>>,
    questions: watch::Sender<Questions>,
}

impl Plugin for HostPlugin {
    const NAME: &str = "host";
    const ABOUT: &str = "Keeps working when the terminal goes, for `dsh attach`";
    const PROVIDES: &[&str] = &[<dyn Host>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let Some(host_socket) = ctx.get::<HostSocket>() else { return Ok(()) };
        let (listener, first) =
            (host_socket.listener.try_clone()?, host_socket.first.lock().take());
        let (arrivals, ports) = mpsc::unbounded_channel();
        let host = Arc::new(LiveHost {
            ctx: ctx.clone(),
            host_socket,
            launch,
            notices,
            config: ctx.live(config),
            seat: watch::Sender::default(),
            arrivals,
            ports: ports.into(),
            session: watch::Sender::default(),
            agent: Default::default(),
            questions: watch::Sender::default(),
        });
        if let Some(first) = first {
            first.set_nonblocking(true)?;
            accept::attach_client(&host, BufReader::new(UnixStream::from_std(first)?)).await?;
        }
        listener.set_nonblocking(true)?;
        ctx.spawn(accept::serve(host.clone(), UnixListener::from_std(listener)?));
        ctx.spawn(host.clone().end_when_idle());
        ctx.spawn(host.clone().announce_questions());
        host.follow_agent();
        let adviser = host.clone();
        task::spawn_blocking(move || adviser.advise());
        ctx.provide::<dyn Terminal>(host.clone())?;
        Ok(ctx.provide::<dyn Host>(host)?)
    }
}

#[async_trait]
impl Terminal for LiveHost {
    async fn open(&self) -> io::Result<Port> {
        self.reopen().await.ok_or_else(|| io::ErrorKind::NotConnected.into())
    }

    async fn reopen(&self) -> Option<Port> {
        self.ports.lock().await.recv().await
    }
}

impl Host for LiveHost {
    fn is_attached(&self) -> bool {
        self.seat.borrow().is_some()
    }

    fn detach(&self) {
        if let Some(seat) = self.seat.send_replace(None) {
            seat.vacate(DisconnectReason::Detached);
        }
    }

    fn question_opened(&self) {
        self.questions.send_modify(|questions| {
            questions.open += 1;
            questions.asked += 1;
        });
    }

    fn question_closed(&self) {
        self.questions.send_modify(|questions| questions.open = questions.open.saturating_sub(1));
    }
}

impl LiveHost {
    /// Boot answers the signal by ending the turn and unloading every row, within a time limit.
    fn end(&self) {
        let _ = kill_process(getpid(), Signal::TERM);
    }

    async fn end_when_idle(self: Arc<Self>) {
        let mut seat = self.seat.subscribe();
        loop {
            let limit = self.config.get().idle_limit().filter(|_| !self.is_attached());
            let idle = async {
                let Some(limit) = limit else { return std::future::pending().await };
                let mut quiet = 0;
                while quiet <= IDLE_CHECKS {
                    sleep(limit / IDLE_CHECKS).await;
                    quiet = if Busy::ask(&self.ctx).is_empty() { quiet + 1 } else { 0 };
                }
            };
            tokio::select! {
                _ = seat.changed() => {}
                () = idle => return self.end(),
            }
        }
    }

    /// Blocks. Tells of this folder's detached hosts, and of a logind that would end this one.
    fn advise(&self) {
        let own = &self.host_socket.address;
        let others = own.folder.addresses().into_iter().filter(|other| other.id != own.id);
        for other in connect::inspect_all(others).into_iter().flat_map(|found| found.status) {
            if !other.attached && other.cwd == self.launch.cwd {
                let id = other.id;
                let text = format!("This folder has a detached dsh. To go back: dsh attach {id}");
                self.notices.post(text);
            }
        }
        let user = self.launch.env.get("USER").unwrap_or_default();
        if let Some(text) = login::logind_warning(own, user) {
            self.notices.post(text);
        }
    }
}
