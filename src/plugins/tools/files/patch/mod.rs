//! `apply_patch`, which models that were trained in Codex call unasked. It changes nothing itself:
//! each file's part becomes an ordinary call, which rules, hooks and the log see as such.

mod calls;
mod locate;
mod parse;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::calls::Planner;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::plugins::tools::counted;
use crate::seams::fs::Fs;
use crate::seams::sandbox::{JUSTIFICATION, PERMISSIONS};
use crate::seams::tools::{
    APPLY_PATCH, Access, Execution, Exposure, InnerCalls, Outcome, Output, Tool, ToolError, Tools,
};
use crate::support::text::join_lines;

pub struct ApplyPatch {
    tools: Arc<dyn Tools>,
    fs: Arc<dyn Fs>,
}

impl Plugin for ApplyPatch {
    const NAME: &str = "tool-apply-patch";
    const ABOUT: &str = "Takes a patch in Codex's format, without being offered to the model";
    type Inject = (Arc<dyn Tools>, Arc<dyn Fs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, fs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self { tools: tools.clone(), fs }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// From `*** Begin Patch` to `*** End Patch`
    patch: String,
    workdir: Option<String>,
    sandbox_permissions: Option<String>,
    justification: Option<String>,
}

#[async_trait]
impl Tool for ApplyPatch {
    const NAME: &str = APPLY_PATCH;
    const DESCRIPTION: &str = "Add, change, move and delete files with a patch in Codex's format.";
    /// Each call inside is judged by its own access.
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Hidden;
    type Args = Args;

    fn title(args: &Args) -> String {
        let files = parse::parse(&args.patch).unwrap_or_default();
        files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>().join(", ")
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let files = parse::parse(&args.patch).map_err(ToolError::invalid_args)?;
        // Every file is checked first, so that a patch which does not fit changes none.
        let workdir = Path::new(args.workdir.as_deref().unwrap_or_default());
        let mut planner = Planner::new(&*self.fs, call, workdir);
        for file in &files {
            if let Err(error) = planner.add(file).await {
                let message = format!("nothing was changed: {}", error.message);
                return Err(ToolError { message, ..error });
            }
        }
        let inner_calls = InnerCalls { tools: &*self.tools, outer: call, caller: call.caller };
        let mut done = String::new();
        for (mut planned, number) in planner.calls.into_iter().zip(1..) {
            if let Some(mode) = &args.sandbox_permissions {
                planned.arguments[PERMISSIONS] = json!(mode);
                planned.arguments[JUSTIFICATION] = json!(args.justification);
            }
            let inner =
                inner_calls.resolve(number, planned.tool, &planned.arguments, &call.step.cancel);
            let outcome = match inner_calls.run(&inner).await {
                Ok(output) if output.card.failed => Err(ToolError::new("FS_IO_ERROR", output.text)),
                outcome => outcome,
            };
            match outcome {
                Ok(output) => done = join_lines([&done, &planned.report.unwrap_or(output.text)]),
                Err(error) => return Err(stopped(error, &inner, &done)),
            }
        }
        Ok(Output::new(done, counted(files.len(), ["file", "files"])))
    }
}

fn stopped(error: ToolError, at: &Execution, done: &str) -> ToolError {
    let cause = format!("the patch stopped at `{} {}`: {}", at.name, at.title, error.message);
    let heading = if done.is_empty() { "" } else { "Before that, and still in place:" };
    ToolError { message: join_lines([&cause, heading, done]), ..error }
}
