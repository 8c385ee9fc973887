//! What Node's modules need of the machine. `runtime/node/` builds them on these calls.

mod children;
mod databases;
mod files;
mod places;

use std::path::PathBuf;
use std::sync::Arc;

use rustix::process::{Pid, getgid, getuid, test_kill_process};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::files::admit;
pub use self::places::json_imports;
use super::agents::{self, interrupted};
use super::bridge::{CallResult, PluginBridge};
use super::call_frame::CallContext;
use super::world::execution_for;
use crate::seams::machine::RemoteMachine;
use crate::seams::sandbox::{Confinement, SandboxPolicy};
use crate::support::file_calls::FileCall;

#[derive(Default)]
pub struct NodeState {
    files: files::Files,
    databases: databases::OpenDatabases,
    pub children: children::Children,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeCall {
    Facts,
    Cwd,
    IsAlive(i32),
    /// With the bytes to write, in base64.
    File(FileCall, Option<String>),
    Sql(databases::SqlRequest),
    Child(u32, children::ChildCall),
}

/// On the script's own thread, which alone stands still meanwhile.
pub fn serve_now(
    bridge: &Arc<PluginBridge>,
    call_context: Arc<CallContext>,
    call: NodeCall,
) -> CallResult {
    let waits_for_command = matches!(call, NodeCall::Child(_, children::ChildCall::Next));
    bridge.node.children.is_awaited.send_replace(waits_for_command);
    let result = bridge.runtime.block_on(serve(bridge, call_context, call));
    bridge.node.children.is_awaited.send_replace(false);
    result
}

pub async fn serve(
    bridge: &Arc<PluginBridge>,
    call_context: Arc<CallContext>,
    call: NodeCall,
) -> CallResult {
    let serving = async {
        match call {
            NodeCall::Facts => Ok(facts()),
            NodeCall::Cwd => Ok(workspace(bridge, &call_context).to_string_lossy().into()),
            NodeCall::IsAlive(pid) => Ok(is_alive(pid).into()),
            NodeCall::File(call, data) => files::serve(bridge, &call_context, call, data).await,
            NodeCall::Sql(request) => databases::serve(bridge, &call_context, request).await,
            NodeCall::Child(id, call) => children::serve(bridge, call_context, id, call).await,
        }
    };
    // Esc ends a question and a command, but lets a write that has begun finish.
    bridge.handle.closed().run_until_cancelled(serving).await.ok_or_else(interrupted)?
}

fn facts() -> Value {
    let system = rustix::system::uname();
    let arch = match std::env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    json!({
        "pid": std::process::id(),
        "uid": getuid().as_raw(),
        "gid": getgid().as_raw(),
        "platform": if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS },
        "arch": arch,
        "type": system.sysname().to_string_lossy(),
        "release": system.release().to_string_lossy(),
        "machine": system.machine().to_string_lossy(),
        "hostname": system.nodename().to_string_lossy(),
        "home": std::env::home_dir().unwrap_or_default().to_string_lossy(),
        "cores": std::thread::available_parallelism().map_or(1, usize::from),
    })
}

/// Lock files hold a process id, and their readers ask whether its process is still there.
fn is_alive(pid: i32) -> bool {
    let pid = Some(pid).filter(|pid| *pid > 0).and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// As the execution world names it.
pub fn workspace(bridge: &PluginBridge, call_context: &CallContext) -> PathBuf {
    if let Ok(agent) = agents::current(bridge, call_context) {
        return agent.cwd().to_owned();
    }
    let here = &bridge.engine.launch.cwd;
    match bridge.ctx.get::<RemoteMachine>() {
        Some(remote) => remote.counterpart(here).to_owned(),
        None => here.clone(),
    }
}

pub fn confinement(
    bridge: &PluginBridge,
    call_context: &CallContext,
) -> anyhow::Result<Confinement> {
    let policy = bridge.need::<dyn SandboxPolicy>()?;
    Ok(match execution_for(bridge, call_context) {
        Ok(call) => policy.confinement_of(&call),
        Err(_) => policy.confinement_without_session(&bridge.ctx, &workspace(bridge, call_context)),
    })
}
