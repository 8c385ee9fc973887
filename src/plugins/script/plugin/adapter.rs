//! Replies that come from a script: as a model adapter, or as a listener on `llm/stream`. And a
//! script's own questions to a model.

use std::sync::Arc;

use anyhow::anyhow;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::agents::{Said, current, interrupted};
use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, Callback, CallbackRole};
use crate::core::llm::{
    Adapter, Chunk, Chunks, DefaultModel, FinishReason, Llm, ModelInfo, Purpose, Route,
    SideRequest, StreamRequest,
};
use crate::kernel::{Context, Next};
use crate::log::{
    self, CallConfig, Failure, Message, ModelChoice, Request, ToolCall, Usage, WindowSource,
};
use crate::seams::scripts::Thrown;

const DEFAULT_WINDOW: u64 = 128_000;

#[derive(Deserialize)]
pub struct Spec {
    provider: String,
    models: Vec<Model>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    id: String,
    name: Option<String>,
    context_window: Option<u64>,
}

struct ScriptAdapter {
    callback: Callback,
    provider: String,
}

pub fn register(ctx: &Context, callback: Callback, spec: Spec) -> anyhow::Result<()> {
    let llm = callback.bridge.need::<Llm>()?;
    let provider = spec.provider.clone();
    list_models(&callback.bridge, spec);
    let adapter = Arc::new(ScriptAdapter { callback, provider: provider.clone() });
    Ok(llm.adapters.add(ctx, &provider, adapter)?)
}

/// A list may come late, and the adapter stays as it is, since a reply may be under way.
pub fn list_models(bridge: &PluginBridge, spec: Spec) {
    let info = |Model { id, name, context_window }| ModelInfo {
        name: name.unwrap_or_else(|| id.clone()),
        id,
        context_window: context_window.unwrap_or(DEFAULT_WINDOW),
        window_source: context_window.map_or(WindowSource::Guessed, |_| WindowSource::Stated),
    };
    bridge.models.lock().insert(spec.provider, spec.models.into_iter().map(info).collect());
}

#[async_trait]
impl Adapter for ScriptAdapter {
    fn models(&self) -> Vec<ModelInfo> {
        self.callback.bridge.models.lock().get(&self.provider).cloned().unwrap_or_default()
    }

    fn window_source(&self, model: &str) -> WindowSource {
        let listed = self.models().into_iter().find(|it| it.id == model);
        listed.map_or(WindowSource::Guessed, |it| it.window_source)
    }

    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        let ModelChoice { provider, model, reasoning_effort } = choice.clone();
        let listed = self.models().into_iter().find(|it| it.id == model);
        let context_window = listed.map_or(DEFAULT_WINDOW, |it| it.context_window);
        let config = CallConfig { provider, model, max_tokens: None, reasoning_effort };
        Ok(Route { config, wire: Value::Null, context_window })
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        pull(&self.callback, CallContext::default(), json!([request])).await
    }
}

/// A chunk as `runtime/llm.ts` hands it over.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum Yielded {
    TextDelta { text: String },
    ReasoningDelta { text: String },
    ToolCallDelta { index: usize, call: ToolCall },
    Usage { usage: Usage },
    Finish { cut_off: bool, replay_state: Option<Value> },
}

impl From<Yielded> for Chunk {
    fn from(yielded: Yielded) -> Self {
        match yielded {
            Yielded::TextDelta { text } => Self::TextDelta { text },
            Yielded::ReasoningDelta { text } => Self::ReasoningDelta { text },
            Yielded::ToolCallDelta { index, call } => Self::ToolCallDelta { index, call },
            Yielded::Usage { usage } => Self::Usage { usage },
            Yielded::Finish { cut_off, replay_state } => {
                let reason = if cut_off { FinishReason::MaxTokens } else { FinishReason::Stop };
                Self::Finish { reason, replay_state }
            }
        }
    }
}

