//! `ctx.subagents`. They are the same subagents as the model's, with the same limits and sandbox.

use serde::Deserialize;
use serde_json::{Value, json};

use super::agents;
use super::bridge::{CallResult, PluginBridge};
use super::call_frame::CallContext;
use crate::log::SessionId;
use crate::seams::scripts::Thrown;
use crate::seams::subagents::{Assignment, Delegation, Subagents};
use crate::seams::tools::ToolError;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Start(Box<Assignment>),
    Report(SessionId),
    Followup(SessionId, String),
    Interrupt(SessionId),
    List,
}

pub async fn serve(
    bridge: &PluginBridge,
    call_context: &CallContext,
    (parent, order): (String, Order),
) -> CallResult {
    let parent = agents::named(bridge, call_context, &parent)?;
    let delegation = bridge.need::<dyn Delegation>()?;
    let below = bridge.need::<Subagents>()?.below(parent.ctx());
    let thrown =
        |error: ToolError| Thrown::new("SubagentError", error.message).with("code", error.code);
    match order {
        Order::Start(task) => Ok(json!(delegation.assign(&parent, *task).await.map_err(thrown)?)),
        Order::Report(child) => {
            delegation.report(&parent, &child, &call_context.cancel).await.map_err(thrown)
        }
        Order::Followup(child, text) => {
            delegation.follow_up(&parent, &child, &text).map_err(thrown)?;
            Ok(Value::Null)
        }
        Order::Interrupt(id) => {
            if let Some((_, child)) = below.iter().find(|(_, it)| *it.agent.session().id() == id) {
                child.agent.cancel();
            }
            Ok(Value::Null)
        }
        Order::List => {
            let listed = below.iter().map(|(depth, child)| {
                json!({ "id": child.agent.session().id(), "label": child.title, "depth": depth + 1 })
            });
            Ok(listed.collect())
        }
    }
}
