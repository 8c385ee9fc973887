//! What the model and the user are each told when the sandbox has denied a call something.

use crate::seams::plan::PlanMode;
use crate::seams::sandbox::{Denial, JUSTIFICATION, PERMISSIONS, SandboxMode};
use crate::seams::tools::{Access, Execution};

pub fn for_model(denial: &Denial, call: &Execution) -> String {
    if PlanMode::holds_for(call.agent()) {
        return format!("[sandbox: {denial}. That holds in plan mode; finish the plan first]");
    }
    let wider = match denial {
        Denial::Host(_) => {
            return format!("[sandbox: {denial}. Do without it, or ask the user to allow it]");
        }
        Denial::Files(SandboxMode::ReadOnly) => {
            r#""workspace-write" ("danger-full-access" outside the workspace)"#
        }
        _ => r#""danger-full-access""#,
    };
    let how = match call.access {
        Access::Write => {
            format!("repeat this call with {PERMISSIONS}: {wider} and a {JUSTIFICATION}")
        }
        _ => "ask the user to switch the sandbox mode".to_owned(),
    };
    format!("[sandbox: {denial}. If it is needed, {how}]")
}

pub fn for_user(denial: &Denial, access: Access) -> String {
    let what = match denial {
        Denial::Files(_) => "The sandbox denied access",
        Denial::Network(_) => "The sandbox has the network off",
        Denial::Host(why) => return format!("Sandbox: {why}.\n/network changes the list."),
    };
    let command = if matches!(denial, Denial::Files(_)) { "/sandbox" } else { "/network" };
    match access {
        Access::Write => format!("{what}.\nThe model can ask you, or use {command}."),
        _ => format!("{what}.\nTo allow it, use {command}."),
    }
}
