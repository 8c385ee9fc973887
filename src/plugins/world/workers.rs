//! The running workers: one that lasts for each confinement, and one for each terminal.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use bytes::Bytes;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::connection::{Connection, Lifetime};
use super::fs::answer;
use super::protocol::{DetachedProcess, Health, WorkerReply, WorkerRequest, WorkerSetup};
use super::proxy;
use super::sandbox::requirements::SandboxRequirements;
use super::starter::Starter;
use crate::kernel::Service;
use crate::log::SessionId;
use crate::seams::checkpoints::{StoreWorker, StoreWorkerLost};
use crate::seams::proxy::Proxies;
use crate::seams::sandbox::{Confinement, Egress, Enforcement};
use crate::seams::subprocess::TerminalOwner;
use crate::seams::tools::ToolError;
use crate::support::secrets::EnvironmentRules;
use crate::support::task;

const CHECK_LIMIT: Duration = Duration::from_secs(20);
const RELEASE_LIMIT: Duration = Duration::from_secs(2);
/// How many lasting workers stay although idle: enough that agents at work do not oust each other's.
const KEPT: usize = 16;

pub struct Workers {
    starter: Arc<dyn Starter>,
    egress: Arc<dyn Egress>,
    proxies: Arc<Proxies>,
    pub requirements: SandboxRequirements,
    pool: Arc<Mutex<Pool>>,
    unconfined: Mutex<Unconfined>,
    /// The worker that keeps the checkpoints.
    store: Slot,
    lifetime: Lifetime,
}

impl Service for Workers {
    const NAME: &str = "workers";
}

/// The workers from which a detached process may outlive `dsh`.
#[derive(Default)]
struct Unconfined {
    all: Vec<Weak<Connection>>,
    /// Nothing else holds one after its terminal has closed. It then ends by itself, unless it has
    /// a detached process.
    terminals: Vec<Arc<Connection>>,
}

/// Sessions share a worker, unless it asks about hosts in the name of one.
type Key = (WorkerSetup, Option<SessionId>);

fn key_of(setup: WorkerSetup, within: &Confinement) -> Key {
    let session = setup.has_proxy().then(|| within.session.clone());
    (setup, session)
}

/// The place of one lasting worker. Its lock is held while that worker is checked or started, which
/// may take long, and so holds up only the calls that need the same worker.
type Slot = tokio::sync::Mutex<Option<Arc<Connection>>>;

/// Its lock is never held across a wait.
#[derive(Default)]
struct Pool {
    /// The least recently used comes first.
    serving: IndexMap<Key, Arc<Slot>>,
    /// Replaced, and kept for the sake of what they started.
    retired: Vec<Arc<Connection>>,
    /// The confined workers that were started for a terminal.
    terminals: Vec<Weak<Connection>>,
}

impl Pool {
    fn slot(&mut self, key: Key) -> Arc<Slot> {
        let slot = self.serving.shift_remove(&key).unwrap_or_default();
        self.serving.insert(key, slot.clone());
        slot
    }
}

/// Ends the workers that are not wanted, unless something that they started still runs.
async fn trim(pool: Arc<Mutex<Pool>>) {
    let retired = pool.lock().retired.clone();
    for old in retired {
        if is_spent(&old).await {
            pool.lock().retired.retain(|other| !Arc::ptr_eq(other, &old));
        }
    }
    let keys: Vec<Key> = pool.lock().serving.keys().cloned().collect();
    for key in keys {
        if pool.lock().serving.len() <= KEPT {
            return;
        }
        let Some(slot) = pool.lock().serving.get(&key).cloned() else { continue };
        let Ok(mut worker) = slot.try_lock() else { continue };
        // Whoever else holds it has a call in flight, or is about to make one.
        if let Some(worker) = &*worker
            && (Arc::strong_count(worker) > 1 || !is_spent(worker).await)
        {
            continue;
        }
        *worker = None;
        let mut pool = pool.lock();
        // A caller that already has the slot will fill it, and it must then still be in the pool.
        if Arc::strong_count(&slot) == 2 {
            pool.serving.shift_remove(&key);
        }
    }
}

