//! Minimal's `bash`: one shell that lasts from call to call.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::bash::check;
use super::flavor::{Flavor, Posix, Pwsh};
use crate::kernel::{Context, Plugin};
use crate::log::Body;
use crate::seams::shell::{Bounds, Language, Reset, Shell, ShellSession};
use crate::seams::tools::{Access, Execution, Outcome, Script, Tool, Tools};
use crate::support::text::join_lines;

/// The row is mounted for each agent, so each has a shell of its own.
pub struct PersistentBash<F = Posix>(Mutex<Box<dyn ShellSession>>, F);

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
        match shell.language() {
            Language::Bash => tools.add(ctx, Arc::new(PersistentBash(Mutex::new(session), Posix))),
            Language::PowerShell => {
                tools.add(ctx, Arc::new(PersistentBash(Mutex::new(session), Pwsh)))
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[async_trait]
impl<F: Flavor> Tool for PersistentBash<F> {
    const NAME: &'static str = F::NAME;
    const DESCRIPTION: &'static str = F::LASTING;
    const ACCESS: Access = Access::Attached;
    const UNSENT: &[&str] = &["description"];
    type Args = Args;

    fn title(args: &Args) -> String {
        args.command.clone()
    }

    fn script(args: Args) -> Option<Script> {
        F::script(args.command, None)
    }

    async fn preview(&self, args: Args, _: &Execution) -> Option<Body> {
        F::preview(args.command)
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
