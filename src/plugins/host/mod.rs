//! The `host` row: a process that outlives its terminal, and takes each client's in turn.

mod accept;
mod call_back;
pub mod client;
mod config;
pub mod connect;
pub mod far;
mod folder;
mod login;
mod seat;
mod socket;
mod status;
mod tasks;
pub mod terminal;
mod token;
pub mod watch;
mod wire;

use std::io;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use rustix::process::{Signal, getpid, kill_process};
use serde::Deserialize;
use tokio::io::BufReader;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch::Sender;
use tokio::sync::{Mutex, mpsc};
use tokio::time::sleep;

use self::call_back::Questions;
use self::config::Config;
pub use self::config::MachineConfig;
pub use self::folder::{Address, HostsFolder};
use self::seat::{AttachedClient, LastStay};
pub use self::socket::{HostSocket, ProcessRole, split};
use self::wire::DisconnectReason;
use crate::core::agent::Agent;
use crate::core::session::now;
use crate::kernel::{Context, Definition, Live, Plugin, Row, Service};
use crate::log::SessionId;
use crate::seams::host::{Busy, Host, Resting, Woken};
use crate::seams::launch::{Launch, Notices, Opening};
use crate::seams::tasks::{Board, Tasks};
use crate::seams::terminal::{Port, Terminal};
use crate::support::task;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<terminal::Stdio>(), Definition::of::<HostPlugin>()];

/// How often in its idle time a detached host looks for work.
const IDLE_CHECKS: u32 = 30;
/// How long after its last news a detached host counts as resting.
const SETTLING: Duration = Duration::from_secs(2);

/// Whether these rows are meant to run in a host. Its client stands in for the stdio row.
pub fn is_wanted(rows: &[Row]) -> bool {
    let row = |name| rows.iter().find(|row| row.plugin.name == name);
    let enabled = |row: &Row| Config::deserialize(&row.config).unwrap_or_default().enabled;
    row(self::terminal::Stdio::NAME).is_some() && row(HostPlugin::NAME).is_some_and(enabled)
}

/// The machine that the settings in these rows call `name`, or else the one that ssh does.
pub fn machine_named(rows: &[Row], name: &str) -> anyhow::Result<MachineConfig> {
    let row = rows.iter().find(|row| row.plugin.name == HostPlugin::NAME);
    let config =
        row.filter(|row| !row.config.is_null()).map(|row| Config::deserialize(&row.config));
    let config = config.transpose().context("the `host` settings cannot be read")?;
    match config.and_then(|mut config| config.machines.swap_remove(name)) {
        Some(machine) => Ok(machine),
        None => MachineConfig::ssh(name).map_err(anyhow::Error::msg),
    }
}

pub struct HostPlugin;

struct LiveHost {
    ctx: Context,
    host_socket: Arc<HostSocket>,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    config: Live<Config>,
    seat: Sender<Option<AttachedClient>>,
    arrivals: mpsc::UnboundedSender<Port>,
    ports: Mutex<mpsc::UnboundedReceiver<Port>>,
    /// How many of those the app has yet to take.
    ports_waiting: Sender<usize>,
    /// The user's session, once there is something in it to resume.
    session: Sender<Option<SessionId>>,
    agent: parking_lot::Mutex<Weak<Agent>>,
    questions: Sender<Questions>,
    /// Marked when the status may have changed.
    status_changes: Sender<()>,
    /// When the task last changed its state.
    since: AtomicI64,
    board: Sender<Arc<Board>>,
    calls_made: AtomicU64,
    last_stay: parking_lot::Mutex<Option<LastStay>>,
}

impl Plugin for HostPlugin {
    const NAME: &str = "host";
    const ABOUT: &str = "Keeps working when the terminal goes, for `dsh attach`";
    const PROVIDES: &[&str] = &[<dyn Host>::NAME, <dyn Tasks>::NAME];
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
            seat: Sender::default(),
            arrivals,
            ports: ports.into(),
            ports_waiting: Sender::default(),
            session: Sender::default(),
            agent: Default::default(),
            questions: Sender::default(),
            status_changes: Sender::default(),
            since: now().into(),
            board: Sender::default(),
            calls_made: AtomicU64::default(),
            last_stay: Default::default(),
        });
        if let Some(first) = first {
            first.set_nonblocking(true)?;
            accept::attach_client(&host, BufReader::new(UnixStream::from_std(first)?)).await?;
        } else if host.host_socket.starter.lock().is_some() {
            seat::open_for_nobody(&host, host.launch.flags.opening != Opening::Detached);
        }
        listener.set_nonblocking(true)?;
        ctx.spawn(accept::serve(host.clone(), UnixListener::from_std(listener)?));
        ctx.spawn(host.clone().end_when_idle());
        ctx.spawn(host.clone().announce_questions());
        ctx.spawn(host.clone().note_changes());
        ctx.spawn(host.clone().announce_rests());
        host.follow_agent();
        let adviser = host.clone();
        task::spawn_blocking(move || adviser.advise());
        ctx.provide::<dyn Tasks>(host.clone())?;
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
        let port = self.ports.lock().await.recv().await?;
        self.ports_waiting.send_modify(|count| *count -= 1);
        Some(port)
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

    fn ready(&self) {
        self.host_socket.announce();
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
    fn stop(&self) {
        let _ = kill_process(getpid(), Signal::TERM);
    }

    async fn announce_rests(self: Arc<Self>) {
        let mut changes = self.status_changes.subscribe();
        let mut seat = self.seat.subscribe();
        let mut has_rested = false;
        let mut is_settling = false;
        loop {
            tokio::select! {
                _ = changes.changed() => is_settling = true,
                _ = seat.changed() => is_settling = true,
                () = sleep(SETTLING), if is_settling => {
                    is_settling = false;
                    if !self.is_attached() && Busy::ask(&self.ctx).is_empty() {
                        has_rested = true;
                        self.ctx.emit(&Resting);
                    }
                }
            }
            if self.is_attached() {
                is_settling = false;
                if std::mem::take(&mut has_rested) {
                    self.ctx.emit(&Woken);
                }
            }
        }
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
                () = idle => return self.stop(),
            }
        }
    }

    /// Blocks. Tells of this folder's detached hosts, and of a logind that would end this one.
    fn advise(&self) {
        let own = &self.host_socket.address;
        // A task that came from the board or a script has no need to be told of the others.
        if self.launch.flags.opening == Opening::Terminal {
            let others = own.folder.addresses().into_iter().filter(|other| other.id != own.id);
            let others = connect::inspect_all(others).into_iter().flat_map(|found| found.status);
            let detached = others.filter(|other| !other.attached && other.cwd == self.launch.cwd);
            match &Vec::from_iter(detached.map(|other| other.id))[..] {
                [] => {}
                [id] => self
                    .notices
                    .post(format!("This folder has a detached dsh. To go back: dsh attach {id}")),
                several => self.notices.post(format!(
                    "This folder has {} detached tasks. The board lists them",
                    several.len()
                )),
            }
        }
        let user = self.launch.env.get("USER").unwrap_or_default();
        if let Some(text) = login::logind_warning(own, user) {
            self.notices.post(text);
        }
    }
}
