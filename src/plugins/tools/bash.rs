//! `bash`: one command in a fresh shell.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::shell::{Command, End, Ran, Shell};
use crate::seams::subprocess::Exit;
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, ToolError, Tools};
use crate::session::{Body, Card};

/// The card is logged beside the result, so it keeps only the end.
const CARD_BYTES: usize = 16_000;

pub struct Bash(Arc<dyn Shell>);

impl Plugin for Bash {
    const NAME: &str = "tool-bash";
    const ABOUT: &str = "The bash tool";
    type Inject = (Arc<dyn Tools>, Arc<dyn Shell>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, shell): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self(shell)))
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
    /// Default: the workspace
    workdir: Option<String>,
    #[schemars(skip)]
    run_in_background: Option<bool>,
}

#[async_trait]
impl Tool for Bash {
    const NAME: &str = "bash";
    const DESCRIPTION: &str = "Run a command in a fresh bash: no stdin, and cd or variables do not \
        carry over. Long output is cut and saved to a file. Start a server with `cmd >log 2>&1 &`.";
    const ACCESS: Access = Access::Write;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.command.clone()
    }

    async fn preview(&self, args: Args, _: &Execution) -> Option<Body> {
        Some(Body::Code { language: "bash".to_owned(), text: args.command })
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        if args.run_in_background == Some(true) {
            return Err(ToolError::invalid_args(
                "nothing was run: there is no run_in_background. Leave it out and end the command \
                with `>/tmp/NAME.log 2>&1 &`; it keeps running, and you can read the log later",
            ));
        }
        check(&args.command)?;
        let asked = args.timeout_ms.filter(|ms| *ms >= 1.0);
        let timeout = asked.map(|ms| Duration::from_millis(ms as u64));
        let command = Command { script: args.command, workdir: args.workdir, timeout };
        Ok(report(self.0.run(call, command).await?))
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

/// A command that fails is an ordinary result: what it printed is what the model needs.
pub(super) fn report(Ran { stdout, stderr, end }: Ran) -> Output {
    let (marker, summary) = match end {
        End::Exited(Exit::Code(0)) => Default::default(),
        End::Exited(Exit::Code(code)) => (format!("[exit code: {code}]"), format!("exit {code}")),
        End::Exited(Exit::Signal(name)) => (format!("[killed by signal: {name}]"), name),
        End::TimedOut(after) => {
            (format!("[timed out after {}ms]", after.as_millis()), "timed out".to_owned())
        }
        End::Cancelled => ("[interrupted by the user]".to_owned(), "interrupted".to_owned()),
    };
    let printed = lines([&stdout, &stderr]);
    let shown = &printed[printed.ceil_char_boundary(printed.len().saturating_sub(CARD_BYTES))..];
    let body = (!shown.is_empty()).then(|| Body::Output { text: shown.to_owned() });
    let heading = match (stdout.is_empty(), stderr.is_empty()) {
        (true, true) => "(no output)",
        (false, true) => "",
        (_, false) => "[stderr]",
    };
    let text = lines([&stdout, heading, &stderr, &marker]);
    Output { text, card: Card { failed: !summary.is_empty(), summary, body } }
}

/// Each part that is not empty, starting on a line of its own.
pub(super) fn lines<const N: usize>(parts: [&str; N]) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(part);
    }
    text
}
