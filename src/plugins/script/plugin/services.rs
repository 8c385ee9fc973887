//! Services and events of the plugins' own. Each plugin has its runtime, so these carry JSON.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, Callback};
use crate::kernel::{Context, Emit, Event, Parallel, Serial};
use crate::seams::scripts::{ScriptError, ScriptFault, Thrown};

/// Less than the caller may go without a pause, so that the error names the method.
const RETURNING: Duration = Duration::from_secs(4);

pub fn provide(ctx: &Context, callback: Callback, name: &str) -> anyhow::Result<()> {
    Ok(ctx.provide_as(name, Arc::new(callback))?)
}

/// Whose service it is, or `null` if there is none.
pub fn lookup(ctx: &Context, name: &str) -> Value {
    let script = ctx.get_as::<Callback>(name).map(|_| "script");
    script.or_else(|| ctx.has(name).then_some("dsh")).into()
}

/// Calls whose method has returned a promise, by the caller's number for each.
pub type PendingPromises = Mutex<HashMap<u32, BoxFuture<'static, CallResult>>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Begun {
    Returned(Value),
    Promised,
    /// It was only read, and is no field.
    Method,
}

/// Holds the caller's thread until the method returns, so that one which is not async stays so.
/// With `null` for arguments, the member is read.
pub fn call(
    bridge: &PluginBridge,
    call_context: &CallContext,
    (number, name, method, arguments): (u32, String, String, Value),
) -> CallResult {
    let service = bridge.ctx.get_as::<Callback>(&name);
    let callback = service.with_context(|| bridge.ctx.why_missing(&name))?;
    let call_context = CallContext {
        cancel: call_context.cancel.clone(),
        ..CallContext::of(call_context.agent.as_ref())
    };
    let call_frame = callback.enter(call_context);
    let calling = timeout(RETURNING, call_frame.call("call", json!([method, arguments])));
    let begun = bridge.runtime.block_on(calling).unwrap_or_else(|_| {
        let message = format!("it did not return in {RETURNING:?}; does it call its caller?");
        Err(ScriptError::new(ScriptFault::Timeout, message))
    });
    let thrown = move |error: ScriptError| {
        let message = callback.blame(&format!("`{name}.{method}`"), &error);
        Thrown::new("Error", message).with("code", error.code)
    };
    let begun = begun.map_err(&thrown)?;
    if matches!(begun, Begun::Promised) {
        let settling = async move { call_frame.call("settle", json!([])).await.map_err(thrown) };
        bridge.promised.lock().insert(number, Box::pin(settling));
    }
    Ok(json!(begun))
}

pub async fn settle(bridge: &PluginBridge, number: u32) -> CallResult {
    let settling = bridge.promised.lock().remove(&number);
    settling.context("there is no such call")?.await
}

#[derive(Serialize, Deserialize)]
pub struct Custom {
    name: String,
    arguments: Value,
    /// The plugin that sent it, which has called its own listeners itself.
    #[serde(skip)]
    origin: Option<Arc<PluginBridge>>,
}

impl Event for Custom {
    const NAME: &str = "script/event";
}

impl Emit for Custom {}

impl Parallel for Custom {}

impl Serial for Custom {
    type Answer = CallResult;
}

#[derive(Clone)]
struct ScriptListener {
    callback: Callback,
    event: Arc<str>,
}

impl ScriptListener {
    fn hears(&self, custom: &Custom) -> bool {
        let is_own =
            custom.origin.as_ref().is_some_and(|it| Arc::ptr_eq(it, &self.callback.bridge));
        custom.name == *self.event && !is_own
    }

    async fn answer(&self, custom: &Custom) -> anyhow::Result<Value> {
        if !self.hears(custom) {
            return Ok(Value::Null);
        }
        let answer =
            self.callback.call(CallContext::default(), "hear", custom.arguments.clone()).await;
        answer.map_err(|error| anyhow!(self.callback.blame("a listener", &error)))
    }
}

pub fn listen(ctx: &Context, callback: Callback, event: String) {
    let listener = ScriptListener { callback, event: event.into() };
    ctx.on_parallel(listener.clone(), |it: ScriptListener, custom: Arc<Custom>| async move {
        it.answer(&custom).await.map(drop)
    });
    ctx.on_serial(listener.clone(), |it: ScriptListener, custom: Arc<Custom>| async move {
        match it.answer(&custom).await {
            Ok(Value::Null | Value::Bool(false)) => None,
            answer => Some(answer.map_err(Thrown::from)),
        }
    });
    ctx.on(move |custom: &Custom| {
        if listener.hears(custom) {
            listener.callback.tell(&custom.name, CallContext::default(), custom.arguments.clone());
        }
    });
}

pub fn emit(bridge: &Arc<PluginBridge>, custom: Custom) {
    bridge.ctx.emit(&Custom { origin: Some(bridge.clone()), ..custom });
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Parallel,
    Serial,
}

pub async fn dispatch(bridge: &Arc<PluginBridge>, (mode, custom): (Mode, Custom)) -> CallResult {
    let custom = Custom { origin: Some(bridge.clone()), ..custom };
    match mode {
        Mode::Parallel => Ok(bridge.ctx.parallel(custom).await?.into()),
        Mode::Serial => bridge.ctx.serial(custom).await.unwrap_or(Ok(Value::Null)),
    }
}
