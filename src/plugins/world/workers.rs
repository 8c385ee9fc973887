//! The running workers: one that lasts for each confinement, and one for each terminal.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use indexmap::IndexMap;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::connection::{Connection, Lifetime};
use super::protocol::{DetachedProcess, Health, WorkerReply, WorkerRequest, WorkerSetup};
use super::proxy;
use super::sandbox::requirements::SandboxRequirements;
use super::starter::Starter;
use crate::kernel::Service;
use crate::log::SessionId;
use crate::seams::proxy::Proxies;
use crate::seams::sandbox::{Confinement, Egress, Enforcement};
use crate::seams::subprocess::Secrets;
use crate::seams::tools::ToolError;

const CHECK_LIMIT: Duration = Duration::from_secs(20);
const RELEASE_LIMIT: Duration = Duration::from_secs(2);
/// How many lasting workers stay although idle: enough that agents at work do not oust each other's.
const KEPT: usize = 16;

pub struct Workers {
    starter: Arc<dyn Starter>,
    egress: Arc<dyn Egress>,
    proxies: Arc<Proxies>,
    requirements: SandboxRequirements,
    pool: Mutex<Pool>,
    unconfined: parking_lot::Mutex<Unconfined>,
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

#[derive(Default)]
struct Pool {
    /// Sessions share a worker, unless it asks about hosts in the name of one. The least recently
    /// used comes first.
    serving: IndexMap<(WorkerSetup, Option<SessionId>), Arc<Connection>>,
    /// Replaced, and kept for the sake of what they started.
    retired: Vec<Arc<Connection>>,
}

impl Pool {
    /// Ends the workers that are not wanted, unless something that they started still runs.
    async fn trim(&mut self) {
        for old in self.retired.clone() {
            if is_spent(&old).await {
                self.retired.retain(|it| !Arc::ptr_eq(it, &old));
            }
        }
        let mut at = 0;
        while self.serving.len() > KEPT && at < self.serving.len() {
            // Whoever else holds it has a call in flight, or is about to make one.
            if Arc::strong_count(&self.serving[at]) == 1 && is_spent(&self.serving[at]).await {
                self.serving.shift_remove_index(at);
            } else {
                at += 1;
            }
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
            pool: Mutex::default(),
            unconfined: parking_lot::Mutex::default(),
            lifetime: Lifetime::default(),
        }
    }

    /// The lasting worker for a confinement, started afresh if it has died or is out of date.
    pub async fn shared(&self, within: &Confinement) -> Result<Arc<Connection>, ToolError> {
        let setup = self.requirements.setup(within);
        let key = (setup.clone(), setup.has_proxy().then(|| within.session.clone()));
        let mut pool = self.pool.lock().await;
        if let Some(known) = pool.serving.shift_remove(&key) {
            pool.serving.insert(key.clone(), known);
        }
        if let Some(open) = pool.serving.get(&key).filter(|connection| connection.is_open())
            && (setup.limits.is_none() || health(open).await.is_some_and(|it| !it.outdated))
        {
            return Ok(open.clone());
        }
        let connection = self.connect(&setup, within, Secrets::Withheld).await?;
        let replaced = pool.serving.insert(key, connection.clone());
        pool.retired.extend(replaced);
        pool.trim().await;
        Ok(connection)
    }

    /// A worker with one PTY, which ends with its connection unless [`Self::is_kept_terminal`].
    pub async fn terminal(
        &self,
        within: &Confinement,
        secrets: Secrets,
    ) -> Result<Arc<Connection>, ToolError> {
        self.connect(
            &WorkerSetup { terminal: true, ..self.requirements.setup(within) },
            within,
            secrets,
        )
        .await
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
        join_all(workers.into_iter().map(release)).await.into_iter().flatten().collect()
    }

    /// Starts a worker only to hear how it is confined.
    pub async fn trial(&self) -> io::Result<Option<Enforcement>> {
        Ok(self
            .starter
            .start(&self.requirements.trial(), Secrets::Withheld, &self.lifetime)
            .await?
            .1)
    }

    /// Returns once the workers, and all that they started, have gone.
    pub async fn end(&self) {
        self.lifetime.end().await;
    }

    async fn connect(
        &self,
        setup: &WorkerSetup,
        within: &Confinement,
        secrets: Secrets,
    ) -> Result<Arc<Connection>, ToolError> {
        let started = self.starter.start(setup, secrets, &self.lifetime).await;
        let (connection, enforcement) = started.map_err(|error| {
            let message = format!("cannot start the process that runs commands: {error}");
            ToolError::new("WORKER_LOST", message)
        })?;
        SandboxRequirements::accept(setup, enforcement)?;
        // The user's own terminal takes all that runs in it along when it ends.
        if setup.limits.is_none() && secrets == Secrets::Withheld {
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
            tokio::spawn(proxy::serve(
                connection.extension(),
                egress,
                self.proxies.clone(),
                session,
            ));
        }
        Ok(connection)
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
