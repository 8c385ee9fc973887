//! Runs the worker again under a program that confines it, and stays behind to hear if that failed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};

use super::plan::SandboxPlan;
use crate::plugins::world::protocol::{WORKER_FLAG, WorkerSetup};
use crate::support::processes::this_binary;

/// The inner worker writes this byte to standard error once it runs. No error message has it.
const ARRIVED: u8 = 0;

/// The inner worker's third argument.
#[derive(Serialize, Deserialize)]
struct Handover<P> {
    plan: P,
    binary: RawFd,
}

/// Returns only if the inner worker never ran, with the reason.
pub fn run_under(wrapper: Command, setup: &WorkerSetup, plan: &SandboxPlan) -> String {
    attempt(wrapper, setup, plan).unwrap_or_else(|error| error.to_string())
}

fn attempt(mut wrapper: Command, setup: &WorkerSetup, plan: &SandboxPlan) -> io::Result<String> {
    // The binary is passed by descriptor, since its path may be hidden inside the sandbox, or be
    // replaced by an upgrade.
    let file = File::open(this_binary()?)?;
    fcntl_setfd(&file, FdFlags::empty())?;
    let binary = file.as_raw_fd();
    if cfg!(target_os = "linux") {
        wrapper.arg(format!("/proc/self/fd/{binary}"));
    } else {
        wrapper.arg(this_binary()?);
    }
    wrapper.arg(WORKER_FLAG).arg(serde_json::to_string(setup)?);
    wrapper.arg(serde_json::to_string(&Handover { plan, binary })?);
    let mut child = wrapper.stderr(Stdio::piped()).spawn()?;
    let mut said = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        BufReader::new(stderr).read_until(ARRIVED, &mut said)?;
    }
    let status = child.wait()?;
    let inner_worker_ran = said.last() == Some(&ARRIVED);
    if inner_worker_ran {
        std::process::exit(status.code().unwrap_or(1));
    }
    let said = String::from_utf8_lossy(&said);
    Ok(said.lines().next().map_or_else(|| status.to_string(), str::to_owned))
}

/// The inner worker's side. Afterwards it holds nothing that was opened outside but its streams.
pub fn arrive(handover: &[u8]) -> anyhow::Result<SandboxPlan> {
    let Handover { plan, binary } = serde_json::from_slice(handover)?;
    // SAFETY: the outer worker left it open for this process, and nothing else here knows of it.
    drop(unsafe { OwnedFd::from_raw_fd(binary) });
    io::stderr().write_all(&[ARRIVED])?;
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    Ok(plan)
}
