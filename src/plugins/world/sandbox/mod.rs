//! A worker confines itself, with the best backend that runs on its machine.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod caches;
pub mod git;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
mod masked_files;
#[cfg(not(target_os = "linux"))]
mod non_linux;
pub mod places;
mod plan;
mod plan_builder;
pub mod requirements;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "only its profile is tested here"))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
mod supervisor;
mod watch;
mod wrapper;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

#[cfg(target_os = "linux")]
use self::linux as os;
#[cfg(not(target_os = "linux"))]
use self::non_linux as os;
pub use self::os::prepare;
pub use self::plan::{PathRights, SandboxPlan, real};
pub use self::watch::{CompareBy, PathWatch};
use crate::plugins::world::protocol::{Backend, WorkerLimits, WorkerSetup};
use crate::seams::sandbox::{Enforcement, Finding};

/// A worker that has yet to restrict itself.
pub struct Entering {
    plan: SandboxPlan,
    limits: Option<(WorkerLimits, LaunchRoute)>,
}

enum LaunchRoute {
    /// It already runs under bubblewrap or Seatbelt.
    Wrapped,
    /// It runs under no wrapper. If one was tried, this holds why it could not be used.
    Alone(Option<String>),
    Refused(String),
}

struct Applied {
    backend: String,
    findings: Vec<Finding>,
    /// Folders in which a new entry would be unreadable.
    split: Vec<PathBuf>,
}

pub struct Confined {
    pub plan: Arc<SandboxPlan>,
    /// It is `None` if no confinement was asked for.
    pub enforcement: Option<Enforcement>,
    /// It runs under bubblewrap, and so in namespaces that end with it.
    has_namespaces: bool,
    rules: PathWatch,
    mixed_files: PathWatch,
    split: PathWatch,
}

/// Never returns if a wrapper works: the worker under it gets here with a `handover`.
pub fn begin(setup: &WorkerSetup, handover: Option<OsString>) -> anyhow::Result<Entering> {
    let plan = match &handover {
        Some(handover) => wrapper::arrive(handover.as_encoded_bytes())?,
        None => SandboxPlan::new(setup),
    };
    if setup.limits.is_some() {
        withhold_descriptors();
    }
    let limits = setup.limits.clone().map(|limits| {
        let route = if handover.is_some() {
            LaunchRoute::Wrapped
        } else {
            match limits.backend {
                Backend::Landlock => LaunchRoute::Alone(None),
                Backend::Auto | Backend::Bubblewrap => wrap(setup, &plan, &limits),
            }
        };
        (limits, route)
    });
    Ok(Entering { plan, limits })
}

/// Keeps open descriptors from commands. One that `dsh` inherited would lead a command outside the
/// sandbox, whatever the rules.
fn withhold_descriptors() {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors = open.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    for fd in descriptors {
        let is_beyond_standard_streams = fd > 2;
        if is_beyond_standard_streams {
            // SAFETY: it only sets a flag.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}

#[cfg(target_os = "linux")]
fn wrap(setup: &WorkerSetup, plan: &SandboxPlan, limits: &WorkerLimits) -> LaunchRoute {
    let why = match bubblewrap::program() {
        None => "bubblewrap is not installed".to_owned(),
        Some(program) => {
            let command = bubblewrap::command(program, plan, limits.network);
            let why = wrapper::run_under(command, setup, plan);
            // There is no fallback where bubblewrap itself works. Otherwise a command could win the
            // weaker backend by leaving something that cannot be mounted.
            if bubblewrap::works(program, limits.network) {
                return LaunchRoute::Refused(format!(
                    "bubblewrap fails on this workspace ({why}); the setting \
                    `sandbox.backend: landlock` does without it"
                ));
            }
            format!("bubblewrap does not run ({why})")
        }
    };
    if limits.backend == Backend::Auto {
        LaunchRoute::Alone(Some(why))
    } else {
        LaunchRoute::Refused(why)
    }
}

#[cfg(not(target_os = "linux"))]
fn wrap(setup: &WorkerSetup, plan: &SandboxPlan, limits: &WorkerLimits) -> LaunchRoute {
    let why = wrapper::run_under(seatbelt::command(plan, limits.network), setup, plan);
    LaunchRoute::Refused(format!("Seatbelt does not run ({why})"))
}

impl Entering {
    /// `terminal` and `proxy` were opened for the worker's children, and stay within their reach.
    ///
    /// # Safety
    ///
    /// There must be only one thread.
    pub unsafe fn finish(self, terminal: Option<PathBuf>, proxy: Option<u16>) -> Confined {
        let Self { plan, limits } = self;
        let plan = Arc::new(plan);
        let mixed_files = PathWatch::new(plan.mixed_files.clone(), CompareBy::Content);
        let has_mounts =
            cfg!(target_os = "linux") && matches!(limits, Some((_, LaunchRoute::Wrapped)));
        // SAFETY: the caller's promise.
        unsafe { set_variables(&plan, has_mounts) };
        let rules = PathWatch::new(plan.watched.clone(), CompareBy::Identity);
        let mut split = PathWatch::default();
        let enforcement = limits.map(|(limits, route)| {
            let mut passed_over = None;
            let applied = match route {
                LaunchRoute::Wrapped => os::confine_wrapped(&plan, &limits),
                LaunchRoute::Alone(why) => {
                    passed_over = why;
                    os::confine_alone(&plan, &limits, terminal, proxy)
                }
                LaunchRoute::Refused(reason) => return Enforcement::Unavailable { reason },
            };
            match applied {
                Ok(Applied { backend, findings, split: folders }) => {
                    caches::link_private(&plan);
                    split = PathWatch::new(folders, CompareBy::Content);
                    Enforcement::Enforced { backend, passed_over, findings }
                }
                Err(error) => {
                    let first = passed_over.map(|why| why + ", and ").unwrap_or_default();
                    Enforcement::Unavailable { reason: format!("{first}{error:#}") }
                }
            }
        });
        Confined { plan, enforcement, has_namespaces: has_mounts, rules, mixed_files, split }
    }
}

/// # Safety
///
/// There must be only one thread.
unsafe fn set_variables(plan: &SandboxPlan, has_mounts: bool) {
    let mut variables = plan.variables.clone();
    if !has_mounts {
        for (name, value) in plan.masked.iter().flat_map(|masked| &masked.variables) {
            variables.insert(name.clone(), Some(value.clone()));
        }
    }
    for (name, value) in variables {
        // SAFETY: the caller's promise.
        unsafe {
            // npm reads its variables in either case.
            std::env::remove_var(name.to_ascii_uppercase());
            if let Some(value) = value {
                std::env::set_var(name, value);
            }
        }
    }
}

impl Confined {
    /// Whether a command has left shared memory, a queue or a semaphore that ends with the worker.
    pub fn holds_ipc_objects(&self) -> bool {
        let lists_any = |kind: &str| {
            let table = std::fs::read_to_string(format!("/proc/sysvipc/{kind}"));
            // Its first line is the heading.
            table.is_ok_and(|table| table.lines().count() > 1)
        };
        self.has_namespaces && ["shm", "msg", "sem"].into_iter().any(lists_any)
    }

    /// Whether a new worker should take the next call. It could not signal what this one started,
    /// so while any of that runs, a file that has merely become unreadable is no reason.
    pub fn is_outdated(&mut self, idle: bool) -> bool {
        self.rules.has_changed()
            || self.mixed_files.has_changed()
            || (idle && self.split.has_changed())
    }
}
