//! Services and events of the plugins' own. Each plugin has its runtime, so these carry JSON.

use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bridge::{Answered, Bridge};
use super::scene::{Callback, Stage};
use crate::kernel::{Context, Emit, Event, Parallel, Serial};
use crate::seams::scripts::Thrown;

#[derive(Deserialize)]
pub struct Spec {
    name: String,
    /// Its members that are not functions, as they were when it was provided.
    data: Value,
}

struct ScriptService {
    callback: Callback,
    data: Value,
}

pub fn provide(ctx: &Context, callback: Callback, Spec { name, data }: Spec) -> anyhow::Result<()> {
    Ok(ctx.provide_as(&name, Arc::new(ScriptService { callback, data }))?)
}

/// A script's service gives its data, one of ours `true`, and one that is missing `false`.
pub fn lookup(ctx: &Context, name: &str) -> Value {
    ctx.get_as::<ScriptService>(name).map_or_else(|| ctx.has(name).into(), |it| it.data.clone())
}

pub async fn call(
    bridge: &Bridge,
    stage: &Stage,
    (name, method, arguments): (String, String, Value),
) -> Answered {
    let service = bridge.ctx.get_as::<ScriptService>(&name);
    let callback = &service.with_context(|| bridge.ctx.why_missing(&name))?.callback;
    let stage = Stage { cancel: stage.cancel.clone(), ..Stage::of(stage.agent.as_ref()) };
    callback.call(stage, "call", json!([method, arguments])).await.map_err(|error| {
        let message = callback.blame(&format!("`{name}.{method}`"), &error);
        Thrown::new("Error", message).with("code", error.code)
    })
}

#[derive(Serialize, Deserialize)]
pub struct Custom {
    name: String,
    arguments: Value,
    /// The plugin that sent it, which has called its own listeners itself.
    #[serde(skip)]
    origin: Option<Arc<Bridge>>,
}

impl Event for Custom {
    const NAME: &str = "script/event";
}

impl Emit for Custom {}

impl Parallel for Custom {}

impl Serial for Custom {
    type Answer = Answered;
}

#[derive(Clone)]
struct Listener {
    callback: Callback,
    event: Arc<str>,
}

impl Listener {
    fn hears(&self, custom: &Custom) -> bool {
        let is_own =
            custom.origin.as_ref().is_some_and(|it| Arc::ptr_eq(it, &self.callback.bridge));
        custom.name == *self.event && !is_own
    }

    async fn answer(&self, custom: &Custom) -> anyhow::Result<Value> {
        if !self.hears(custom) {
            return Ok(Value::Null);
        }
        let answer = self.callback.call(Stage::default(), "hear", custom.arguments.clone()).await;
        answer.map_err(|error| anyhow!(self.callback.blame("a listener", &error)))
    }
}

pub fn listen(ctx: &Context, callback: Callback, event: String) {
    let listener = Listener { callback, event: event.into() };
    ctx.on_parallel(listener.clone(), |it: Listener, custom: Arc<Custom>| async move {
        it.answer(&custom).await.map(drop)
    });
    ctx.on_serial(listener.clone(), |it: Listener, custom: Arc<Custom>| async move {
        match it.answer(&custom).await {
            Ok(Value::Null | Value::Bool(false)) => None,
            answer => Some(answer.map_err(Thrown::from)),
        }
    });
    ctx.on(move |custom: &Custom| {
        if listener.hears(custom) {
            listener.callback.tell(&custom.name, Stage::default(), custom.arguments.clone());
        }
    });
}

pub fn emit(bridge: &Arc<Bridge>, custom: Custom) {
    bridge.ctx.emit(&Custom { origin: Some(bridge.clone()), ..custom });
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Parallel,
    Serial,
}

pub async fn dispatch(bridge: &Arc<Bridge>, (mode, custom): (Mode, Custom)) -> Answered {
    let custom = Custom { origin: Some(bridge.clone()), ..custom };
    match mode {
        Mode::Parallel => Ok(bridge.ctx.parallel(custom).await?.into()),
        Mode::Serial => bridge.ctx.serial(custom).await.unwrap_or(Ok(Value::Null)),
    }
}
