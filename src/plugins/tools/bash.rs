//! `bash`: one command in a fresh shell.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::flavor::{Flavor, Posix, Pwsh};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Body;
use crate::seams::jobs::{self, Jobs};
use crate::seams::shell::{Command, End, Language, Place, RanValue, Shell, Streams};
use crate::seams::tools::{Access, Execution, Outcome, Script, Tool, ToolError, Tools, schema_of};

pub struct Bash<F = Posix>(Arc<dyn Shell>, F);

impl Plugin for Bash {
    const NAME: &str = "tool-bash";
    const ABOUT: &str = "The bash tool";
    type Inject = (Arc<dyn Tools>, Arc<dyn Shell>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, shell): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        match shell.language() {
            Language::Bash => tools.add(ctx, Arc::new(Bash(shell, Posix))),
            Language::PowerShell => tools.add(ctx, Arc::new(Bash(shell, Pwsh))),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Kill it after this. Unset: a job after 120 s
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
    workdir: Option<String>,
    /// For servers: returns a job id
    run_in_background: Option<bool>,
}

#[async_trait]
impl<F: Flavor> Tool for Bash<F> {
    const NAME: &'static str = F::NAME;
    const DESCRIPTION: &'static str = F::FRESH;
    const ACCESS: Access = Access::Write;
    /// A card shows the command itself, so words about it would be paid for and never read.
    const UNSENT: &[&str] = &["description"];
    type Args = Args;

    fn title(args: &Args) -> String {
        args.command.clone()
    }

    fn returns() -> Option<serde_json::Value> {
        Some(schema_of::<RanValue>())
    }

    fn script(args: Args) -> Option<Script> {
        F::script(args.command, args.workdir)
    }

    async fn preview(&self, args: Args, _: &Execution) -> Option<Body> {
        F::preview(args.command)
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        check(&args.command)?;
        let place = match args.run_in_background {
            Some(true) => Place::Background(jobs::service_with_room(call.agent())?),
            _ => match call.agent().ctx().get::<dyn Jobs>() {
                Some(jobs) if jobs::can_read_jobs(call.agent()) => Place::Movable(jobs),
                _ => Place::Foreground,
            },
        };
        let streams = if call.is_from_program() { Streams::Apart } else { Streams::Interleaved };
        let asked = args.timeout_ms.filter(|ms| *ms >= 1.0);
        let timeout = asked.map(|ms| Duration::from_millis(ms as u64));
        let command =
            Command { script: args.command, workdir: args.workdir, timeout, place, streams };
        let ran = self.0.run(call, command).await?;
        let hit_default_timeout = timeout.is_none() && matches!(ran.end, End::TimedOut(_));
        let mut output = ran.report_to(call)?;
        if hit_default_timeout {
            output.text += "\n[you have no job tools, so it was killed; timeoutMs allows longer]";
        }
        Ok(output)
    }
}

pub(super) fn check(command: &str) -> Result<(), ToolError> {
    if command.trim().is_empty() {
        return Err(ToolError::invalid_args("`command` is empty; give the command to run"));
    }
    if command.contains('\0') {
        return Err(ToolError::invalid_args(r"`command` holds a NUL; make one with printf '\0'"));
    }
    Ok(())
}
