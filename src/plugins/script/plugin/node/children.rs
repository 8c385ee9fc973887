//! `node:child_process`: programs that the plugin was granted, run in the agent's sandbox.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::files::{absolute, admit, place_of};
use super::places::Place;
use super::{confinement, workspace};
use crate::plugins::script::permits;
use crate::plugins::script::plugin::bridge::{CallResult, PluginBridge};
use crate::plugins::script::plugin::call_frame::CallContext;
use crate::plugins::script::plugin::consent::Need;
use crate::plugins::script::plugin::deny_rules;
use crate::plugins::script::plugin::variables::is_inherited;
use crate::seams::approval::Action;
use crate::seams::scripts::Thrown;
use crate::seams::shell::Language;
use crate::seams::subprocess::{Activity, Exit, Process, Spec, Stream, Subprocess};
use crate::seams::tools::{Dialect, Script, ToolError};
use crate::support::task;

const MOST_CHILDREN: usize = 128;
const GRACE: Duration = Duration::from_secs(2);
const INPUT_CHUNK: usize = 1 << 20;

pub struct Children {
    running: Mutex<HashMap<u32, Arc<Child>>>,
    /// Whether the script's thread stands still until a command goes on.
    pub is_awaited: watch::Sender<bool>,
}

impl Default for Children {
    fn default() -> Self {
        Self { running: Mutex::default(), is_awaited: watch::Sender::new(false) }
    }
}

struct Child {
    orders: mpsc::UnboundedSender<Order>,
    events: tokio::sync::Mutex<mpsc::Receiver<CallResult>>,
}

