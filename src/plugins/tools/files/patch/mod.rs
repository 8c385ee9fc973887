//! `apply_patch`, which models that were trained in Codex call unasked. It changes nothing itself:
//! each file's part becomes an ordinary call, which rules, hooks and the log see as such.

mod locate;
mod parse;

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::parse::{FileChange, FilePatch, Hunk};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::plugins::tools::counted;
use crate::seams::fs::{Fs, is_withheld};
use crate::seams::sandbox::{JUSTIFICATION, PERMISSIONS};
use crate::seams::subprocess::locate;
use crate::seams::tools::{
    APPLY_PATCH, Access, Execution, Exposure, InnerCalls, Outcome, Output, Tool, ToolError, Tools,
};
use crate::support::text::join_lines;
use crate::support::words::shell_word;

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

/// One of the calls that a patch amounts to.
struct PatchCall {
    tool: &'static str,
    arguments: Value,
    /// For a command, which prints nothing of what it did.
    report: Option<String>,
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
        let mut calls = Vec::new();
        for file in &files {
            calls.extend(self.calls_for(file, args.workdir.as_deref(), call).await?);
        }
        let inner_calls = InnerCalls { tools: &*self.tools, outer: call };
        let mut done = String::new();
        for (mut planned, number) in calls.into_iter().zip(1..) {
            if let Some(mode) = &args.sandbox_permissions {
                planned.arguments[PERMISSIONS] = json!(mode);
                planned.arguments[JUSTIFICATION] = json!(args.justification);
            }
            let inner =
                inner_calls.resolve(number, planned.tool, &planned.arguments, &call.step.cancel);
            inner.notes.lock().from_program = call.is_from_program();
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

impl ApplyPatch {
    async fn calls_for(
        &self,
        file: &FilePatch,
        workdir: Option<&str>,
        call: &Execution,
    ) -> Result<Vec<PatchCall>, ToolError> {
        let in_workdir =
            |path: &str| locate(workdir.unwrap_or_default().as_ref(), path).display().to_string();
        let path = in_workdir(&file.path);
        let mut calls = Vec::new();
        match &file.change {
            FileChange::Add(content) => {
                let arguments = json!({ "file_path": path, "content": content });
                calls.push(PatchCall { tool: "write", arguments, report: None });
            }
            FileChange::Delete => {
                let command = format!("rm -- {}", self.shell_path(&path, call).await?);
                calls.push(command_call(&command, format!("Deleted {path}.")));
            }
            FileChange::Update { hunks, move_to } => {
                let edits = self.edits_for(hunks, &path, call).await?;
                if !edits.is_empty() {
                    let arguments = json!({ "file_path": path, "edits": edits });
                    calls.push(PatchCall { tool: "edit", arguments, report: None });
                }
                if let Some(target) =
                    move_to.as_deref().map(in_workdir).filter(|target| *target != path)
                {
                    calls.push(self.move_call(&path, &target, call).await?);
                }
            }
        }
        Ok(calls)
    }

    async fn edits_for(
        &self,
        hunks: &[Hunk],
        path: &str,
        call: &Execution,
    ) -> Result<Vec<Value>, ToolError> {
        let edits = if is_withheld(call.agent(), path).await {
            // Nothing may be learnt from it here. The edit meets the same rule, and is judged by it.
            hunks.iter().map(locate::as_written).collect()
        } else {
            let content = self.fs.bytes(&call.step, path).await?;
            locate::edits(&String::from_utf8_lossy(&content), hunks).map_err(|problem| {
                let message = format!("nothing was changed: in {path}, {problem}");
                ToolError::new("FS_EDIT_NOT_FOUND", message)
            })?
        };
        let changing = edits.into_iter().filter(|edit| edit.old != edit.new);
        Ok(changing.map(|edit| json!({ "old_string": edit.old, "new_string": edit.new })).collect())
    }

    async fn move_call(
        &self,
        from: &str,
        to: &str,
        call: &Execution,
    ) -> Result<PatchCall, ToolError> {
        if self.fs.open(call, to).await?.exists() {
            let message =
                format!("nothing was changed: moving {from} would replace {to}; delete that first");
            return Err(ToolError::new("FS_NOT_OBSERVED", message));
        }
        let source = self.shell_path(from, call).await?;
        let target = self.shell_path(to, call).await?;
        let folder =
            self.shell_path(to.rsplit_once('/').map_or(".", |(folder, _)| folder), call).await?;
        let command = format!("mkdir -p -- {folder} && mv -n -- {source} {target}");
        Ok(command_call(&command, format!("Moved {from} to {to}.")))
    }

    /// It is absolute, since a shell that lasts may be in another folder.
    async fn shell_path(&self, path: &str, call: &Execution) -> Result<String, ToolError> {
        let agent = call.agent();
        let resolved = self.fs.resolve(agent, vec![locate(&agent.here(), path)]).await?;
        let absolute = resolved.first().map(|it| it.written.to_string_lossy()).unwrap_or_default();
        Ok(shell_word(&absolute).into_owned())
    }
}

fn command_call(command: &str, report: String) -> PatchCall {
    PatchCall { tool: "bash", arguments: json!({ "command": command }), report: Some(report) }
}

fn stopped(error: ToolError, at: &Execution, done: &str) -> ToolError {
    let cause = format!("the patch stopped at `{} {}`: {}", at.name, at.title, error.message);
    let heading = if done.is_empty() { "" } else { "Before that, and still in place:" };
    ToolError { message: join_lines([&cause, heading, done]), ..error }
}
