//! Other systems, where a worker can do nothing to itself: Seatbelt holds it, or nothing runs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::plan::SandboxPlan;
use super::{Applied, seatbelt};
use crate::plugins::world::protocol::WorkerLimits;

pub fn prepare() -> io::Result<()> {
    Ok(())
}

pub fn confine_wrapped(_: &Arc<SandboxPlan>, _: &WorkerLimits) -> anyhow::Result<Applied> {
    Ok(Applied {
        backend: "Seatbelt".to_owned(),
        findings: seatbelt::findings(),
        split: Vec::new(),
    })
}

pub fn confine_alone(
    _: &Arc<SandboxPlan>,
    _: &WorkerLimits,
    _terminal: Option<PathBuf>,
    _proxy: Option<u16>,
) -> anyhow::Result<Applied> {
    anyhow::bail!("{} has no Landlock", std::env::consts::OS)
}
