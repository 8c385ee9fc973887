//! Holds the file tools to the plan. The kernel does that too wherever the backend can, but this
//! says why, and it also covers what is missing or lies in a writable folder.

use std::path::Path;

use bytes::Bytes;

use crate::plugins::world::protocol::{FaultCode, WorkerFault};
use crate::plugins::world::sandbox::{PathRights, SandboxPlan, git, real};
use crate::support::file_calls::PathUse;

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

/// `path` has no links left in it, unless it is one itself.
pub fn may_use(plan: &SandboxPlan, path: &Path, path_use: PathUse) -> Result<(), WorkerFault> {
    if !path_use.is_write() {
        let access = plan.access(path);
        let leads_to_project = plan.project.iter().any(|folder| folder.starts_with(path));
        let is_shown = !access.is_hidden() || (path_use == PathUse::Look && leads_to_project);
        return if is_shown { Ok(()) } else { Err(refusal("reading", path, access)) };
    }
    may_write(plan, path)?;
    if path_use == PathUse::Replace {
        // Moving a folder would carry what is guarded in it out from under its rule, or in.
        for below in plan.rules.keys().filter(|ruled| ruled.starts_with(path)) {
            may_write(plan, below)?;
        }
        // The submodules of a nested repository have no rules, and are known by their names.
        if plan.is_confined && git::is_control(&path.join("hooks")) {
            return Err(refusal("moving", path, PathRights::Guarded));
        }
    }
    Ok(())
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
