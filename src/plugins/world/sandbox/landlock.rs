//! Confinement by Landlock, which needs no namespace and no other program.
//!
//! It can only allow, so a secret is hidden by allowing all that lies beside the way to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use anyhow::{bail, ensure};
use landlock::{
    ABI, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetStatus, Scope, path_beneath_rules,
};

use super::plan::{PathRights, SandboxPlan};
use crate::seams::sandbox::{Finding, Level, Property};

/// Writing to these keeps nothing. `/dev/tty` is only ever a terminal that the worker made, and
/// `/dev/ptmx` makes a new one.
const HARMLESS_DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];

/// The kernel's, or `highest` if that is lower.
pub fn abi(highest: Option<u8>) -> anyhow::Result<ABI> {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and makes nothing.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, VERSION)
    };
    let error_code = io::Error::last_os_error().raw_os_error();
    if version > 0 {
        return Ok(ABI::from((version as i32).min(highest.map_or(i32::MAX, i32::from))));
    }
    if error_code == Some(libc::EOPNOTSUPP) {
        bail!("Landlock is not in this kernel's `lsm=` list");
    }
    bail!("this kernel or container has no Landlock")
}

/// Holds this thread, and all that it starts, to the plan. With a `proxy`, TCP reaches only that
/// port. Returns the folders in which a new entry would be unreadable.
pub fn restrict(
    plan: &SandboxPlan,
    abi: ABI,
    terminal: Option<PathBuf>,
    proxy: Option<u16>,
) -> anyhow::Result<BTreeSet<PathBuf>> {
    let writes = AccessFs::from_write(abi.min(ABI::V3));
    let reads = AccessFs::ReadFile | AccessFs::ReadDir;
    let proxy = proxy.filter(|_| abi >= ABI::V4);
    let mut ruleset = Ruleset::default().handle_access(writes | reads)?;
    if proxy.is_some() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    let writable = existing_with(plan, PathRights::Write);
    let harmless = HARMLESS_DEVICES.map(PathBuf::from).into_iter();
    let devices = harmless.chain(terminal).chain(plan.devices.iter().cloned());
    // `/dev` is closed, because it holds the user's terminals and, for root, the disks.
    let files = PathCover::new(plan, &[PathRights::Secret, PathRights::Outside], &["/dev"]);
    // Secret folders can be listed: a right to list holds for all below, and `ls ~` has to work.
    let folders = PathCover::new(plan, &[PathRights::Outside], &[]);
    let ruleset = create_with_sockets(ruleset, plan, abi)?
        .add_rules(path_beneath_rules(
            writable,
            (writes | reads) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .add_rules(path_beneath_rules(
            devices,
            (writes | reads) & (AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate),
        ))?
        .add_rules(path_beneath_rules(&files.whole, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(
            folders.whole.iter().filter(|it| it.is_dir()),
            AccessFs::ReadDir,
        ))?
        .add_rules(proxy.map(|port| {
            Ok::<_, landlock::RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))
        }))?;
    enforce(ruleset)?;
    Ok(files.split)
}

/// Closes the sockets that were made outside, as far as this ABI can.
fn create_with_sockets(
    mut ruleset: Ruleset,
    plan: &SandboxPlan,
    abi: ABI,
) -> anyhow::Result<RulesetCreated> {
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
    }
    if abi < ABI::V9 {
        return Ok(ruleset.create()?);
    }
    let created = ruleset.handle_access(AccessFs::ResolveUnix)?.create()?;
    Ok(created.add_rules(path_beneath_rules(&plan.sockets, AccessFs::ResolveUnix))?)
}

/// The paths that exist and have a rule with exactly these rights.
fn existing_with(plan: &SandboxPlan, wanted: PathRights) -> impl Iterator<Item = &Path> {
    plan.existing().filter(move |(_, rights)| *rights == wanted).map(|(path, _)| path)
}

