//! Runs the set-up command, or tells the model that there is none.
//!
//! It waits for the first turn, by when the user has said whether the project's settings are trusted.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::WorktreesPlugin;
use super::lease::Lease;
use crate::core::agent::{Agent, AgentOptions, PreStep, Step};
use crate::core::trust::TrustChanged;
use crate::kernel::Next;
use crate::log::{AssistantMessage, Message};
use crate::seams::display::Shown;
use crate::seams::prompt::WORKTREE_SETUP;
use crate::seams::sandbox::{RanBetweenCalls, SandboxMode};
use crate::seams::shell::{Command, Place, Shell, Streams};
use crate::seams::tools::Execution;
use crate::seams::worktrees::TaskWorktree;

const SHOWN_LINES: usize = 12;
const SHOWN_BYTES: usize = 2000;
/// Without it, the model learns this from a check that fails.
const NOT_SET_UP: &str = "The workspace is a worktree of the user's project. Ignored files, such as \
    installed dependencies, may be missing from it.";

pub async fn note_trust(lease: Arc<Lease>, _: Arc<TrustChanged>) -> anyhow::Result<()> {
    lease.has_new_trust.store(true, Ordering::Relaxed);
    Ok(())
}

pub async fn before_step(
    (plugin, lease): (WorktreesPlugin, Arc<Lease>),
    mut event: PreStep,
    next: Next<PreStep>,
) -> Option<Vec<Message>> {
    let step = event.step.clone();
    if step.at.step > 1 {
        return next.run(event).await;
    }
    if lease.has_new_trust.swap(false, Ordering::Relaxed)
        && lease.needs_setup.load(Ordering::Relaxed)
        && let Err(error) = plugin.furnish_again(&step.agent, &lease.worktree).await
    {
        plugin.notices.post(format!("cannot copy ignored files to the worktree: {error:#}"));
    }
    let command = plugin.config.get().setup.clone().filter(|it| !it.trim().is_empty());
    if command.is_none() && is_first_request(&step.agent) {
        event.messages.insert(0, Message::context(WORKTREE_SETUP, NOT_SET_UP));
    }
    if let Some(command) = command
        && plugin.policy.mode(&step.agent) != SandboxMode::ReadOnly
        && lease.needs_setup.swap(false, Ordering::Relaxed)
        && let Err(error) = plugin.set_up(&step, &lease.worktree, &command).await
    {
        if step.cancel.is_cancelled() {
            lease.needs_setup.store(true, Ordering::Relaxed);
        } else {
            let failure = format!("the worktree's set-up command, `{command}`, failed: {error:#}");
            plugin.notices.post(&failure);
            event.messages.insert(0, Message::context(WORKTREE_SETUP, failure));
        }
    }
    next.run(event).await
}

fn is_first_request(agent: &Agent) -> bool {
    agent.session().history(|history| {
        history.count::<AssistantMessage>() == 0
            && !history.messages().any(|message| message.is_from(WORKTREE_SETUP))
    })
}

impl WorktreesPlugin {
    async fn furnish_again(&self, agent: &Agent, worktree: &TaskWorktree) -> anyhow::Result<()> {
        if worktree.branch.is_none() || self.worktrees()?.task_holds_work(&worktree.id).await? {
            return Ok(());
        }
        let paths = &worktree.paths;
        let mut within = self.confinement(agent, &AgentOptions::default());
        within.workspace = paths.outward(&paths.cwd.to_string_lossy()).into();
        self.worktrees()?.furnish_task(&worktree.id, self.hidden(&within).await?).await
    }

    async fn set_up(
        &self,
        step: &Step,
        worktree: &TaskWorktree,
        script: &str,
    ) -> anyhow::Result<()> {
        let agent = &step.agent;
        let ctx = agent.ctx();
        ctx.emit(&Shown::Say(format!("Setting up the worktree: {script}")));
        let was_untouched = !self.worktrees()?.task_holds_work(&worktree.id).await?;
        let command = Command {
            script: script.to_owned(),
            workdir: agent.users_workdir(),
            timeout: Some(Duration::from_millis(self.config.get().setup_timeout_ms)),
            place: Place::Foreground,
            streams: Streams::Interleaved,
        };
        let call = Execution::of_command(step.clone(), "setup", script);
        let ran = ctx.need::<dyn Shell>()?.run(&call, command).await?;
        let within = self.policy.confinement(agent);
        ctx.parallel(RanBetweenCalls { agent: agent.clone(), within, is_users_doing: false })
            .await?;
        if was_untouched {
            // What the command made can be made again, so it is no reason to keep the worktree.
            self.worktrees()?.count_as_untouched(&worktree.id).await?;
        }
        if ran.end.is_failure() {
            anyhow::bail!("{}", last_lines(&ran.report().text));
        }
        self.worktrees()?.mark_set_up(&worktree.id).await
    }
}

fn last_lines(text: &str) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES))..];
    let lines: Vec<_> = end.lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}
