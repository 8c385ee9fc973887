//! Starts workers on this machine.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use async_trait::async_trait;

use super::connection::{Connection, Lifetime};
use super::protocol::{WORKER_FLAG, WorkerSetup};
use super::starter::Starter;
use crate::seams::sandbox::Enforcement;
use crate::support::processes::this_binary;
use crate::support::{file, saved_output};

pub struct Local;

#[async_trait]
impl Starter for Local {
    async fn start(
        &self,
        setup: &WorkerSetup,
        lifetime: &Lifetime,
    ) -> io::Result<(Arc<Connection>, Option<Enforcement>)> {
        if setup.limits.is_some() {
            // Only a folder that exists can be opened to commands. Saving will say if this failed.
            let _ = file::create_folder(saved_output::folder());
        }
        Connection::start(worker_command(setup.clone())?.into(), lifetime).await
    }
}

/// What the worker never had in its environment, no command can get from it.
pub fn worker_command(mut setup: WorkerSetup) -> io::Result<Command> {
    let mut command = Command::new(this_binary()?);
    if let Some(rules) = setup.environment.take() {
        command.env_clear().envs(rules.apply());
    }
    command.arg0("dsh").arg(WORKER_FLAG).arg(serde_json::to_string(&setup)?);
    Ok(command)
}
