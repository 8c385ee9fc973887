//! A worker confines itself, with the best backend that runs on its machine.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod draft;
#[cfg(not(target_os = "linux"))]
mod elsewhere;
mod git;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
pub mod places;
mod plan;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "only its profile is tested here"))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
pub mod terms;
mod tripwire;
mod watch;
mod wrapper;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

#[cfg(not(target_os = "linux"))]
use self::elsewhere as os;
#[cfg(target_os = "linux")]
use self::linux as os;
pub use self::os::prepare;
pub use self::plan::{Access, Plan, real};
pub use self::tripwire::Tripwire;
use self::watch::{By, Watch};
use crate::plugins::world::protocol::{Backend, Limits, Setup};
use crate::seams::sandbox::{Enforcement, Finding};

/// A worker that has yet to restrict itself.
pub struct Entering {
    plan: Plan,
    limits: Option<(Limits, Route)>,
}

enum Route {
    /// It already runs under bubblewrap or Seatbelt.
    Wrapped,
    /// With why it does not.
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
    pub plan: Arc<Plan>,
    /// `None` if none was asked for.
    pub enforcement: Option<Enforcement>,
    rules: Watch,
    split: Watch,
}

/// Never returns if a wrapper works: the worker under it gets here with a `handover`.
pub fn begin(setup: &Setup, handover: Option<OsString>) -> anyhow::Result<Entering> {
    let plan = match &handover {
        Some(handover) => wrapper::arrive(handover.as_encoded_bytes())?,
        None => Plan::new(setup),
    };
    if setup.limits.is_some() {
        withhold_descriptors();
    }
    let limits = setup.limits.clone().map(|limits| {
        let route = match limits.backend {
            _ if handover.is_some() => Route::Wrapped,
            Backend::Landlock => Route::Alone(None),
            Backend::Auto | Backend::Bubblewrap => wrap(setup, &plan, &limits),
        };
        (limits, route)
    });
    Ok(Entering { plan, limits })
}

/// One that `dsh` inherited would lead a command outside, whatever the rules.
fn withhold_descriptors() {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for fd in open.filter_map(|it| it.file_name().to_str()?.parse().ok()).filter(|fd: &i32| *fd > 2)
    {
        // SAFETY: it only sets a flag.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

#[cfg(target_os = "linux")]
fn wrap(setup: &Setup, plan: &Plan, limits: &Limits) -> Route {
    let why = match bubblewrap::program() {
        None => "bubblewrap is not installed".to_owned(),
        Some(program) => {
            let command = bubblewrap::command(program, plan, limits.network);
            let why = wrapper::run_under(command, setup, plan);
            // Or a command could win the weaker backend, by leaving something that cannot be mounted.
            if bubblewrap::works(program, limits.network) {
                return Route::Refused(format!(
                    "bubblewrap fails on this workspace ({why}); the setting \
                    `sandbox.backend: landlock` does without it"
                ));
            }
            format!("bubblewrap does not run ({why})")
        }
    };
    if limits.backend == Backend::Auto { Route::Alone(Some(why)) } else { Route::Refused(why) }
}

#[cfg(not(target_os = "linux"))]
fn wrap(setup: &Setup, plan: &Plan, limits: &Limits) -> Route {
    let why = wrapper::run_under(seatbelt::command(plan, limits.network), setup, plan);
    Route::Refused(format!("Seatbelt does not run ({why})"))
}

impl Entering {
    /// `terminal` and `proxy` were opened for the worker's children, and stay within their reach.
    pub fn finish(self, terminal: Option<PathBuf>, proxy: Option<u16>) -> Confined {
        let Self { plan, limits } = self;
        let (rules, mut split) = (Watch::new(plan.watched.clone(), By::Identity), Watch::default());
        let enforcement = limits.map(|(Limits { network, .. }, route)| {
            let (applied, passed_over) = match route {
                Route::Wrapped => (os::confine_wrapped(&plan, network), None),
                Route::Alone(why) => (os::confine_alone(&plan, network, terminal, proxy), why),
                Route::Refused(reason) => return Enforcement::Unavailable { reason },
            };
            match applied {
                Ok(Applied { backend, findings, split: folders }) => {
                    split = Watch::new(folders, By::Entries);
                    Enforcement::Enforced { backend, passed_over, findings }
                }
                Err(error) => {
                    let first = passed_over.map(|why| why + ", and ").unwrap_or_default();
                    Enforcement::Unavailable { reason: format!("{first}{error:#}") }
                }
            }
        });
        Confined { plan: Arc::new(plan), enforcement, rules, split }
    }
}

impl Confined {
    /// Whether a new worker should take the next call. It could not signal what this one started,
    /// so while any of that runs, a file that has merely become unreadable is no reason.
    pub fn is_outdated(&self, idle: bool) -> bool {
        self.rules.has_changed() || idle && self.split.has_changed()
    }
}
