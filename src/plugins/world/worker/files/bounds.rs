//! Holds the file tools to the plan. The kernel does that too wherever the backend can, but this
//! says why, and it also covers what is missing or lies in a writable folder.

use std::path::Path;

use bytes::Bytes;

use crate::plugins::world::protocol::{Code, Fault};
use crate::plugins::world::sandbox::{Access, Plan, real};

/// Returns where `path` leads if that is outside the workspace, and otherwise nothing.
pub fn may_read(plan: &Plan, path: &Path) -> Result<Bytes, Fault> {
    let path = real(path);
    match plan.access(&path) {
        access if access.is_hidden() => Err(refusal("reading", &path, access)),
        _ if plan.is_in_project(&path) => Ok(Bytes::new()),
        _ => Ok(path.display().to_string().into()),
    }
}

/// `path` has no links left in it.
pub fn may_write(plan: &Plan, path: &Path) -> Result<(), Fault> {
    match plan.access(path) {
        Access::Write => Ok(()),
        access => Err(refusal("writing", path, access)),
    }
}

fn refusal(verb: &str, path: &Path, access: Access) -> Fault {
    let why = match access {
        Access::Guarded => ": programs outside the sandbox take their orders from it",
        Access::Secret => ": it may hold secrets",
        Access::Outside => ": it is outside the workspace, the system and the toolchains",
        Access::Read | Access::Write | Access::Service => "",
    };
    Code::Sandboxed.fault(format!("the sandbox does not allow {verb} {}{why}", path.display()))
}
