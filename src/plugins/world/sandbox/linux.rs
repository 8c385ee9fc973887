//! What a worker does to itself on Linux, under bubblewrap or without it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ::landlock::ABI;
use anyhow::Context as _;
use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::plan::SandboxPlan;
use super::seccomp::{self, Internet};
use super::supervisor::{Duties, Supervisor};
use super::{Applied, bubblewrap, landlock};
use crate::plugins::world::protocol::WorkerLimits;
use crate::seams::sandbox::{Finding, Level, Network, Property};

/// Orphans become the worker's children, and no child may look into the worker.
pub fn prepare() -> io::Result<()> {
    set_child_subreaper(Some(getpid()))?;
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

pub fn confine_wrapped(plan: &Arc<SandboxPlan>, limits: &WorkerLimits) -> anyhow::Result<Applied> {
    // Landlock's first version is not used, since it cannot allow moving files between folders.
    let abi = landlock::abi(limits.highest_abi).ok().filter(|abi| *abi >= ABI::V2);
    let duties = socket_duties(plan, abi);
    let supervisor = Supervisor::start(plan, duties);
    if let Some(abi) = abi {
        landlock::restrict_sockets(plan, abi)?;
    }
    if limits.network != Network::On {
        seccomp::restrict(Internet::Any)?;
    }
    drop_capabilities()?;
    let is_supervised = supervisor.is_some_and(Supervisor::attach);
    let findings = bubblewrap::findings(close_sockets(duties, is_supervised)?);
    Ok(Applied { backend: "bubblewrap".to_owned(), findings, split: Vec::new() })
}

pub fn confine_alone(
    plan: &Arc<SandboxPlan>,
    limits: &WorkerLimits,
    terminal: Option<PathBuf>,
    proxy: Option<u16>,
) -> anyhow::Result<Applied> {
    let abi = landlock::abi(limits.highest_abi)?;
    let duties = Duties { modes: limits.writes, terminals: true, ..socket_duties(plan, Some(abi)) };
    let supervisor = Supervisor::start(plan, duties);
    let split = landlock::restrict(plan, abi, terminal, proxy)?.into_iter().collect();
    match limits.network {
        Network::On => {}
        Network::Ask if abi >= ABI::V4 => seccomp::restrict(Internet::Tcp)?,
        Network::Ask | Network::Off => seccomp::restrict(Internet::None)?,
    }
    if !limits.writes {
        seccomp::refuse_changes_of_mode()?;
    }
    drop_capabilities()?;
    let is_supervised = supervisor.is_some_and(Supervisor::attach);
    let findings = landlock::findings(abi, is_supervised, close_sockets(duties, is_supervised)?);
    Ok(Applied { backend: format!("Landlock (ABI {abi})"), findings, split })
}

/// What this kernel's Landlock leaves to the supervisor.
fn socket_duties(plan: &SandboxPlan, abi: Option<ABI>) -> Duties {
    let are_all_allowed = plan.sockets.iter().any(|folder| folder == Path::new("/"));
    Duties {
        named_sockets: abi < Some(ABI::V9) && !are_all_allowed,
        abstract_sockets: abi < Some(ABI::V6) && !are_all_allowed,
        ..Duties::default()
    }
}

/// With neither Landlock nor a supervisor to tell one socket from another, all are refused.
fn close_sockets(duties: Duties, is_supervised: bool) -> anyhow::Result<Finding> {
    Ok(if !duties.named_sockets {
        Property::Sockets.is(Level::Full, "services outside are out of reach")
    } else if is_supervised {
        Property::Sockets.is(Level::Partial, "closed, but not to a program made to race the check")
    } else {
        seccomp::refuse_unix_sockets()?;
        Property::Sockets.is(Level::Full, "all are refused, a command's own too")
    })
}

/// Keeps what builds and package managers use. With the rest, root could undo a mount, read the
/// environment of `dsh` itself, or load a module. `no_new_privs` stops `exec` from giving them back.
fn drop_capabilities() -> anyhow::Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::KILL
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE
        | CapabilitySet::NET_RAW;
    set_no_new_privs(true)?;
    let had = capabilities(None)?;
    let mut sets = had;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        *set &= kept;
    }
    if sets != had {
        set_capabilities(None, sets).context("cannot drop capabilities")?;
    }
    Ok(())
}