impl Workers {
    pub fn new(
        starter: Arc<dyn Starter>,
        egress: Arc<dyn Egress>,
        proxies: Proxies,
        requirements: SandboxRequirements,
    ) -> Self {
        let proxies = Arc::new(proxies);
        Self {
            starter,
            egress,
            proxies,
            requirements,
            pool: Arc::default(),
            unconfined: Mutex::default(),
            store: Slot::default(),
            lifetime: Lifetime::default(),
        }
    }

    /// The lasting worker for a confinement, started afresh if it has died or is out of date.
    pub async fn shared(&self, within: &Confinement) -> Result<Arc<Connection>, ToolError> {
        let setup = self.requirements.setup(within);
        let slot = self.pool.lock().slot(key_of(setup.clone(), within));
        let mut worker = slot.lock().await;
        if let Some(open) = worker.as_ref().filter(|connection| connection.is_open())
            && (setup.limits.is_none() || health(open).await.is_some_and(|it| !it.outdated))
        {
            return Ok(open.clone());
        }
        let connection = self.connect(&setup, within).await?;
        let replaced = worker.replace(connection.clone());
        self.pool.lock().retired.extend(replaced);
        // It asks other workers, any of which may be stuck.
        task::spawn(trim(self.pool.clone()));
        Ok(connection)
    }

    /// A worker with one PTY, which ends with its connection unless [`Self::is_kept_terminal`].
    pub async fn terminal(
        &self,
        within: &Confinement,
        owner: TerminalOwner,
    ) -> Result<Arc<Connection>, ToolError> {
        let mut setup = WorkerSetup { terminal: true, ..self.requirements.setup(within) };
        if owner == TerminalOwner::User {
            setup.environment = None;
        }
        let connection = self.connect(&setup, within).await?;
        if setup.limits.is_some() {
            let mut pool = self.pool.lock();
            pool.terminals.retain(|terminal| terminal.strong_count() > 0);
            pool.terminals.push(Arc::downgrade(&connection));
        }
        Ok(connection)
    }

    /// Whether a confined terminal is open, or a worker that was replaced still runs something.
    pub fn has_others_running(&self) -> bool {
        let pool = self.pool.lock();
        let mut terminals = pool.terminals.iter().filter_map(Weak::upgrade);
        !pool.retired.is_empty() || terminals.any(|terminal| terminal.is_open())
    }

    /// Like [`Self::shared`], for work that a worker can do although its rules are out of date.
    pub async fn latest(&self, within: &Confinement) -> Result<Arc<Connection>, ToolError> {
        let slot = self.pool.lock().slot(key_of(self.requirements.setup(within), within));
        let worker = slot.lock().await.clone();
        match worker.filter(|worker| worker.is_open()) {
            Some(worker) => Ok(worker),
            None => self.shared(within).await,
        }
    }

    /// Whether [`Self::latest`] would have no worker to start.
    pub fn is_serving(&self, within: &Confinement) -> bool {
        let key = key_of(self.requirements.setup(within), within);
        let Some(slot) = self.pool.lock().serving.get(&key).cloned() else { return false };
        slot.try_lock().is_ok_and(|worker| worker.as_ref().is_some_and(|it| it.is_open()))
    }

    pub fn is_kept_terminal(&self, worker: &Arc<Connection>) -> bool {
        self.unconfined.lock().terminals.iter().any(|kept| Arc::ptr_eq(kept, worker))
    }

    /// Lets the processes that were detached with full access outlive [`Self::end`], and names them.
    pub async fn release(&self) -> Vec<DetachedProcess> {
        if !self.starter.machine_lasts() {
            return Vec::new();
        }
        let workers = Vec::from_iter(self.unconfined.lock().all.iter().filter_map(Weak::upgrade));
        task::join_all(workers.into_iter().map(release)).await.into_iter().flatten().collect()
    }

    /// Starts a worker only to hear how it is confined.
    pub async fn trial(&self) -> io::Result<Option<Enforcement>> {
        Ok(self.starter.start(&self.requirements.trial(), &self.lifetime).await?.1)
    }

    /// Returns once the workers, and all that they started, have gone.
    pub async fn end(&self) {
        self.lifetime.end().await;
    }

