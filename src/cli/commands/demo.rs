//! `dsh demo`: the real interface and tools in a scratch project, with a recording for a model.

use anyhow::Context as _;
use async_trait::async_trait;
use include_dir::{Dir, include_dir};
use rustix::process::{Pid, Signal, kill_process};

use super::{Command, Invocation};
use crate::seams::launch::Exit;

/// `project/` is the workspace, and `home/` is `$DSH_HOME`.
static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/demo");

/// See dsh at work in a scratch project, from a recording. It needs no key and no network
#[derive(clap::Args)]
pub struct Demo {
    /// Linear text with no animation, for screen readers and slow links
    #[arg(long)]
    plain: bool,
}

/// Asks the demo to end if this process has to.
struct DemoProcess(tokio::process::Child);

impl Drop for DemoProcess {
    fn drop(&mut self) {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}

#[async_trait]
impl Command for Demo {
    const WORD: &str = "demo";

    /// It is a dsh of its own, with its own home, so the user's settings and sessions stay out of it.
    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let scratch = tempfile::Builder::new().prefix("dsh-demo-").tempdir();
        let scratch = scratch.and_then(|dir| FILES.extract(&dir).map(|()| dir));
        let scratch = scratch.context("cannot write the demo's project; check $TMPDIR")?;
        // So that its checkpoints go with it.
        let temp = scratch.path().join("tmp");
        std::fs::create_dir(&temp)?;
        let mut dsh = tokio::process::Command::new(std::env::current_exe()?);
        dsh.current_dir(scratch.path().join("project")).args(self.plain.then_some("--plain"));
        dsh.env("DSH_HOME", scratch.path().join("home")).env("TMPDIR", temp);
        let mut running = DemoProcess(dsh.spawn().context("cannot start the demo")?);
        if !running.0.wait().await?.success() {
            return Ok(Exit::Failure);
        }
        with.print("That was a recording. Run `dsh` in a project to set up a real model.\n")
            .await?;
        Ok(Exit::Success)
    }
}
