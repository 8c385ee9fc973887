//! What a worker does to itself on Linux, under bubblewrap or without it.

use std::io;
use std::path::PathBuf;

use ::landlock::ABI;
use anyhow::Context as _;
use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::plan::SandboxPlan;
use super::seccomp::{self, Internet};
use super::{Applied, bubblewrap, landlock};
use crate::seams::sandbox::Network;

/// Orphans become the worker's children, and no child may look into the worker.
pub fn prepare() -> io::Result<()> {
    set_child_subreaper(Some(getpid()))?;
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

pub fn confine_wrapped(plan: &SandboxPlan, network: Network) -> anyhow::Result<Applied> {
    // Landlock's first version is not used, since it cannot allow moving files between folders.
    let abi = landlock::abi().ok().filter(|abi| *abi >= ABI::V2);
    if abi.is_some() {
        landlock::restrict_sockets(plan)?;
    }
    if network != Network::On {
        seccomp::restrict(Internet::Any)?;
    }
    drop_capabilities()?;
    let holds_sockets = abi >= Some(ABI::V9);
    let findings = bubblewrap::findings(holds_sockets);
    Ok(Applied { backend: "bubblewrap".to_owned(), findings, split: Vec::new() })
}

pub fn confine_alone(
    plan: &SandboxPlan,
    network: Network,
    terminal: Option<PathBuf>,
    proxy: Option<u16>,
) -> anyhow::Result<Applied> {
    let abi = landlock::abi()?;
    let split = landlock::restrict(plan, terminal, proxy)?.into_iter().collect();
    match network {
        Network::On => {}
        Network::Ask if abi >= ABI::V4 => seccomp::restrict(Internet::Tcp)?,
        Network::Ask | Network::Off => seccomp::restrict(Internet::None)?,
    }
    drop_capabilities()?;
    Ok(Applied {
        backend: format!("Landlock (ABI {abi})"),
        findings: landlock::findings(abi),
        split,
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
