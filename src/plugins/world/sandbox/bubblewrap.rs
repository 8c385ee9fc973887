//! Confinement by bubblewrap: the plan as mounts, in namespaces of the worker's own.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use super::plan::{PathRights, SandboxPlan};
use crate::seams::sandbox::{Finding, Level, Network, Property};

/// The `PATH` is never searched, because it may have a folder of the workspace in it.
const PROGRAMS: [&str; 4] =
    ["/usr/bin/bwrap", "/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"];

pub fn program() -> Option<&'static str> {
    PROGRAMS.into_iter().find(|program| Path::new(program).exists())
}

/// Whether it runs here at all, with no plan that could be at fault.
pub fn works(program: &str, network: Network) -> bool {
    let mut trial = command(program, &SandboxPlan::default(), network);
    trial.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null());
    trial.output().is_ok_and(|output| output.status.success())
}

/// Builds the wrapper. The caller appends the program to run under it.
pub fn command(program: &str, plan: &SandboxPlan, network: Network) -> Command {
    let mut bwrap = Command::new(program);
    bwrap.args(["--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent"]);
    if network != Network::On {
        bwrap.arg("--unshare-net");
    }
    // Root stays in its user namespace, where it can still handle the files of other owners. The
    // worker drops the rest of its capabilities itself.
    if !rustix::process::geteuid().is_root() {
        bwrap.arg("--unshare-user");
    }
    let root = Path::new("/");
    let root_bind = if plan.access(root) == PathRights::Write { "--bind" } else { "--ro-bind" };
    bwrap.args([root_bind, "/", "/"]);
    bwrap.args(["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]);
    // It changes nothing, but makes a version before 0.5 fail the trial and not only the plan.
    bwrap.args(["--chmod", "0755", "/dev"]);

    for device in &plan.devices {
        bwrap.arg("--dev-bind-try").arg(device).arg(device);
    }

    let mut masks = vec![Path::new("/dev")];
    for (path, access) in mounts(plan) {
        if path == root || (access.is_hidden() && plan.masked_copy_of(path).is_some()) {
            continue;
        }
        match access {
            PathRights::Restored => {}
            PathRights::Write => {
                bwrap.arg("--bind-try").arg(path).arg(path);
            }
            PathRights::Read | PathRights::Guarded => {
                bwrap.arg("--ro-bind-try").arg(path).arg(path);
            }
            PathRights::Secret | PathRights::Service | PathRights::Outside => {
                if path.is_dir() {
                    masks.push(path);
                    bwrap.arg("--tmpfs").arg(path);
                } else {
                    // A device on such a mount cannot be opened, so reading the file fails.
                    bwrap.args(["--ro-bind", "/dev/null"]).arg(path);
                }
            }
        }
    }
    for masked in &plan.masked {
        if let Some(copy) = &masked.copy {
            bwrap.arg("--ro-bind").arg(copy).arg(&masked.original);
        }
    }
    // A mask hides the links in its folder, so those that lead to an open path are made again.
    let mut links = BTreeMap::new();
    for link in &plan.links {
        if plan.around(link).is_hidden()
            && let Ok(target) = link.read_link()
        {
            links.insert(link, target);
        }
    }
    for (link, target) in links {
        bwrap.arg("--symlink").arg(target).arg(link);
    }
    for mask in masks {
        let opens =
            |(path, access): (&Path, PathRights)| path.starts_with(mask) && !access.is_hidden();
        let mode = match plan.access(mask) {
            // Tools list the folders above their own, in search of their settings.
            PathRights::Secret if plan.project.iter().any(|it| it.starts_with(mask)) => "0555",
            // An empty folder would pass for the truth, so a secret one refuses to be read.
            PathRights::Secret if plan.existing().any(opens) => "0111",
            PathRights::Secret => "0000",
            // With a wider mode, tmux complains of the mode and not of being unable to write.
            PathRights::Service => "0700",
            _ => "0755",
        };
        bwrap.args(["--chmod", mode]).arg(mask);
        bwrap.arg("--remount-ro").arg(mask);
    }
    // Git stops looking for its repository at a mount, and now there are many.
    bwrap.args(["--setenv", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"]);
    bwrap.args(["--chdir", "/", "--"]);
    bwrap
}

/// A mount moves with a folder above it that is renamed, and leaves its path free to be filled. So
/// the writable folders above a rule are mounts too, which cannot be renamed.
fn mounts(plan: &SandboxPlan) -> BTreeMap<&Path, PathRights> {
    let mut mounts: BTreeMap<_, _> = plan.existing().collect();
    for (path, _) in plan.existing().filter(|(_, access)| *access != PathRights::Restored) {
        let above =
            path.ancestors().skip(1).take_while(|folder| plan.access(folder) == PathRights::Write);
        mounts.extend(above.map(|folder| (folder, PathRights::Write)));
    }
    mounts
}

pub fn findings(sockets: Finding) -> Vec<Finding> {
    vec![
        Property::Writes.is(Level::Full, "all else is mounted read-only"),
        Property::Reads.is(Level::Full, "secret stores are masked"),
        Property::Network.is(Level::Full, "unless on, only a loopback of its own"),
        sockets,
        Property::Processes.is(Level::Full, "those outside cannot be seen"),
        Property::Config.is(Level::Partial, "read-only, or put back after the call"),
    ]
}
