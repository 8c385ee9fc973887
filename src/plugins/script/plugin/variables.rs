//! `process.env`: the variables that a plugin can see.

use std::collections::BTreeSet;

use anyhow::bail;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::bridge::{CallResult, PluginBridge};
use super::call_frame::CallContext;
use super::consent::Need;
use crate::plugins::script::permits;
use crate::seams::credentials::Credentials;
use crate::seams::scripts::Manifest;

/// These say where things are and how to show them. Every plugin sees them, and `DSH_HOME`.
const HARMLESS: [&str; 21] = [
    "CI",
    "COLORTERM",
    "DEBUG",
    "FORCE_COLOR",
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "NODE_ENV",
    "NO_COLOR",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

/// Those that were read during the import, before the plugin could declare any.
#[derive(Default)]
pub struct EarlyVariables(Mutex<BTreeSet<String>>);

impl EarlyVariables {
    pub fn check(&self, manifest: &Manifest) -> anyhow::Result<()> {
        let read = self.0.lock();
        let undeclared = read.iter().find(|name| !manifest.permissions.env.contains(name));
        match undeclared {
            Some(name) if !manifest.asks_at_first_use => bail!(permits::unseen(name).message),
            _ => Ok(()),
        }
    }
}

/// Blocks while the user is asked. Programs for Node do not expect this to throw, so only a plugin
/// that declares its variables gets an error for another.
pub fn read(bridge: &PluginBridge, call_context: &CallContext, name: String) -> CallResult {
    let launch = &bridge.engine.launch;
    if name == "DSH_HOME" {
        return Ok(launch.home.to_string_lossy().into());
    }
    let value = launch.env.get(&name);
    if HARMLESS.contains(&name.as_str()) {
        return Ok(value.into());
    }
    let is_importing = bridge.consent.is_importing();
    if is_importing {
        bridge.early_variables.0.lock().insert(name.clone());
    }
    let is_lenient = is_importing || bridge.consent.asks_at_first_use();
    if is_lenient && value.is_none() {
        return Ok(Value::Null);
    }
    match bridge.runtime.block_on(bridge.require(call_context, Need::Variable(&name))) {
        Ok(()) => Ok(value.into()),
        Err(_) if is_lenient => Ok(Value::Null),
        Err(denial) => Err(denial),
    }
}

/// Whether the plugin only hands on to a command what the command's own world sets anyway.
pub fn is_inherited(bridge: &PluginBridge, name: &str, value: &str) -> bool {
    let is_the_worlds = HARMLESS.contains(&name) || permits::chooses_code(name);
    is_the_worlds && bridge.engine.launch.env.get(name) == Some(value)
}

/// `ctx.credentials`. A stored key needs the same grant as a variable of its name.
pub async fn credential(
    bridge: &PluginBridge,
    call_context: &CallContext,
    name: String,
) -> CallResult {
    let Some(key) = bridge.need::<dyn Credentials>()?.resolve(&name).await else {
        return Ok(Value::Null);
    };
    bridge.require(call_context, Need::Variable(&name)).await?;
    Ok(key.expose().into())
}

/// Those that a loop over `process.env` finds. It asks for none.
pub fn names(bridge: &PluginBridge) -> Value {
    let mut names = bridge.permissions().env;
    if bridge.consent.asks_at_first_use() {
        names.extend(HARMLESS.map(str::to_owned));
    }
    json!(names)
}
