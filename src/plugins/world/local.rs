//! Starts workers on this machine.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io};

use async_trait::async_trait;
use tokio::process::Command;

use super::connection::{Connection, Lifetime};
use super::protocol::{WORKER_FLAG, WorkerSetup};
use super::starter::Starter;
use crate::seams::sandbox::Enforcement;
use crate::seams::subprocess::Secrets;
use crate::support::child::is_inherited;

pub struct Local;

#[async_trait]
impl Starter for Local {
    async fn start(
        &self,
        setup: &WorkerSetup,
        secrets: Secrets,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Connection>, Option<Enforcement>)> {
        let mut command = Command::new(this_binary()?);
        command.arg0("dsh").arg(WORKER_FLAG).arg(serde_json::to_string(setup)?);
        if secrets == Secrets::Withheld {
            // What the worker never had, no command can get from it.
            command.env_clear().envs(env::vars_os().filter(|(name, _)| is_inherited(name)));
        }
        Connection::start(command, lifetime).await
    }
}

/// On Linux it is the running image, even after an upgrade has replaced the file.
pub fn this_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}
