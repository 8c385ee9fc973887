//! The user's `deny` rules, which hold for a plugin's files and commands as they do for the model's.

use super::bridge::PluginBridge;
use super::call_frame::{CallContext, CallbackRole};
use super::{agents, node};
use crate::seams::approval::{Action, Rules, Site};
use crate::seams::tools::ToolError;

/// A listener is held as a tool is, since it too can put what it has read before the model.
pub async fn admit(
    bridge: &PluginBridge,
    call_context: &CallContext,
    action: Action<'_>,
) -> Result<(), ToolError> {
    // The user typed the command, and rules do not judge what the user does.
    if matches!(call_context.role, CallbackRole::Command(_)) {
        return Ok(());
    }
    let agent = agents::current(bridge, call_context);
    let (ctx, project) = match &agent {
        Ok(agent) => (agent.ctx().clone(), agent.project().to_owned()),
        Err(_) => (bridge.ctx.clone(), bridge.engine.launch.cwd.clone()),
    };
    let Some(rules) = ctx.get::<dyn Rules>() else { return Ok(()) };
    let within = node::confinement(bridge, call_context)
        .map_err(|error| ToolError::new("RULES_UNCHECKED", format!("{error:#}")))?;
    let workspace = node::workspace(bridge, call_context);
    let site = Site { ctx, project, workspace, within, has_session: agent.is_ok() };
    rules.admit_action(&site, action).await
}
