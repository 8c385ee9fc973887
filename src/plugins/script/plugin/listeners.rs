//! `ctx.on`: which of the kernel's events stands behind each name.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::call_frame::{CallContext, Callback};
use super::file_versions::version_of;
use super::{adapter, agents, event_names, hooks, services, tool_hooks, tool_results};
use crate::core::agent::{ChooseModel, Created, PreStep, RequestFailed, Streamed, TurnStopping};
use crate::core::llm::StreamRequest;
use crate::core::session::Logged;
use crate::kernel::{Context, Event as _};
use crate::plugins::script::AgentClosed;
use crate::seams::approval::ApprovalRequest;
use crate::seams::fs::Observed;
use crate::seams::prompt::Assemble;
use crate::seams::tools::{Execute, Guard, PostExecute, PreExecute, Progress};

/// A session waits for these listeners as it opens, when the user cannot yet interrupt it.
const OPENING: Duration = Duration::from_secs(10);
const RESULT: &str = "tools/result";

pub fn register(ctx: &Context, callback: Callback, event: String) -> anyhow::Result<()> {
    if [Execute::NAME, PostExecute::NAME, RESULT].contains(&&*event) {
        tool_results::want_values(ctx);
    }
    match &*event {
        PreStep::NAME => ctx.intercept(callback, hooks::pre_step),
        Assemble::NAME => ctx.intercept(callback, hooks::assemble),
        ChooseModel::NAME => ctx.intercept(callback, hooks::choose_model),
        StreamRequest::NAME => ctx.intercept(callback, adapter::intercept),
        RequestFailed::NAME => ctx.intercept(callback, hooks::request_failed),
        TurnStopping::NAME => ctx.on_serial(callback, hooks::turn_stopping),
        PreExecute::NAME => ctx.intercept(callback, tool_hooks::pre_execute),
        ApprovalRequest::NAME => ctx.intercept(callback, tool_hooks::approval),
        // The kernel's own guards are synchronous, and a script must not hold up a thread.
        Guard::NAME => ctx.intercept(callback, tool_hooks::guard),
        Execute::NAME => ctx.intercept(callback, tool_hooks::execute),
        PostExecute::NAME => ctx.intercept(callback, tool_hooks::post_execute),
        RESULT => ctx.intercept(callback, tool_hooks::result),
        Created::NAME => ctx.on_parallel(callback, created),
        AgentClosed::NAME => ctx.on(move |it: &AgentClosed| {
            callback.tell(&event, CallContext::of(Some(&it.agent)), json!([it]));
        }),
        Streamed::NAME => ctx.on(move |it: &Streamed| {
            callback.tell(&event, CallContext::of(Some(&it.step.agent)), json!([it]));
        }),
        Observed::NAME => ctx.on(move |it: &Observed| {
            let heard = json!([{ "agent": it.agent }, it.file.path, version_of(&it.file)]);
            callback.tell(&event, CallContext::of(Some(&it.agent)), heard);
        }),
        Progress::NAME => {
            ctx.on(move |it: &Progress| callback.tell(&event, CallContext::default(), json!([it])));
        }
        Logged::NAME => ctx.on(move |it: &Logged| {
            let agent = agents::find(&callback.bridge, &it.session.0).ok();
            callback.tell(&event, CallContext::of(agent.as_ref()), json!([it.session, it.event]));
        }),
        _ => match event_names::why_unheard(&event) {
            Some(why) => callback.bridge.warn(&format!("it listens for `{event}`, which {why}")),
            None => services::listen(ctx, callback, event),
        },
    }
    Ok(())
}

/// It is waited for, so that what it gives the agent is there for the first request.
async fn created(callback: Callback, event: Arc<Created>) -> anyhow::Result<()> {
    let call_context = CallContext::of(Some(&event.agent));
    let hearing = callback.call::<Value>(call_context, "hear", json!([event]));
    if let Ok(Err(error)) = tokio::time::timeout(OPENING, hearing).await {
        callback.bridge.report("its `agent/created` listener", &error);
    }
    Ok(())
}

impl Callback {
    pub fn tell(&self, event: &str, call_context: CallContext, arguments: Value) {
        self.notify(call_context, &format!("its `{event}` listener"), arguments);
    }
}
