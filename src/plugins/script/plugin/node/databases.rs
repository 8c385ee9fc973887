//! `node:sqlite`. A database outside the plugin's own folders is opened by a worker, in the sandbox.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;

use super::files::{absolute, at_home, channel, in_world, place_of, thrown};
use super::places::Place;
use super::{confinement, workspace};
use crate::plugins::script::plugin::bridge::{CallResult, PluginBridge};
use crate::plugins::script::plugin::call_frame::CallContext;
use crate::seams::fs::FileChannel;
use crate::seams::sandbox::SandboxMode;
use crate::seams::scripts::Thrown;
use crate::support::file_calls::{FileAction, FileCall, Reach, SqlCall};
use crate::support::task;

const MOST_OPEN: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SqlRequest {
    id: u32,
    /// Without one it is in memory. It is read only when the database is opened.
    path: Option<PathBuf>,
    read_only: bool,
    call: SqlCall,
}

#[derive(Default)]
pub struct OpenDatabases(Mutex<HashMap<u32, Arc<Database>>>);

struct Database {
    name: String,
    path: PathBuf,
    keeper: Keeper,
    is_read_only: bool,
    /// How to open it again, if only the sandbox of the time made it read-only.
    reopening: Option<SqlCall>,
    runtime: tokio::runtime::Handle,
}

enum Keeper {
    Memory,
    Own(Place),
    Worker(Arc<dyn FileChannel>),
}

pub async fn serve(
    bridge: &PluginBridge,
    call_context: &CallContext,
    SqlRequest { id, path, read_only, call }: SqlRequest,
) -> CallResult {
    let all = &bridge.node.databases.0;
    if matches!(call, SqlCall::Open { .. }) {
        if all.lock().len() >= MOST_OPEN {
            return Err(anyhow!("{MOST_OPEN} databases are open already; close one first").into());
        }
        let opened = Database::open(bridge, call_context, path, read_only, call).await?;
        all.lock().insert(id, opened);
        return Ok(true.into());
    }
    let mut database = all.lock().get(&id).cloned().context("database is not open")?;
    if matches!(call, SqlCall::Close) {
        all.lock().remove(&id);
    } else if let Some(open) = database.reopening.clone()
        && !is_sandbox_read_only(bridge, call_context)?
    {
        let path = Some(database.path.clone());
        database = Database::open(bridge, call_context, path, false, open).await?;
        all.lock().insert(id, database.clone());
    }
    database.perform(bridge, call_context, call).await
}

fn is_sandbox_read_only(bridge: &PluginBridge, call_context: &CallContext) -> anyhow::Result<bool> {
    Ok(confinement(bridge, call_context)?.mode == SandboxMode::ReadOnly)
}

impl Database {
    async fn open(
        bridge: &PluginBridge,
        call_context: &CallContext,
        path: Option<PathBuf>,
        wants_read_only: bool,
        open: SqlCall,
    ) -> Result<Arc<Self>, Thrown> {
        let workspace = workspace(bridge, call_context);
        let path = path.map(|path| absolute(&workspace, &path)).transpose()?;
        let keeper = match &path {
            None => Keeper::Memory,
            Some(path) => match place_of(bridge, &workspace, path, !wants_read_only).await? {
                Place::World => Keeper::Worker(channel(bridge, call_context).await?),
                own => Keeper::Own(own),
            },
        };
        let is_held_back = !wants_read_only
            && matches!(keeper, Keeper::Worker(_))
            && is_sandbox_read_only(bridge, call_context)?;
        let database = Self {
            name: uuid::Uuid::new_v4().to_string(),
            path: path.unwrap_or_default(),
            keeper,
            is_read_only: wants_read_only || is_held_back,
            reopening: is_held_back.then(|| open.clone()),
            runtime: bridge.runtime.clone(),
        };
        database.perform(bridge, call_context, open).await?;
        Ok(Arc::new(database))
    }

    fn file_call(&self, call: SqlCall, is_read_only: bool) -> FileCall {
        let action = FileAction::Sql { database: self.name.clone(), call, is_read_only };
        FileCall { path: self.path.clone(), action }
    }

    async fn perform(
        &self,
        bridge: &PluginBridge,
        call_context: &CallContext,
        call: SqlCall,
    ) -> CallResult {
        let outcome = match &self.keeper {
            Keeper::Memory => {
                let databases = bridge.node.files.databases.clone();
                let name = self.name.clone();
                let is_read_only = self.is_read_only;
                let perform = move || databases.perform(&name, None, call, is_read_only);
                return task::spawn_blocking(perform).await?.map_err(thrown);
            }
            Keeper::Own(place) => {
                let call = self.file_call(call, self.is_read_only);
                at_home(bridge, place.clone(), call, Bytes::new()).await?
            }
            Keeper::Worker(channel) => {
                // The worker keeps the rights that it began with, whatever the mode is now.
                let is_read_only = self.is_read_only || is_sandbox_read_only(bridge, call_context)?;
                let call = self.file_call(call, is_read_only);
                in_world(bridge, call_context, &**channel, call, Bytes::new()).await?
            }
        };
        Ok(serde_json::from_slice(&outcome.map_err(thrown)?.1)?)
    }
}

/// A worker outlives the plugin, and would keep the database's locks.
impl Drop for Database {
    fn drop(&mut self) {
        if let Keeper::Worker(channel) = &self.keeper {
            let channel = channel.clone();
            let close = self.file_call(SqlCall::Close, true);
            let _runtime = self.runtime.enter();
            task::spawn(async move {
                // If the worker has gone, so has the database.
                let _ = channel.call(close, Reach::default(), Bytes::new()).await;
            });
        }
    }
}
