//! The running workers: one that lasts for each confinement, and one for each terminal.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::connection::{Connection, Lifetime};
use super::protocol::Setup;
use super::sandbox::Terms;
use super::starter::{Inode, Starter};
use crate::kernel::Service;
use crate::seams::sandbox::{Confinement, Enforcement};
use crate::seams::subprocess::Secrets;
use crate::seams::tools::ToolError;

pub struct Workers {
    starter: Arc<dyn Starter>,
    terms: Terms,
    shared: Mutex<HashMap<Key, Arc<Connection>>>,
    lifetime: Lifetime,
}

impl Service for Workers {
    const NAME: &str = "workers";
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    setup: Setup,
    fingerprint: Vec<Inode>,
}

impl Workers {
    pub fn new(starter: Arc<dyn Starter>, terms: Terms) -> Self {
        Self { starter, terms, shared: Mutex::default(), lifetime: Lifetime::default() }
    }

    /// The lasting worker for a confinement, started afresh if it has died.
    pub async fn shared(&self, within: &Confinement) -> Result<Arc<Connection>, ToolError> {
        let setup = self.terms.setup(within);
        let mut shared = self.shared.lock().await;
        let key = Key { fingerprint: self.starter.fingerprint(&setup), setup };
        if let Some(open) = shared.get(&key).filter(|connection| connection.is_open()) {
            return Ok(open.clone());
        }
        let connection = self.connect(&key.setup, Secrets::Withheld).await?;
        shared.insert(key, connection.clone());
        Ok(connection)
    }

    /// A worker with one PTY, which ends with its connection.
    pub async fn terminal(
        &self,
        within: &Confinement,
        secrets: Secrets,
    ) -> Result<Arc<Connection>, ToolError> {
        self.connect(&Setup { terminal: true, ..self.terms.setup(within) }, secrets).await
    }

    /// Starts a worker only to hear how it is confined.
    pub async fn trial(&self, setup: &Setup) -> io::Result<Option<Enforcement>> {
        Ok(self.starter.start(setup, Secrets::Withheld, &self.lifetime).await?.1)
    }

    /// Returns once the workers, and all that they started, have gone.
    pub async fn end(&self) {
        self.lifetime.end().await;
    }

    async fn connect(&self, setup: &Setup, secrets: Secrets) -> Result<Arc<Connection>, ToolError> {
        let started = self.starter.start(setup, secrets, &self.lifetime).await;
        let (connection, enforcement) = started.map_err(|error| {
            let message = format!("cannot start the process that runs commands: {error}");
            ToolError::new("WORKER_LOST", message)
        })?;
        Terms::accept(setup, enforcement)?;
        Ok(connection)
    }
}
