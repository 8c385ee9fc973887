//! Minimal's `bash`: one shell that lasts from call to call.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::bash::check;
use crate::kernel::{Context, Plugin};
use crate::seams::shell::{Bounds, Reset, Shell, ShellSession};
use crate::seams::tools::{Access, Execution, Outcome, Script, Tool, Tools};
use crate::session::Body;
use crate::support::text::join_lines;

/// The row is mounted for each agent, so each has a shell of its own.
pub struct PersistentBash(Mutex<Box<dyn ShellSession>>);

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How long a command may run before the shell is reset.
    timeout_ms: u32,
    /// How much output the model gets: half from its start and half from its end.
    max_output_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { timeout_ms: 300_000, max_output_chars: 16_000 }
    }
}

impl Plugin for PersistentBash {
    const NAME: &str = "tool-bash-persistent";
    const ABOUT: &str = "The bash tool, with one shell that keeps its state";
    type Inject = (Arc<dyn Tools>, Arc<dyn Shell>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (tools, shell): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let timeout = std::time::Duration::from_millis(config.timeout_ms.into());
        let session = shell.session(Bounds { timeout, output_bytes: config.max_output_chars });
        tools.add(ctx, Arc::new(Self(Mutex::new(session))))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
}

#[async_trait]
impl Tool for PersistentBash {
    const NAME: &str = "bash";
    const DESCRIPTION: &str = "Run a command in a bash shell whose folder, variables and functions \
        persist. No stdin. Long output is cut. Put anything long-running in the background with &.";
    const ACCESS: Access = Access::Attached;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.command.clone()
    }

    fn script(args: Args) -> Option<Script> {
        Some(Script::bash(args.command))
    }

    async fn preview(&self, args: Args, _: &Execution) -> Option<Body> {
        Some(Body::Code { language: "bash".to_owned(), text: args.command })
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        check(&args.command)?;
        let (ran, resets) = self.0.lock().await.run(call, &args.command).await?;
        let mut output = ran.report();
        for reset in resets {
            let when = match reset {
                Reset::SandboxChanged => "before this command, because the sandbox mode changed",
                Reset::Ended => "before this command, because it had ended",
                Reset::After => "after this command",
            };
            let notice =
                format!("[the shell was reset {when}: its folder, variables and jobs are gone]");
            output.text = join_lines([&output.text, &notice]);
        }
        Ok(output)
    }
}
