//! `cordis_run`, `cordis_stop` and `cordis_undefine`.

use std::iter;
use std::sync::Arc;

use anyhow::bail;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::draft_store::{DraftStore, Package};
use super::{consent, failed};
use crate::core::agent::Agent;
use crate::kernel::{Context, Tree};
use crate::log::Body;
use crate::seams::presets::Presets;
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, Tools};
use crate::support::task;

pub struct RunDraft(pub Arc<DraftStore>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    plugin_id: String,
    package_id: String,
    /// `update` replaces the package that is running.
    #[serde(default)]
    mode: Mode,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Run,
    Update,
}

#[async_trait]
impl Tool for RunDraft {
    const NAME: &str = "cordis_run";
    const DESCRIPTION: &str = "Load a package until the session ends, if the user agrees. \
        A plugin's tools can be called from your next step. A mode is offered to the user.";
    const ACCESS: Access = Access::Session;
    type Args = Launch;

    fn title(args: &Launch) -> String {
        format!("{} {}", args.plugin_id, args.package_id)
    }

    async fn preview(&self, args: Launch, call: &Execution) -> Option<Body> {
        let package = self.0.bench(call.agent()).package(&args.plugin_id, &args.package_id).ok()?;
        Some(consent::preview(&package, iter::empty()))
    }

    async fn run(&self, args: Launch, call: &Execution) -> Outcome {
        let (draft_store, agent) = (self.0.clone(), call.agent().clone());
        // A task, so that a cancelled call cannot leave a row half loaded.
        let text = task::spawn(async move { start(&draft_store, &agent, args).await }).await;
        Ok(Output::new(text.map_err(failed)?.map_err(failed)?, "running"))
    }
}

async fn start(draft_store: &DraftStore, agent: &Agent, args: Launch) -> anyhow::Result<String> {
    let (bench, id) = (draft_store.bench(agent), &args.plugin_id);
    let (package, earlier) = (bench.package(id, &args.package_id)?, bench.versions(id)?.running);
    if let Some(earlier) = earlier.as_ref().filter(|_| args.mode == Mode::Run) {
        bail!("{id} is running {}; pass `mode: update` to replace it", earlier.id);
    }
    let before = tool_names(agent.ctx());
    bench.set(id, Some(package.clone())).await?;
    let row = agent.ctx().rows().into_iter().find(|row| row.id == package.row.id);
    let outcome = match row.and_then(|row| row.problem) {
        Some(problem) => Err(problem),
        None if package.draft.preset.is_some() => try_mode(draft_store, agent, &package).await,
        None => {
            let mut added = tool_names(agent.ctx());
            added.retain(|name| !before.contains(name));
            Ok(format!("{id} is running {}. New tools: [{}]", package.id, added.join(", ")))
        }
    };
    if outcome.is_err() {
        bench.set(id, earlier).await?;
    }
    outcome.map_err(anyhow::Error::msg)
}

/// Mounts its rows where no agent is, to see whether they load and what they come to.
async fn try_mode(
    draft_store: &DraftStore,
    agent: &Agent,
    package: &Package,
) -> Result<String, String> {
    let scratch = draft_store.scratch();
    Tree::new(&scratch).sync(&package.row.children).await;
    let (problems, tools) = (scratch.problems(), tool_names(&scratch).join(", "));
    scratch.close().await;
    if problems.is_empty() {
        Ok(format!("Its rows load, with the tools [{tools}]. {}", way_to(&package.draft.id, agent)))
    } else {
        Err(problems.join("\n"))
    }
}

/// How the user gets to a mode.
pub fn way_to(mode: &str, agent: &Agent) -> String {
    let modes = agent.ctx().get::<dyn Presets>().map(|it| it.list()).unwrap_or_default();
    let key =
        modes.iter().take(9).position(|it| it.id == mode).map(|at| format!("alt+{} or ", at + 1));
    format!("The user can switch to it with {}`/mode {mode}`.", key.unwrap_or_default())
}

fn tool_names(ctx: &Context) -> Vec<String> {
    let tools = ctx.get::<dyn Tools>().map(|tools| tools.all(ctx)).unwrap_or_default();
    tools.iter().map(|tool| tool.name.clone()).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    plugin_id: String,
}

pub struct Stop(pub Arc<DraftStore>);

#[async_trait]
impl Tool for Stop {
    const NAME: &str = "cordis_stop";
    const DESCRIPTION: &str = "Unload a plugin or mode of yours. Its packages are kept.";
    const ACCESS: Access = Access::Session;
    type Args = Named;

    fn title(args: &Named) -> String {
        args.plugin_id.clone()
    }

    async fn run(&self, Named { plugin_id: id }: Named, call: &Execution) -> Outcome {
        let bench = self.0.bench(call.agent());
        bench.versions(&id).map_err(failed)?;
        bench.set(&id, None).await.map_err(failed)?;
        Ok(Output::new(format!("{id} is stopped."), "stopped"))
    }
}

pub struct Undefine(pub Arc<DraftStore>);

#[async_trait]
impl Tool for Undefine {
    const NAME: &str = "cordis_undefine";
    const DESCRIPTION: &str = "Stop a plugin or mode and forget its packages. A saved copy stays.";
    const ACCESS: Access = Access::Session;
    type Args = Named;

    fn title(args: &Named) -> String {
        args.plugin_id.clone()
    }

    async fn run(&self, named: Named, call: &Execution) -> Outcome {
        let id = named.plugin_id.clone();
        Stop(self.0.clone()).run(named, call).await?;
        self.0.bench(call.agent()).forget(&id);
        Ok(Output::new(format!("{id} is gone."), "gone"))
    }
}
