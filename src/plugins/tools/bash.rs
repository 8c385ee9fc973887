//! `bash`: one command in a fresh shell.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::flavor::{Flavor, Posix, Pwsh};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::jobs::{self, Jobs};
use crate::seams::shell::{Command, Language, Place, RanValue, Shell};
use crate::seams::tools::{Access, Execution, Outcome, Script, Tool, ToolError, Tools, schema_of};
use crate::session::Body;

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
    /// What it does, in a few words
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Default 60000, at most 600000
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
    /// Default: .
    workdir: Option<String>,
    /// For servers and long work: returns a job id
    run_in_background: Option<bool>,
}

#[async_trait]
impl<F: Flavor> Tool for Bash<F> {
    const NAME: &'static str = F::NAME;
    const DESCRIPTION: &'static str = F::FRESH;
    const ACCESS: Access = Access::Write;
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
            Some(true) => Place::Background(jobs::admitting(call.agent())?),
            _ => call.agent().ctx().get::<dyn Jobs>().map_or(Place::Foreground, Place::Movable),
        };
        let asked = args.timeout_ms.filter(|ms| *ms >= 1.0);
        let timeout = asked.map(|ms| Duration::from_millis(ms as u64));
        let command = Command { script: args.command, workdir: args.workdir, timeout, place };
        Ok(self.0.run(call, command).await?.report_to(call))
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
