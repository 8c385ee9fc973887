//! The folder in which an agent's commands and relative paths start, and the tool that moves it.
//!
//! The workspace never moves, and with it stay the sandbox, checkpoints, rules and trust.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::agent::{Agent, Created, Prepare};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::seams::fs::{Fs, is_withheld};
use crate::seams::launch::Notices;
use crate::seams::subprocess::locate;
use crate::seams::tools::{
    Access, Execution, Exposure, Outcome, Output, PostExecute, Tool, ToolError, Tools, schema_of,
};

const OUTSIDE: &str = "It is outside the workspace. The sandbox and the rules are as they were.";
const CD_DOES_NOT_LAST: &str =
    "[`cd` lasts for one command. Give `workdir`, or move for good with `working_directory`]";

/// It is in every mode, since a session may have moved in another mode or another program.
pub struct WorkingDirectory {
    fs: Arc<dyn Fs>,
    notices: Arc<Notices>,
}

impl Plugin for WorkingDirectory {
    const NAME: &str = "working-directory";
    const ABOUT: &str = "Takes a session back to its workspace if the folder that it moved to goes";
    type Inject = (Arc<dyn Fs>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (fs, notices): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { fs, notices });
        ctx.on_parallel(this.clone(), Self::announce);
        ctx.on_parallel(this, Self::leave_if_gone);
        Ok(())
    }
}

impl WorkingDirectory {
    async fn announce(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let agent = &created.agent;
        if agent.parent().is_none() && agent.has_moved() {
            self.notices.post(format!("this session has moved to {}", agent.here().display()));
        }
        Ok(())
    }

    async fn leave_if_gone(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let step = &prepare.0;
        let agent = &step.agent;
        if !agent.has_moved() {
            return Ok(());
        }
        let here = agent.here();
        // If the world cannot be asked, the next call says so.
        let found = step.unless_cancelled(folder_at(&*self.fs, agent, here.clone())).await;
        if let Ok(Ok(None)) = found {
            agent.enter(agent.cwd().to_owned());
            self.notices.post(format!(
                "{} is gone, so the session is back in its workspace",
                here.display()
            ));
        }
        Ok(())
    }
}

/// With links resolved. `None` if no folder is there.
async fn folder_at(
    fs: &dyn Fs,
    agent: &Agent,
    path: PathBuf,
) -> Result<Option<PathBuf>, ToolError> {
    let resolved = fs.resolve(agent, vec![path]).await?.pop();
    Ok(resolved.filter(|it| it.is_folder).map(|it| it.real))
}

pub struct WorkingDirectoryTool {
    fs: Arc<dyn Fs>,
    tools: Arc<dyn Tools>,
}

impl Plugin for WorkingDirectoryTool {
    const NAME: &str = "tool-working-directory";
    const ABOUT: &str = "The working_directory tool";
    type Inject = (Arc<dyn Tools>, Arc<dyn Fs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, fs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { fs, tools: tools.clone() });
        ctx.intercept(this.clone(), Self::offer_after_cd);
        tools.add(ctx, this)
    }
}

impl WorkingDirectoryTool {
    /// Most sessions never move, so the tool is named only to a model that tries to.
    async fn offer_after_cd(
        self: Arc<Self>,
        mut event: PostExecute,
        next: Next<PostExecute>,
    ) -> Outcome {
        let call = &event.call;
        let command = call.arguments["command"].as_str().unwrap_or_default().trim();
        let command = command.strip_suffix("&& pwd").unwrap_or(command);
        let is_only_cd = command.starts_with("cd ") && !command.contains(['&', '|', ';', '\n']);
        if is_only_cd
            && call.name == "bash"
            && !call.is_from_program()
            && self.tools.has(call.agent().ctx(), <Self as Tool>::NAME)
            && let Ok(output) = &mut event.outcome
            && !output.card.failed
        {
            output.text = format!("{}\n{CD_DOES_NOT_LAST}", output.text.trim_end());
        }
        next.run(event).await
    }

    async fn enter(&self, agent: &Arc<Agent>, path: &str) -> Result<(), ToolError> {
        let wanted = locate(&agent.here(), path);
        let Some(folder) = folder_at(&*self.fs, agent, wanted.clone()).await? else {
            let message = format!("there is no folder {}", wanted.display());
            return Err(ToolError::new("FS_NOT_FOUND", message));
        };
        // A command that names no path would otherwise act on a folder that a rule covers.
        if is_withheld(agent, path).await {
            let message = format!("a rule keeps you out of {}", folder.display());
            return Err(ToolError::new("APPROVAL_REJECTED", message));
        }
        agent.enter(folder);
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The folder to move to. Leave it out to learn where you are
    cd: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Whereabouts {
    cwd: PathBuf,
}

#[async_trait]
impl Tool for WorkingDirectoryTool {
    const NAME: &str = "working_directory";
    const DESCRIPTION: &str = "Change the folder in which commands and relative paths start. \
        Running jobs and terminals stay where they are, and the sandbox does not move.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.cd.clone().unwrap_or_default()
    }

    fn returns() -> Option<Value> {
        Some(schema_of::<Whereabouts>())
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let agent = call.agent();
        if let Some(path) = args.cd.filter(|path| !path.is_empty()) {
            call.step.unless_cancelled(self.enter(agent, &path)).await??;
        }
        let cwd = agent.here();
        let mut output = Output::new(cwd.display().to_string(), cwd.display().to_string());
        if !cwd.starts_with(agent.cwd()) {
            output.text += &format!("\n{OUTSIDE}");
            call.scope.remark(format!("Outside the workspace: {}", cwd.display()));
        }
        output.value = call.value(|| Whereabouts { cwd });
        Ok(output)
    }
}
