//! Another machine, as a client knows it. Its link is made again whenever it is lost.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::command::FarCommand;
use super::link::{Gateway, OpenLink};
use super::messages::{GATEWAY_FLAG, Reply, ToGateway};
use crate::core::far_shell::prefix::Prefix;
use crate::core::far_shell::{FarShell, Folder};
use crate::plugins::host::config::MachineConfig;
use crate::plugins::host::connect::MachineCall;
use crate::seams::tasks::{Machine, MachineState, Task};
use crate::support::task;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest pause between tries while the user is looking at a task there, and while not.
const PAUSE_IN_USE: Duration = Duration::from_secs(4);
const PAUSE_IN_BACKGROUND: Duration = Duration::from_secs(60);
/// Servers ban an address that keeps failing to log in.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(300);
/// How ssh says that it would have had to ask the user.
const REFUSALS: [&str; 2] = ["Permission denied", "Host key verification failed"];

pub struct FarMachine {
    pub name: String,
    pub config: MachineConfig,
    shared: Arc<Shared>,
    connecting: Mutex<Option<task::Task<()>>>,
}

/// What the task that keeps the link shares with the machine's users.
struct Shared {
    name: String,
    config: MachineConfig,
    /// Each stay holds a receiver, which is how the pauses know to be short.
    link: watch::Sender<LinkState>,
    tasks: Mutex<Vec<Task>>,
    try_now: Notify,
    changes: watch::Sender<()>,
}

#[derive(Clone)]
pub enum LinkState {
    Connecting,
    Up(Arc<Gateway>),
    Down(String),
}

impl FarMachine {
    /// `changes` is marked whenever its state or its tasks change.
    pub fn new(name: String, config: MachineConfig, changes: watch::Sender<()>) -> Arc<Self> {
        let shared = Arc::new(Shared {
            name: name.clone(),
            config: config.clone(),
            link: watch::Sender::new(LinkState::Connecting),
            tasks: Mutex::default(),
            try_now: Notify::new(),
            changes,
        });
        Arc::new(Self { name, config, shared, connecting: Mutex::default() })
    }

    /// Makes the first link while nothing has the terminal, so that ssh can ask what it must.
    pub async fn connect_asking(&self, tell: &(dyn Fn(String) + Sync)) -> anyhow::Result<()> {
        let prefix = &self.config.prefix;
        let opened = match self.shared.open(prefix.clone(), tell).await {
            Err(error) if prefix.is_ssh() && is_refusal(&error) => {
                self.shared.open(prefix.clone().asking(), tell).await
            }
            opened => opened,
        };
        let link = opened.map_err(|error| anyhow!("on {}: {error}", self.name))?;
        self.shared.set(LinkState::Up(link.gateway.clone()));
        *self.connecting.lock() = Some(task::spawn(self.shared.clone().keep(Some(link))));
        Ok(())
    }

    pub fn keep_connected(&self) {
        self.connecting.lock().get_or_insert_with(|| task::spawn(self.shared.clone().keep(None)));
    }

    pub fn summary(&self) -> Machine {
        let state = match &*self.shared.link.borrow() {
            LinkState::Connecting => MachineState::Connecting,
            LinkState::Up(_) => MachineState::Up,
            LinkState::Down(cause) => MachineState::Down(cause.clone()),
        };
        Machine { name: self.name.clone(), state }
    }

    pub fn tasks(&self) -> Vec<Task> {
        self.shared.tasks.lock().clone()
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<LinkState> {
        self.shared.link.subscribe()
    }

    /// Waits for the first try at a link, but never for a machine that is down.
    pub(super) async fn gateway(&self) -> anyhow::Result<Arc<Gateway>> {
        self.keep_connected();
        let mut link = self.subscribe();
        let state = link.wait_for(|it| !matches!(it, LinkState::Connecting)).await?.clone();
        match state {
            LinkState::Up(gateway) => Ok(gateway),
            LinkState::Connecting => bail!("{} has not answered yet", self.name),
            LinkState::Down(cause) => {
                self.shared.try_now.notify_one();
                bail!("{} is down: {cause}", self.name)
            }
        }
    }

    pub async fn call(&self, mut call: MachineCall) -> anyhow::Result<String> {
        if let MachineCall::Launch { folder: folder @ None, .. } = &mut call {
            *folder = self.workspace();
        }
        match self.gateway().await?.begin(|number| ToGateway::Call(number, call)).next().await {
            Some(Reply::Answer(answer)) => answer.map_err(|why| anyhow!("on {}: {why}", self.name)),
            _ => bail!("the link to {} dropped, so that may or may not have been done", self.name),
        }
    }

    /// What runs dsh there with those arguments, on this process's own streams.
    pub async fn command(&self, arguments: Vec<String>) -> anyhow::Result<Command> {
        let command = FarCommand { folder: self.workspace(), arguments };
        let gateway = self.gateway().await?;
        command.through(self.config.prefix.clone(), &gateway.program)
    }

    fn workspace(&self) -> Option<PathBuf> {
        self.config.workspace.as_ref().map(PathBuf::from)
    }
}

impl Drop for FarMachine {
    fn drop(&mut self) {
        if let Some(connecting) = self.connecting.get_mut() {
            connecting.abort();
        }
    }
}

impl Shared {
    async fn open(&self, prefix: Prefix, tell: &(dyn Fn(String) + Sync)) -> io::Result<OpenLink> {
        let section = format!("host.machines.{}", self.name);
        let worker = self.config.worker.clone();
        let shell = FarShell::new(self.name.clone(), Box::new(prefix), worker, section);
        OpenLink::greet(shell.launch(Folder::Existing("."), &[GATEWAY_FLAG], tell).await?).await
    }

    fn set(&self, state: LinkState) {
        self.link.send_replace(state);
        self.changes.send_replace(());
    }

    /// Never returns.
    async fn keep(self: Arc<Self>, mut first: Option<OpenLink>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let opened = match first.take() {
                Some(link) => Ok(link),
                None => self.open(self.config.prefix.clone(), &drop).await,
            };
            let error = match opened {
                Ok(link) => {
                    let since = Instant::now();
                    self.set(LinkState::Up(link.gateway.clone()));
                    let error = link.run(&|tasks| self.take_tasks(tasks)).await;
                    if since.elapsed() > PAUSE_IN_USE {
                        pause = FIRST_PAUSE;
                    }
                    error
                }
                Err(error) => error,
            };
            self.tasks.lock().clear();
            self.set(LinkState::Down(error.to_string()));
            let is_in_use = self.link.receiver_count() > 0;
            pause = pause.min(if is_in_use { PAUSE_IN_USE } else { PAUSE_IN_BACKGROUND });
            let wait = if is_refusal(&error) { PAUSE_AFTER_REFUSAL } else { pause };
            let _ = timeout(wait, self.try_now.notified()).await;
            pause *= 2;
        }
    }

    fn take_tasks(&self, mut tasks: Vec<Task>) {
        // Whatever a machine says, its tasks are its own.
        for task in &mut tasks {
            task.id.machine = Some(self.name.clone());
        }
        *self.tasks.lock() = tasks;
        self.changes.send_replace(());
    }
}

fn is_refusal(error: &io::Error) -> bool {
    let words = error.to_string();
    REFUSALS.iter().any(|refusal| words.contains(refusal))
}