/// Does what mounts cannot: it closes sockets by who made them, and bubblewrap's own process.
pub fn restrict_sockets(plan: &SandboxPlan, abi: ABI) -> anyhow::Result<()> {
    // A ruleset that says nothing of moving files between folders forbids it.
    let ruleset = Ruleset::default().handle_access(AccessFs::Refer)?;
    let ruleset = create_with_sockets(ruleset, plan, abi)?;
    enforce(ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?)
}

fn enforce(ruleset: RulesetCreated) -> anyhow::Result<()> {
    let status = ruleset.restrict_self()?;
    let enforced = status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs;
    ensure!(enforced, "the kernel did not enforce the Landlock rules");
    Ok(())
}

/// The fewest paths that take in everything but what is closed.
#[derive(Default)]
struct PathCover {
    whole: Vec<PathBuf>,
    /// Folders that are open, but were taken entry by entry.
    split: BTreeSet<PathBuf>,
}

impl PathCover {
    fn new(plan: &SandboxPlan, kinds: &[PathRights], also: &[&str]) -> Self {
        // What lies in a writable folder could be renamed out of hiding, so it is not tried.
        let mut closed = Vec::new();
        for (path, rights) in plan.existing() {
            if kinds.contains(&rights) && !plan.lies_in_writable(path) {
                closed.push(path);
            }
        }
        closed.extend(also.iter().map(Path::new));

        let mut cover = Self::default();
        for reopened in existing_with(plan, PathRights::Read) {
            cover.take(reopened, &closed);
        }
        cover.take(Path::new("/"), &closed);
        cover
    }

    fn take(&mut self, path: &Path, closed: &[&Path]) {
        let holds_closed_path = closed.iter().any(|closed_path| closed_path.starts_with(path));
        if !holds_closed_path {
            self.whole.push(path.to_owned());
            return;
        }
        if closed.contains(&path) {
            return;
        }
        let is_first_visit = self.split.insert(path.to_owned());
        if !is_first_visit {
            return;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            // Links are left out, since a rule for a link would open wherever it leads.
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                self.take(&entry.path(), closed);
            }
        }
    }
}

/// `holds_modes` is whether something keeps modes and times from changing, which Landlock cannot.
pub fn findings(abi: ABI, holds_modes: bool, sockets: Finding) -> Vec<Finding> {
    use Level::{Full, Partial};
    use Property::*;

    let by_abi = |property: Property, steps: &[(ABI, Level, &str)]| {
        let (_, level, reason) =
            steps.iter().rfind(|(since, ..)| abi >= *since).unwrap_or(&steps[0]);
        property.is(*level, *reason)
    };
    vec![
        by_abi(
            Writes,
            &[
                (ABI::V1, Partial, "truncation gets out; moving files fails"),
                (ABI::V2, Partial, "truncation gets out"),
                if holds_modes {
                    (ABI::V3, Full, "all else is closed, to chmod and touch too")
                } else {
                    (ABI::V3, Partial, "chmod and touch get out")
                },
            ],
        ),
        Reads.is(Partial, "names show; what is in writable folders is only masked"),
        by_abi(
            Network,
            &[
                (ABI::V1, Partial, "off has no loopback; ask works as off"),
                (ABI::V4, Partial, "off has no loopback; ask leaves one port open"),
            ],
        ),
        sockets,
        by_abi(
            Processes,
            &[
                (ABI::V1, Partial, "those outside can be signalled"),
                (ABI::V6, Full, "those outside cannot be signalled or traced"),
            ],
        ),
        Config.is(Partial, "a change is put back after the call"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_kernels_report_what_they_let_through() {
        let of = |abi, property| {
            let all = findings(abi, true, Property::Sockets.is(Level::Full, ""));
            all.into_iter().find(|it| it.property == property).unwrap()
        };
        assert!(of(ABI::V2, Property::Writes).reason.contains("truncation"));
        assert!(!of(ABI::V3, Property::Writes).reason.contains("truncation"));
        let processes = [ABI::V5, ABI::V6].map(|abi| of(abi, Property::Processes).level);
        assert_eq!(processes, [Level::Partial, Level::Full]);
    }
}
