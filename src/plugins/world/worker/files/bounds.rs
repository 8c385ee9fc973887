//! Holds the file tools to the plan. The kernel does that too wherever the backend can, but this
//! says why, and it also covers what is missing or lies in a writable folder.

use std::path::Path;

use bytes::Bytes;

use crate::plugins::world::protocol::{FaultCode, WorkerFault};
use crate::plugins::world::sandbox::{PathRights, SandboxPlan, git, real};

/// Returns where `path` leads if that is outside the workspace, and otherwise nothing.
pub fn may_read(plan: &SandboxPlan, path: &Path) -> Result<Bytes, WorkerFault> {
    let path = real(path);
    match plan.access(&path) {
        access if access.is_hidden() => Err(refusal("reading", &path, access)),
        _ if plan.is_in_project(&path) => Ok(Bytes::new()),
        _ => Ok(path.display().to_string().into()),
    }
}

/// `path` has no links left in it.
pub fn may_write(plan: &SandboxPlan, path: &Path) -> Result<(), WorkerFault> {
    match plan.access(path) {
        // The plan has no rules for the repositories that are nested in the workspace.
        PathRights::Write if plan.is_confined && git::is_control(path) => {
            Err(refusal("writing", path, PathRights::Guarded))
        }
        PathRights::Write => Ok(()),
        access => Err(refusal("writing", path, access)),
    }
}

fn refusal(verb: &str, path: &Path, access: PathRights) -> WorkerFault {
    let why = match access {
        PathRights::Guarded | PathRights::Restored => {
            ": programs outside the sandbox take their orders from it"
        }
        PathRights::Secret => ": it may hold secrets",
        PathRights::Outside => ": it is outside the workspace, the system and the toolchains",
        PathRights::Read | PathRights::Write | PathRights::Service => "",
    };
    FaultCode::Sandboxed.fault(format!("the sandbox does not allow {verb} {}{why}", path.display()))
}
