//! The changes seam, served from the checkpoints and from git.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{bail, ensure};
use async_trait::async_trait;

use super::CheckpointsPlugin;
use super::protocol::{Operation, Task};
use crate::core::agent::{Agent, Queue};
use crate::kernel::Plugin;
use crate::seams::changes::{ChangeReport, ChangeScope, Changes, Staged};
use crate::seams::checkpoints::{Cause, Checkpoints, Goal, Kept, Move, Moved};
use crate::support::task;

#[async_trait]
impl Changes for CheckpointsPlugin {
    async fn report(&self, agent: &Arc<Agent>, scope: ChangeScope) -> anyhow::Result<ChangeReport> {
        self.recorder(agent).report(scope).await
    }

    async fn search(
        &self,
        agent: &Arc<Agent>,
        change: Move,
        needle: String,
    ) -> anyhow::Result<BTreeSet<String>> {
        self.recorder(agent).store().ask(Operation::Search { change, needle }).await
    }

    async fn apply(&self, agent: &Arc<Agent>, change: Move) -> anyhow::Result<Move> {
        ensure!(agent.is_idle(), "a turn is running; let it end, or stop it first");
        // This ends the last turn's span, which would otherwise take the change for the agent's.
        self.timeline(agent).await?;
        let plan = self.plan(agent, Goal::of(vec![change])).await?;
        for (path, why) in &plan.kept {
            match why {
                Kept::Others => {}
                Kept::Clash => bail!("{path} has changed there since; look at it again"),
                Kept::BehindLink => bail!(
                    "a folder on the way to {path} has become a link, which is never followed; \
                    revert or remove the link first"
                ),
                _ => bail!("{path} stays: {}", why.reason()),
            }
        }
        let outcome = plan.careful;
        ensure!(!outcome.files.is_empty(), "the file is like that already");
        let store = self.recorder(agent).store();
        let agent = agent.clone();
        // On a task, so that what is done is logged even if the caller gives up.
        let restoring = task::spawn(async move {
            let done = store.restore(outcome.change.clone()).await?;
            agent.session().append(&Moved { change: done.clone(), cause: Cause::Revert });
            agent.send(Queue::NextStep, outcome.news_for_model(Self::NAME));
            Ok(done)
        });
        restoring.await?
    }

    async fn staging(&self, agent: &Arc<Agent>) -> anyhow::Result<BTreeMap<String, Staged>> {
        self.client.ask(Task::Staging(agent.cwd().to_owned())).await
    }

    async fn staging_of(
        &self,
        agent: &Arc<Agent>,
        paths: Vec<String>,
    ) -> anyhow::Result<BTreeMap<String, Staged>> {
        self.client.ask(Task::StagingOf(agent.cwd().to_owned(), paths)).await
    }

    async fn branch(&self, agent: &Arc<Agent>) -> anyhow::Result<Option<String>> {
        self.client.ask(Task::Branch(agent.cwd().to_owned())).await
    }
}
