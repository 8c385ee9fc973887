//! The user's `deny` rules for paths, which hold for a plugin's files as they do for the model's.

use std::path::Path;

use super::agents;
use super::bridge::PluginBridge;
use super::call_frame::{CallContext, CallbackRole};
use crate::core::other_agents::FileUse;
use crate::seams::approval::Rules;
use crate::seams::tools::ToolError;

/// A listener is held as a tool is, since it too can put what it has read before the model.
pub async fn admit(
    bridge: &PluginBridge,
    call_context: &CallContext,
    path: &Path,
    used: FileUse,
) -> Result<(), ToolError> {
    // The user typed the command, and rules do not judge what the user does.
    if matches!(call_context.role, CallbackRole::Command(_)) {
        return Ok(());
    }
    // Rules belong to a session's workspace, so there are none until one is open.
    let Ok(agent) = agents::current(bridge, call_context) else { return Ok(()) };
    let Some(rules) = agent.ctx().get::<dyn Rules>() else { return Ok(()) };
    rules.admit_file(&agent, path, used).await
}