enum Order {
    Write(Vec<u8>),
    EndInput,
    Kill,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ChildCall {
    Start(Start),
    /// Waits for `{ started }`, then `{ stdout }` or `{ stderr }`, and at last `{ ended }`.
    Next,
    /// In base64.
    Write(String),
    EndInput,
    Kill,
    /// Ends it if it still runs.
    Forget,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The program and its arguments, or with `is_script` one line for the shell.
    words: Vec<String>,
    is_script: bool,
    cwd: Option<PathBuf>,
    /// These are set over the world's own.
    env: Vec<(String, String)>,
    has_input: bool,
    timeout_ms: Option<u64>,
}

pub async fn serve(
    bridge: &Arc<PluginBridge>,
    call_context: Arc<CallContext>,
    id: u32,
    call: ChildCall,
) -> CallResult {
    let running = &bridge.node.children.running;
    let child = running.lock().get(&id).cloned();
    let order = match call {
        ChildCall::Start(start) => return begin(bridge, call_context, id, start),
        ChildCall::Next => {
            let child = child.context("the command has ended")?;
            let event = child.events.lock().await.recv().await;
            return event.context("the command has ended")?;
        }
        ChildCall::Forget => return Ok(running.lock().remove(&id).is_some().into()),
        ChildCall::Write(data) => Order::Write(BASE64_STANDARD.decode(data)?),
        ChildCall::EndInput => Order::EndInput,
        ChildCall::Kill => Order::Kill,
    };
    Ok(child.is_some_and(|child| child.orders.send(order).is_ok()).into())
}

fn begin(
    bridge: &Arc<PluginBridge>,
    call_context: Arc<CallContext>,
    id: u32,
    start: Start,
) -> CallResult {
    let mut running = bridge.node.children.running.lock();
    if running.len() >= MOST_CHILDREN {
        return Err(anyhow!("{MOST_CHILDREN} commands are running already").into());
    }
    let (orders, ordered) = mpsc::unbounded_channel();
    let (told, events) = mpsc::channel(4);
    running.insert(id, Arc::new(Child { orders, events: events.into() }));
    let bridge = bridge.clone();
    task::spawn(async move {
        let life = async {
            let timeout = start.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
            let ended = match spawn(&bridge, &call_context, start).await {
                Ok(process) => attend(process, &call_context, timeout, ordered, &told).await,
                Err(refused) => Err(refused),
            };
            // A script that has forgotten the command wants no news of it.
            let _ = told.send(ended).await;
        };
        bridge.handle.closed().run_until_cancelled(life).await;
    });
    Ok(Value::Null)
}

async fn spawn(
    bridge: &PluginBridge,
    call_context: &CallContext,
    Start { mut words, is_script, cwd, mut env, has_input, .. }: Start,
) -> Result<Box<dyn Process>, Thrown> {
    if bridge.consent.is_importing() {
        return Err(anyhow!("no command can run while the plugin is imported").into());
    }
    let first = words.first().context("there is no program to run")?.clone();
    let cwd = folder_for(bridge, call_context, cwd).await?;
    // First, so that the user is not asked to grant what a rule would then refuse.
    let text = if is_script { first.clone() } else { shell_words::join(&words) };
    let folder = Some(cwd.to_string_lossy().into_owned());
    let judged = Script { text, folder, dialect: Dialect::Bash };
    let admitted = deny_rules::admit(bridge, call_context, Action::Run(&judged)).await;
    admitted.map_err(|error| permits::refusal(error.message))?;
    env.retain(|(name, value)| !is_inherited(bridge, name, value));
    if let Some((name, _)) = env.iter().find(|(name, _)| permits::chooses_code(name)) {
        let deed = format!("set {name} for `{first}`, which chooses the code that runs");
        bridge.require(call_context, Need::AnyCommand(&deed)).await?;
    }
    if is_script {
        bridge.require(call_context, Need::Script(&first)).await?;
        let script = permits::script(&bridge.permissions(), &first, Language::Bash)?;
        words = vec!["/bin/sh".to_owned(), "-c".to_owned(), script];
    } else {
        bridge.require(call_context, Need::Command(&words)).await?;
    }
    let program =
        if is_script { permits::words(&first).unwrap_or_default() } else { words.clone() };
    if let Some(placed) = permits::placed(program, &cwd, &workspace(bridge, call_context)) {
        bridge.require(call_context, Need::Command(&placed)).await?;
    }
    let spec = Spec {
        program: words.remove(0),
        args: words,
        cwd,
        env,
        piped_input: has_input,
        unattended: true,
        grace: GRACE,
        ..Spec::default()
    };
    let within = confinement(bridge, call_context)?;
    bridge.need::<dyn Subprocess>()?.spawn(&within, spec).await.map_err(not_started)
}

/// The workspace, the plugin's package, or a folder that it may read.
async fn folder_for(
    bridge: &PluginBridge,
    call_context: &CallContext,
    wanted: Option<PathBuf>,
) -> Result<PathBuf, Thrown> {
    let workspace = workspace(bridge, call_context);
    let Some(wanted) = wanted else { return Ok(workspace) };
    let wanted = absolute(&workspace, &wanted)?;
    if wanted == workspace {
        return Ok(workspace);
    }
    match place_of(bridge, &workspace, &wanted, false).await? {
        Place::Package { path, .. } => Ok(path),
        Place::Data { .. } => {
            let why = "is in the plugin's data folder, which commands cannot see";
            Err(permits::refusal(format!("{} {why}", wanted.display())))
        }
        Place::World => admit(bridge, call_context, wanted, false).await,
    }
}

/// Passes on what the process does, and returns its last event.
async fn attend(
    mut process: Box<dyn Process>,
    call_context: &CallContext,
    timeout: Duration,
    mut orders: mpsc::UnboundedReceiver<Order>,
    told: &mpsc::Sender<CallResult>,
) -> CallResult {
    let mut overdue = std::pin::pin!(tokio::time::sleep(timeout));
    let mut is_timed_out = false;
    let mut is_cancelled = false;
    told.send(Ok(json!({ "started": true }))).await.ok();
    loop {
        // Output is taken only when there is room for it, so a command cannot outrun its reader.
        let next = async { (told.reserve().await, process.next().await) };
        tokio::select! {
            (room, activity) = next => match activity.map_err(not_started)? {
                Activity::Output(stream, bytes) => {
                    let name = if stream == Stream::Stdout { "stdout" } else { "stderr" };
                    let room = room.ok().context("the command was forgotten")?;
                    room.send(Ok(json!({ name: BASE64_STANDARD.encode(bytes) })));
                }
                Activity::Exited(exit) => return Ok(ended(exit, is_timed_out)),
            },
            order = orders.recv() => match order.context("the command was forgotten")? {
                Order::Write(bytes) => {
                    for chunk in bytes.chunks(INPUT_CHUNK) {
                        process.write(chunk.to_vec().into());
                    }
                }
                Order::EndInput => process.end_input(),
                Order::Kill => process.terminate(),
            },
            () = &mut overdue, if !is_timed_out => {
                is_timed_out = true;
                process.terminate();
            }
            () = call_context.cancel.cancelled(), if !is_cancelled => {
                is_cancelled = true;
                process.terminate();
            }
        }
    }
}

fn ended(exit: Exit, is_timed_out: bool) -> Value {
    let ended = match exit {
        Exit::Code(code) => json!({ "status": code, "signal": null, "timedOut": is_timed_out }),
        Exit::Signal(name) => json!({ "status": null, "signal": name, "timedOut": is_timed_out }),
    };
    json!({ "ended": ended })
}

/// Programs look for `ENOENT` to learn that a tool is not installed.
fn not_started(error: ToolError) -> Thrown {
    let (code, errno) = if error.code != "SPAWN_FAILED" {
        ("EIO", libc::EIO)
    } else if error.message.ends_with(&format!("(os error {})", libc::EACCES)) {
        ("EACCES", libc::EACCES)
    } else {
        ("ENOENT", libc::ENOENT)
    };
    Thrown::new("Error", error.message).with("code", code).with("errno", -errno)
}
