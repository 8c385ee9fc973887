//! Confinement on Linux: Landlock, and fewer capabilities for root.

use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, bail};
use landlock::{
    ABI, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    path_beneath_rules,
};
use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};

use crate::seams::sandbox::Enforcement;

/// Writing to these keeps nothing. `/dev/tty` is only ever a terminal that the worker made.
const HARMLESS_DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Orphans become the worker's children, and no child may look into the worker.
pub fn prepare() -> io::Result<()> {
    set_child_subreaper(Some(getpid()))?;
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// From here on, this thread and all that it starts can write only to what is given.
pub fn confine(writable: &[PathBuf], terminal: Option<PathBuf>) -> Enforcement {
    match restrict(writable, terminal) {
        Ok(abi) => {
            Enforcement::Enforced { backend: format!("Landlock (ABI {abi})"), gaps: gaps(abi) }
        }
        Err(error) => Enforcement::Unavailable { reason: format!("{error:#}") },
    }
}

fn restrict(writable: &[PathBuf], terminal: Option<PathBuf>) -> anyhow::Result<ABI> {
    // Later ABIs add rights over sockets and ioctls, which are not writes to files.
    let writes = AccessFs::from_write(ABI::V3);
    let devices = HARMLESS_DEVICES.map(PathBuf::from).into_iter().chain(terminal);
    let status = Ruleset::default()
        .handle_access(writes)?
        .create()?
        .add_rules(path_beneath_rules(
            writable,
            writes & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .add_rules(path_beneath_rules(devices, AccessFs::WriteFile | AccessFs::Truncate))?
        .restrict_self()?;
    let abi = match status.landlock {
        LandlockStatus::Available { effective_abi, .. } => effective_abi,
        LandlockStatus::NotEnabled => bail!("Landlock is not in this kernel's `lsm=` list"),
        LandlockStatus::NotImplemented => bail!("this kernel or container has no Landlock"),
    };
    if status.ruleset == RulesetStatus::NotEnforced || !status.no_new_privs {
        bail!("the kernel did not enforce the Landlock rules");
    }
    drop_capabilities().context("cannot drop capabilities")?;
    Ok(abi)
}

fn gaps(abi: ABI) -> Vec<String> {
    let by_abi = [
        (true, "reads, the network, sockets and signals are open"),
        (true, "modes, owners and times of outside files can be changed"),
        (abi < ABI::V3, "outside files can be truncated (needs Linux 6.2)"),
        (abi < ABI::V2, "moving a file between folders fails (needs Linux 5.19)"),
    ];
    by_abi.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.to_owned()).collect()
}

/// Keeps what builds and package managers use. With the rest, root could read the environment of
/// `dsh` itself, or load a module. `no_new_privs` stops `exec` from giving them back.
fn drop_capabilities() -> io::Result<()> {
    /// CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, NET_BIND_SERVICE and NET_RAW.
    const KEPT: u32 = 0b10_0100_1111_1011;
    const VERSION_3: u32 = 0x2008_0522;

    let mut header = [VERSION_3, 0];
    // Effective, permitted and inheritable: the low halves, then the high ones.
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: both arrays have the layout and size that version 3 of the call takes.
    if unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let kept = [sets[0].map(|set| set & KEPT), [0; 3]];
    if kept == sets {
        return Ok(());
    }
    // SAFETY: as above.
    if unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), kept.as_ptr()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_kernels_report_what_they_let_through() {
        let mentions = |abi, word| gaps(abi).iter().any(|gap| gap.contains(word));
        assert!(mentions(ABI::V1, "moving") && mentions(ABI::V1, "truncated"));
        assert!(!mentions(ABI::V2, "moving") && mentions(ABI::V2, "truncated"));
        assert!(!mentions(ABI::V3, "truncated") && mentions(ABI::V3, "network"));
    }
}
