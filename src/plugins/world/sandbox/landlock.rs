//! Confinement by Landlock, which needs no namespace and no other program.
//!
//! It can only allow, so a secret is hidden by allowing all that lies beside the way to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use anyhow::{bail, ensure};
use landlock::{
    ABI, Access as _, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};

use super::plan::{PathRights, SandboxPlan};
use crate::seams::sandbox::{Finding, Level, Property};

/// Writing to these keeps nothing. `/dev/tty` is only ever a terminal that the worker made.
const HARMLESS_DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub fn abi() -> anyhow::Result<ABI> {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and makes nothing.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, VERSION)
    };
    let error_code = io::Error::last_os_error().raw_os_error();
    if version > 0 {
        return Ok(ABI::from(version as i32));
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
    terminal: Option<PathBuf>,
    proxy: Option<u16>,
) -> anyhow::Result<BTreeSet<PathBuf>> {
    let writes = AccessFs::from_write(ABI::V3);
    let reads = AccessFs::ReadFile | AccessFs::ReadDir;
    let mut ruleset = Ruleset::default()
        .handle_access(writes | reads | AccessFs::ResolveUnix)?
        .scope(Scope::from_all(ABI::V6))?;
    if proxy.is_some() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    let writable = existing_with(plan, PathRights::Write);
    let devices = HARMLESS_DEVICES.map(PathBuf::from).into_iter().chain(terminal);
    // `/dev` is closed, because it holds the user's terminals and, for root, the disks.
    let files = PathCover::new(plan, &[PathRights::Secret, PathRights::Outside], &["/dev"]);
    // Secret folders can be listed: a right to list holds for all below, and `ls ~` has to work.
    let folders = PathCover::new(plan, &[PathRights::Outside], &[]);
    let ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(
            writable,
            (writes | reads) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .add_rules(path_beneath_rules(
            devices,
            AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate,
        ))?
        .add_rules(path_beneath_rules(&files.whole, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(
            folders.whole.iter().filter(|it| it.is_dir()),
            AccessFs::ReadDir,
        ))?
        .add_rules(path_beneath_rules(&plan.sockets, AccessFs::ResolveUnix))?
        .add_rules(proxy.map(|port| {
            Ok::<_, landlock::RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))
        }))?;
    enforce(ruleset)?;
    Ok(files.split)
}

/// The paths that exist and have a rule with exactly these rights.
fn existing_with(plan: &SandboxPlan, wanted: PathRights) -> impl Iterator<Item = &Path> {
    plan.existing().filter(move |(_, rights)| *rights == wanted).map(|(path, _)| path)
}

/// Does what mounts cannot: it closes sockets by who made them, and bubblewrap's own process.
pub fn restrict_sockets(plan: &SandboxPlan) -> anyhow::Result<()> {
    // A ruleset that says nothing of moving files between folders forbids it.
    let ruleset = Ruleset::default()
        .handle_access(AccessFs::Refer | AccessFs::ResolveUnix)?
        .scope(Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
        .add_rules(path_beneath_rules(&plan.sockets, AccessFs::ResolveUnix))?;
    enforce(ruleset)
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
        let in_writable = |path: &Path| {
            path.ancestors().any(|above| plan.rules.get(above) == Some(&PathRights::Write))
        };
        let mut closed = Vec::new();
        for (path, rights) in plan.existing() {
            if kinds.contains(&rights) && !in_writable(path) {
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

pub fn findings(abi: ABI) -> Vec<Finding> {
    use Level::{Full, None, Partial};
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
                (ABI::V1, Partial, "chmod and truncation get out; moving files fails"),
                (ABI::V2, Partial, "chmod, touch and truncation get out"),
                (ABI::V3, Partial, "chmod and touch get out"),
            ],
        ),
        Reads.is(Partial, "names show, as do secrets in writable folders"),
        by_abi(
            Network,
            &[
                (ABI::V1, Partial, "off has no loopback; ask works as off"),
                (ABI::V4, Partial, "off has no loopback; ask leaves one port open"),
            ],
        ),
        by_abi(
            Sockets,
            &[
                (ABI::V1, None, "services such as tmux and Docker can be reached"),
                (ABI::V6, Partial, "only abstract ones: tmux can be reached"),
                (ABI::V9, Full, "services outside are out of reach"),
            ],
        ),
        by_abi(
            Processes,
            &[
                (ABI::V1, Partial, "those outside can be signalled"),
                (ABI::V6, Full, "those outside cannot be signalled or traced"),
            ],
        ),
        Config.is(None, "commands can change git's hooks and config"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_kernels_report_what_they_let_through() {
        let of =
            |abi, property| findings(abi).into_iter().find(|it| it.property == property).unwrap();
        assert!(of(ABI::V2, Property::Writes).reason.contains("truncation"));
        assert!(!of(ABI::V3, Property::Writes).reason.contains("truncation"));
        let processes = [ABI::V5, ABI::V6].map(|abi| of(abi, Property::Processes).level);
        assert_eq!(processes, [Level::Partial, Level::Full]);
        let sockets = [ABI::V5, ABI::V8, ABI::V9].map(|abi| of(abi, Property::Sockets).level);
        assert_eq!(sockets, [Level::None, Level::Partial, Level::Full]);
    }
}
