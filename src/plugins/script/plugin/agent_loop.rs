//! A script in place of the agent loop. It decides which steps a turn has; each is logged as ever.

use std::sync::Arc;

use anyhow::anyhow;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::agents::Said;
use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, Callback, CallbackRole};
use crate::core::agent::{AgentLoop, Step, Steps, Turn, TurnStopping};
use crate::kernel::Context;
use crate::log::{self, Aborter, EndReason, Failure, FailureCode, Message, ToolCall, ToolSchema};
use crate::seams::scripts::Thrown;
use crate::seams::tools::{GATEWAY, Guard, RUN_CODE, ToolError};

/// The tools through which others are reached. Each call through one is checked by itself.
const GATEWAYS: [&str; 2] = [GATEWAY, RUN_CODE];

/// Locked while a step runs, so steps never overlap one another or the turn's end.
pub struct TurnProgress {
    turn: Turn,
    steps: u32,
    /// What the next step begins with.
    input: Vec<Message>,
    /// No step follows one that ended the turn, whatever the script catches.
    ended: Option<EndReason>,
}

pub fn provide(ctx: &Context, callback: Callback) -> anyhow::Result<()> {
    Ok(ctx.provide::<dyn AgentLoop>(Arc::new(callback))?)
}

#[async_trait]
impl AgentLoop for Callback {
    async fn run(&self, turn: &Turn, input: Vec<Message>) -> Result<(), EndReason> {
        let heard = json!([{ "agent": turn.agent, "number": turn.number, "input": input }]);
        let progress = TurnProgress { turn: turn.clone(), steps: 0, input, ended: None };
        let progress = Arc::new(Mutex::new(progress));
        let call_context = CallContext {
            role: CallbackRole::Loop(progress.clone()),
            ..CallContext::during(&turn.step(1))
        };
        let ran = self.call::<Value>(call_context, "run", heard).await;
        let ended = progress.lock().await.ended.replace(EndReason::Completed);
        match (ran, ended) {
            _ if turn.cancel.is_cancelled() => Err(EndReason::Aborted { reason: Aborter::User }),
            (_, Some(reason)) if !matches!(reason, EndReason::Aborted { .. }) => Err(reason),
            (Err(error), _) => {
                Err(Failure::new(FailureCode::Plugin, self.blame("the loop", &error)).into())
            }
            (Ok(_), ended) => ended.map_or(Ok(()), Err),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Advance {
    Step {
        say: Option<Said>,
        tools: Option<Vec<String>>,
    },
    /// Whether the user or another plugin has more for this turn.
    Owed,
}

pub async fn advance(
    bridge: &PluginBridge,
    call_context: &CallContext,
    advance: Advance,
) -> CallResult {
    let over = || Thrown::from(anyhow!("the turn is over"));
    let CallbackRole::Loop(progress) = &call_context.role else { return Err(over()) };
    let TurnProgress { turn, steps, input, ended } = &mut *progress.lock().await;
    if ended.is_some() || call_context.cancel.is_cancelled() {
        return Err(over());
    }
    let step = |number| Step { cancel: call_context.cancel.clone(), ..turn.step(number) };
    input.extend(turn.agent.claim_steering());
    let Advance::Step { say, tools } = advance else {
        if input.is_empty() {
            input.extend(turn.agent.ctx().serial(TurnStopping(step(*steps))).await);
        }
        return Ok((!input.is_empty()).into());
    };
    input.extend(say.map(|said| said.context(&bridge.id)));
    let taker = bridge.need::<dyn Steps>()?;
    *steps += 1;
    match take(&*taker, &step(*steps), std::mem::take(input), tools).await {
        Ok(calls) => Ok(report(turn, &calls)),
        Err(reason) => Err(anyhow!(ended.insert(reason).trouble().unwrap_or_default()).into()),
    }
}

async fn take(
    taker: &dyn Steps,
    step: &Step,
    input: Vec<Message>,
    tools: Option<Vec<String>>,
) -> Result<Vec<ToolCall>, EndReason> {
    let Some(tools) = tools else { return taker.take(step, input, &|all| all).await };
    // A model can call a tool that it was not offered.
    let (fence, allowed) = (step.agent.ctx().part(), tools.clone());
    fence.on_bail(move |Guard(call)| {
        let message = format!("`{}` is not available in this step", call.name);
        let may_run = allowed.contains(&call.name) || GATEWAYS.contains(&&*call.name);
        (!may_run).then(|| ToolError::new("TOOL_DENIED", message))
    });
    let offer = |mut all: Vec<Arc<ToolSchema>>| {
        let some_are_listed = tools.iter().any(|name| all.iter().all(|it| it.name != *name));
        all.retain(|it| {
            tools.contains(&it.name) || GATEWAYS.contains(&&*it.name) && some_are_listed
        });
        all
    };
    let taken = taker.take(step, input, &offer).await;
    fence.close().await;
    taken
}

fn report(turn: &Turn, calls: &[ToolCall]) -> Value {
    turn.agent.session().history(|history| {
        let reply = history.messages().rfind(|it| it.role == log::Role::Assistant);
        let call = |call: &ToolCall| {
            let mut results = history.messages().rev().filter_map(|message| message.result());
            let result = results.find(|result| result.tool_call_id == call.id);
            json!({
                "name": call.name,
                "arguments": call.arguments,
                "isError": result.is_none_or(|result| result.is_error),
                "text": result.map(|result| result.text()).unwrap_or_default(),
            })
        };
        let text = reply.map(|reply| reply.text()).unwrap_or_default();
        json!({ "text": text, "calls": Vec::from_iter(calls.iter().map(call)) })
    })
}
