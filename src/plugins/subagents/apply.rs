//! `apply_agent`: takes over what a subagent did in its worktree, in this process or an earlier one.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;

use super::control::{Which, find};
use super::manager::SubagentManager;
use crate::core::agent::Agent;
use crate::core::session::{Flow, SessionStore};
use crate::kernel::Context;
use crate::seams::checkpoints::{Checkpoints, Goal, Kept};
use crate::seams::fs::Fs;
use crate::seams::launch::Notices;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::subagents::ChildWorktree;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError};
use crate::seams::worktrees::{Removal, Worktree, Worktrees};
use crate::support::task;
use crate::support::words::counted;

pub struct Apply(pub Arc<SubagentManager>);

#[async_trait]
impl Tool for Apply {
    const NAME: &str = "apply_agent";
    const DESCRIPTION: &str = "Merge what a subagent changed in its worktree into the workspace.";
    const ACCESS: Access = Access::Write;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = Which;

    fn title(which: &Which) -> String {
        which.agent_id.clone()
    }

    async fn run(&self, Which { agent_id }: Which, call: &Execution) -> Outcome {
        let refuse = |error: anyhow::Error| {
            ToolError::new("NOT_APPLIED", format!("nothing was applied: {error:#}"))
        };
        let worktree = match find(&self.0, call, &agent_id) {
            Ok(member) if member.is_working() => Err(anyhow::anyhow!("it is still working")),
            Ok(member) => {
                member.worktree.clone().context("it has no worktree, so its edits are here already")
            }
            Err(unknown) => reopen(call.agent(), &agent_id).await.transpose().ok_or(unknown)?,
        };
        apply(&*worktree.map_err(refuse)?, call).await.map_err(refuse)
    }
}

/// `None` if the log knows of no worktree of that subagent.
async fn reopen(agent: &Arc<Agent>, id: &str) -> anyhow::Result<Option<Arc<dyn Worktree>>> {
    let Some(store) = agent.ctx().get::<dyn SessionStore>() else { return Ok(None) };
    let session = agent.session().id().clone();
    let id = id.trim().to_owned();
    let reading = task::spawn_blocking(move || {
        let mut name = None;
        store.read(&session, &mut |event| {
            name = event.read::<ChildWorktree>().filter(|it| it.agent == id).map(|it| it.worktree);
            if name.is_some() { Flow::Break(()) } else { Flow::Continue(()) }
        })?;
        anyhow::Ok(name)
    });
    let Some(name) = reading.await?? else { return Ok(None) };
    let worktree = agent.ctx().need::<dyn Worktrees>()?.reopen(agent, &name).await?;
    remove_when_spent(agent.ctx(), agent, worktree.clone());
    Ok(Some(worktree))
}

async fn apply(worktree: &dyn Worktree, call: &Execution) -> anyhow::Result<Output> {
    let agent = call.agent();
    let checkpoints = agent.ctx().need::<dyn Checkpoints>()?;
    let within = agent.ctx().need::<dyn SandboxPolicy>()?.confinement_of(call);
    ensure!(within.mode != SandboxMode::ReadOnly, "the sandbox is read-only");
    let work = worktree.changes().await?.change;
    // A restore has all of the user's rights, and the model must not write through it what it could not itself.
    let restricted = agent.ctx().need::<dyn Fs>()?.restricted(&within).await?;
    let skip = restricted.iter().map(|it| it.path.to_string_lossy().into_owned()).collect();
    let plan = checkpoints.plan(agent, Goal { skip, ..Goal::of(vec![work.clone()]) }).await?;
    checkpoints.restore(agent, plan.careful.change).await?;

    let mut summary = counted(plan.careful.files.len(), ["file", "files"]);
    let mut text = format!("Changed {summary}.");
    let top = &worktree.place().top;
    let named = |reasons: &[Kept]| {
        let kept = plan.kept.iter().filter(|(_, why)| reasons.contains(why));
        kept.map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(", ")
    };
    let clashing = named(&[Kept::Clash, Kept::BehindLink, Kept::Unsaved]);
    let guarded = named(&[Kept::Skipped]);
    if !clashing.is_empty() {
        text += &format!(
            " These clash and are as they were; merge them by hand from {top}: {clashing}"
        );
    }
    if !guarded.is_empty() {
        text +=
            &format!(" The sandbox does not allow writing these, so they stay in {top}: {guarded}");
    }
    if clashing.is_empty() && guarded.is_empty() {
        // If this fails the worktree only stays, as one that holds work does.
        let _ = worktree.mark_applied(&work).await;
    } else {
        summary += ", and some left out";
    }
    Ok(Output::new(text, summary))
}

/// When `ctx` closes, the worktree goes unless it holds work, and then the user is told.
pub fn remove_when_spent(ctx: &Context, parent: &Agent, worktree: Arc<dyn Worktree>) {
    let notices = ctx.get::<Notices>();
    let session = parent.session().id().short();
    ctx.defer(async move {
        if !worktree.remove(Removal::IfSpent).await
            && let Some(notices) = notices
        {
            let folder = &worktree.place().top;
            notices.post(format!(
                "a subagent's work was not applied, and stays in {folder}; to have it applied: dsh --resume {session}"
            ));
        }
    });
}