async fn pull(
    callback: &Callback,
    call_context: CallContext,
    arguments: Value,
) -> Result<Chunks, Failure> {
    let call_frame = callback.enter(call_context);
    let started = call_frame.call::<Value>("start", arguments).await;
    started.map_err(|error| callback.failure("the reply", &error))?;
    let chunks =
        stream::try_unfold((call_frame, callback.clone()), |(call_frame, callback)| async move {
            let error = match call_frame.call::<Option<Yielded>>("pull", json!([])).await {
                Ok(yielded) => {
                    return Ok(yielded.map(|it| (Chunk::from(it), (call_frame, callback))));
                }
                Err(error) => error,
            };
            // The provider's own failure says more than the error that it became in the script.
            if let CallbackRole::Stream(upstream) = &call_frame.call_context.role
                && let Ok(Upstream::Failed(failure)) = upstream.try_lock().as_deref()
            {
                return Err(failure.clone());
            }
            Err(callback.failure("the reply", &error))
        });
    Ok(chunks.boxed())
}

/// What a listener on `llm/stream` wraps.
pub enum Upstream {
    Flowing(Chunks),
    Failed(Failure),
}

pub async fn intercept(
    hook: Callback,
    event: StreamRequest,
    next: Next<StreamRequest>,
) -> Result<Chunks, Failure> {
    let (call_context, arguments) = (CallContext::during(&event.step), json!([event.request]));
    // Nothing is sent until the script asks for the first chunk.
    let upstream = Upstream::Flowing(stream::once(next.run(event)).try_flatten().boxed());
    pull(
        &hook,
        CallContext { role: CallbackRole::Stream(upstream.into()), ..call_context },
        arguments,
    )
    .await
}

pub async fn pass_on(call_context: &CallContext) -> CallResult {
    let CallbackRole::Stream(upstream) = &call_context.role else {
        return Err(anyhow!("the request is over").into());
    };
    let mut upstream = upstream.lock().await;
    let Upstream::Flowing(chunks) = &mut *upstream else { return Ok(Value::Null) };
    match call_context
        .cancel
        .run_until_cancelled(chunks.try_next())
        .await
        .ok_or_else(interrupted)?
    {
        Ok(chunk) => Ok(json!(chunk)),
        Err(failure) => {
            let thrown = Thrown::new("LlmError", &failure.message);
            let thrown = thrown.with("code", failure.code.to_string());
            *upstream = Upstream::Failed(failure);
            Err(thrown)
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Asked {
    messages: Vec<Said>,
    system: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    max_tokens: Option<u64>,
}

pub async fn ask(bridge: &PluginBridge, call_context: &CallContext, asked: Asked) -> CallResult {
    let Asked { messages, system, provider, model, max_tokens } = asked;
    let (agent, models) = (current(bridge, call_context)?, bridge.need::<dyn DefaultModel>()?);
    let usual = models.for_purpose(&agent, Purpose::Subagent)?;
    let choice = match (provider, model) {
        (Some(provider), Some(model)) => ModelChoice { provider, model, reasoning_effort: None },
        (None, Some(model)) => models.named(&model, &usual)?,
        (_, None) => usual,
    };
    let system = system.map(|text| Message { role: log::Role::System, ..Message::user(text) });
    let messages = messages.into_iter().map(|said| said.into_given(&bridge.id));
    let messages = system.into_iter().chain(messages).map(Arc::new).collect();
    let (llm, aside) =
        (bridge.need::<Llm>()?, SideRequest { choice, messages, tools: Vec::new(), max_tokens });
    let answer =
        call_context.cancel.run_until_cancelled(llm.ask(&agent, Purpose::Subagent, aside)).await;
    let answer = answer.ok_or_else(interrupted)?.map_err(|failure| {
        Thrown::new("LlmError", failure.message).with("code", failure.code.to_string())
    })?;
    Ok(json!({ "text": answer.text, "usage": answer.usage, "reason": answer.finish }))
}