    async fn connect(
        &self,
        setup: &WorkerSetup,
        within: &Confinement,
    ) -> Result<Arc<Connection>, ToolError> {
        let started = self.starter.start(setup, &self.lifetime).await;
        let (connection, enforcement) = started.map_err(|error| {
            let message = format!("cannot start the process that runs commands: {error}");
            ToolError::new("WORKER_LOST", message)
        })?;
        SandboxRequirements::accept(setup, enforcement)?;
        // The user's own terminal takes all that runs in it along when it ends.
        if setup.limits.is_none() && setup.environment.is_some() {
            let mut unconfined = self.unconfined.lock();
            unconfined.terminals.retain(|worker| worker.is_open());
            unconfined.all.retain(|worker| worker.strong_count() > 0);
            unconfined.all.push(Arc::downgrade(&connection));
            if setup.terminal {
                unconfined.terminals.push(connection.clone());
            }
        }
        if setup.has_proxy() {
            let (egress, session) = (self.egress.clone(), within.session.clone());
            task::spawn(proxy::serve(
                connection.extension(),
                egress,
                self.proxies.clone(),
                session,
            ));
        }
        Ok(connection)
    }
}

impl Workers {
    /// It is a large part of an idle task's memory, and all that it knows is on the disk.
    pub fn end_idle_store(&self) {
        if let Ok(mut slot) = self.store.try_lock() {
            // Whoever else holds it has a call in flight.
            slot.take_if(|worker| Arc::strong_count(worker) == 1);
        }
    }

    /// Ends each lasting worker that the next call could start again with nothing lost.
    pub async fn end_replaceable(self: Arc<Self>) {
        trim(self.pool.clone()).await;
        // What runs under those is judged against the old bytes that a lasting worker keeps.
        if self.has_others_running() {
            return;
        }
        let slots = Vec::from_iter(self.pool.lock().serving.values().cloned());
        for slot in slots {
            let Ok(mut slot) = slot.try_lock() else { continue };
            // Whoever else holds it has a call in flight, such as a job or a language server.
            if let Some(worker) = &*slot
                && Arc::strong_count(worker) == 1
                && is_replaceable(worker).await
            {
                *slot = None;
            }
        }
    }
}

#[async_trait]
impl StoreWorker for Workers {
    async fn ask(&self, request: Vec<u8>) -> anyhow::Result<Bytes> {
        let mut slot = self.store.lock().await;
        let worker = match slot.clone().filter(|worker| worker.is_open()) {
            Some(worker) => worker,
            None => {
                let environment = Some(EnvironmentRules::default());
                let setup = WorkerSetup { environment, store: true, ..WorkerSetup::default() };
                let started = self.starter.start(&setup, &self.lifetime).await;
                let (worker, _) =
                    started.context("cannot start the process that keeps checkpoints")?;
                slot.insert(worker).clone()
            }
        };
        drop(slot);
        let mut call = worker.call(&WorkerRequest::Store, request.into())?;
        match call.reply().await {
            Ok((WorkerReply::Relayed, answer)) => Ok(answer),
            Err(error) if error.code != "WORKER_LOST" => Err(error.into()),
            _ => {
                call.hang_up();
                Err(StoreWorkerLost.into())
            }
        }
    }
}

async fn release(worker: Arc<Connection>) -> Vec<DetachedProcess> {
    let Ok(mut call) = worker.call(&WorkerRequest::Release, Bytes::new()) else {
        return Vec::new();
    };
    match timeout(RELEASE_LIMIT, call.reply()).await {
        Ok(Ok((WorkerReply::Released(survivors), _))) => survivors,
        _ => Vec::new(),
    }
}

/// One that does not say is kept.
async fn is_replaceable(worker: &Arc<Connection>) -> bool {
    let Ok(mut call) = worker.clone().call(&WorkerRequest::IsReplaceable, Bytes::new()) else {
        return false;
    };
    matches!(timeout(CHECK_LIMIT, answer::<bool>(&mut call)).await, Ok(Ok((true, _))))
}

async fn is_spent(worker: &Arc<Connection>) -> bool {
    health(worker).await.is_none_or(|it| it.idle)
}

/// `None` if the worker has gone, or is given up on.
async fn health(worker: &Arc<Connection>) -> Option<Health> {
    let mut call = worker.clone().call(&WorkerRequest::Check, Bytes::new()).ok()?;
    if let Ok(Ok((WorkerReply::Health(health), _))) = timeout(CHECK_LIMIT, call.reply()).await {
        return Some(health);
    }
    call.hang_up();
    None
}
