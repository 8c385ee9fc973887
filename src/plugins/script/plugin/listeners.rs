//! `ctx.on`: which of the kernel's events stands behind each name.

use std::sync::Arc;

use serde_json::{Value, json};

use super::call_frame::{CallContext, Callback};
use super::{adapter, agents, hooks, services, tool_hooks};
use crate::core::agent::{ChooseModel, Created, PreStep, RequestFailed, Streamed, TurnStopping};
use crate::core::llm::StreamRequest;
use crate::core::session::Logged;
use crate::kernel::{Context, Event as _};
use crate::seams::approval::ApprovalRequest;
use crate::seams::fs::Observed;
use crate::seams::prompt::Assemble;
use crate::seams::tools::{Execute, Guard, PostExecute, PreExecute, Progress};

/// A name that starts with one of these is never a plugin's own.
const OURS: [&str; 7] =
    ["agent/", "approval/", "fs/", "llm/", "session/", "system-prompt/", "tools/"];

pub fn register(ctx: &Context, callback: Callback, event: String) -> anyhow::Result<()> {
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
        "tools/result" => ctx.intercept(callback, tool_hooks::result),
        Created::NAME => {
            ctx.on_parallel(callback, |it: Callback, created: Arc<Created>| async move {
                it.tell(Created::NAME, CallContext::of(Some(&created.agent)), json!([created]));
                Ok(())
            })
        }
        Streamed::NAME => ctx.on(move |it: &Streamed| {
            callback.tell(&event, CallContext::of(Some(&it.step.agent)), json!([it]));
        }),
        Observed::NAME => ctx.on(move |it: &Observed| {
            let heard = json!([{ "agent": it.agent, "path": it.file.path }]);
            callback.tell(&event, CallContext::of(Some(&it.agent)), heard);
        }),
        Progress::NAME => {
            ctx.on(move |it: &Progress| callback.tell(&event, CallContext::default(), json!([it])));
        }
        Logged::NAME => ctx.on(move |it: &Logged| {
            let agent = agents::find(&callback.bridge, &it.session.0).ok();
            callback.tell(&event, CallContext::of(agent.as_ref()), json!([it.session, it.event]));
        }),
        _ if OURS.iter().any(|prefix| event.starts_with(prefix)) => {
            callback.bridge.warn(&format!("it listens for `{event}`, which dsh never sends"));
        }
        _ => services::listen(ctx, callback, event),
    }
    Ok(())
}

impl Callback {
    pub fn tell(&self, event: &str, call_context: CallContext, arguments: Value) {
        self.notify(call_context, &format!("its `{event}` listener"), arguments);
    }
}
