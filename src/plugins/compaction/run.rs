//! One compaction, from the opening of its bracket to the close.

use std::sync::Arc;

use anyhow::ensure;
use uuid::Uuid;

use super::config::Budget;
use super::plan::{Placed, Plan};
use super::pruner::ends;
use super::summary::{Summariser, carrier};
use crate::seams::agent::Agent;
use crate::seams::compaction::{
    CompactionEnd, CompactionPrune, CompactionStart, CompactionSummary, Shadowed, Shorten, Trigger,
};
use crate::session::{
    Block, History, Message, Replace, Source, StepStart, SurfaceOp, ToolFinished, ToolResult,
    UserMessage,
};

/// Fewer tokens than this make a summary no shorter than what it replaces.
const WORTH_SUMMARISING: u64 = 100;

pub struct Job<'a> {
    pub agent: &'a Arc<Agent>,
    pub trigger: Trigger,
    pub budget: Budget,
    /// Of the request as it stands, as the provider counts.
    pub size: u64,
    pub retries: u32,
    pub summariser: anyhow::Result<Summariser<'a>>,
}

pub enum Outcome {
    /// Nothing could be made shorter, and nothing was logged.
    Nothing,
    Roomy,
    StillFull,
    Failed {
        shrank: bool,
        error: String,
    },
}

/// Dropping it closes the bracket, so a cancel does too.
struct Run<'a> {
    job: Job<'a>,
    /// The provider's tokens to one of our estimate's.
    scale: f64,
    /// From the first change on.
    end: Option<CompactionEnd>,
}

impl Job<'_> {
    pub async fn run(self) -> Outcome {
        let estimate = self.agent.session().history(History::estimated_tokens);
        let scale = self.size as f64 / estimate.max(1) as f64;
        let mut run = Run { job: self, scale, end: None };
        let error = run.shrink().await.err().map(|error| format!("{error:#}"));
        let still_full = run.is_full();
        let Some(end) = &mut run.end else { return Outcome::Nothing };
        (end.error, end.still_full) = (error.clone(), still_full);
        match error {
            Some(error) => Outcome::Failed { shrank: end.shrank(), error },
            None if still_full => Outcome::StillFull,
            None => Outcome::Roomy,
        }
    }
}

impl Run<'_> {
    /// The cheapest loss first: old results, old messages, new results, and then the rest.
    async fn shrink(&mut self) -> anyhow::Result<()> {
        let mut retained = self.job.budget.retained;
        let asked = self.job.trigger == Trigger::Manual;
        if asked {
            // Someone who asks wants it smaller, however roomy the window.
            retained = retained.min(self.job.size / 10);
        }
        self.prune(&self.plan(retained).old);
        let plan = self.plan(retained);
        // New results that fill the window by themselves will be cut anyway, and that may be enough.
        if self.size_without(plan.old_tokens()) >= self.job.budget.threshold {
            self.prune(&plan.recent);
        }
        if asked || self.is_full() {
            self.summarise(plan).await?;
        }
        if self.is_full() {
            self.prune(&self.plan(retained).recent);
        }
        for left in (0..self.job.retries).rev() {
            // Where what must stay fills the window, another summary would only lose more.
            let plan = self.plan(retained / u64::from(self.job.retries) * u64::from(left));
            if !self.is_full() || self.size_without(plan.old_tokens()) >= self.job.budget.threshold
            {
                break;
            }
            self.summarise(plan).await?;
        }
        Ok(())
    }

    fn size_without(&self, freed: u64) -> u64 {
        let estimate = self.job.agent.session().history(History::estimated_tokens);
        (estimate.saturating_sub(freed) as f64 * self.scale).round() as u64
    }

    fn is_full(&self) -> bool {
        self.size_without(0) >= self.job.budget.threshold
    }

    fn plan(&self, retained: u64) -> Plan {
        let copy =
            |history: &History| history.placed().map(|(seq, it)| (seq, it.clone())).collect();
        let (agent, retained) = (self.job.agent, retained as f64 / self.scale);
        Plan::new(agent.session().history(copy), &agent.stating(), retained as u64)
    }

    fn bracket(&mut self) -> &mut CompactionEnd {
        let Job { agent, trigger, size, .. } = self.job;
        self.end.get_or_insert_with(|| {
            let compaction_id = Uuid::new_v4().to_string();
            let start = CompactionStart { compaction_id: compaction_id.clone(), trigger };
            agent.session().append(&start);
            let error = Some("it was interrupted".to_owned());
            CompactionEnd { compaction_id, tokens_before: size, error, ..CompactionEnd::default() }
        })
    }

    fn prune(&mut self, messages: &[Placed]) {
        let (ctx, session) = (self.job.agent.ctx(), self.job.agent.session());
        let at = session.latest::<StepStart>().map(|start| start.0).unwrap_or_default();
        for placed @ (seq, long) in messages {
            let Some(result) = long.result() else { continue };
            let Some(text) = ctx.bail(&Shorten { text: result.text() }) else { continue };
            self.bracket().pruned += 1;
            let others = result.content.iter().filter(|it| !matches!(it, Block::Text { .. }));
            let content = [Block::text(text)].into_iter().chain(others.cloned()).collect();
            let (tool_call_id, is_error) = (result.tool_call_id.clone(), result.is_error);
            let result = Block::ToolResult(ToolResult { tool_call_id, content, is_error });
            let message = Message::new(long.role, vec![result], long.source.clone());
            session.append(&CompactionPrune(shadowed(std::slice::from_ref(placed))));
            let short = ToolFinished { at, message, error: None, meta: Default::default() };
            session.append_with(&short, SurfaceOp::replace(*seq));
        }
    }

    async fn summarise(&mut self, plan: Plan) -> anyhow::Result<()> {
        let least = match self.job.trigger {
            Trigger::Threshold => (self.job.budget.window as f64 / 20.0 / self.scale) as u64,
            _ => 0,
        };
        let (Some(&(start_seq, _)), Some(&(end_seq, _))) = (plan.old.first(), plan.old.last())
        else {
            return Ok(());
        };
        if plan.old_tokens() < least.max(WORTH_SUMMARISING) {
            return Ok(());
        }
        let compaction_id = self.bracket().compaction_id.clone();
        let session = self.job.agent.session();
        session.checkpoint()?;
        let summariser = self.job.summariser.as_ref().map_err(|it| anyhow::anyhow!("{it:#}"))?;
        let summary = summariser.summarise(&plan.old).await?;
        let task = self.task(&plan);
        let message = carrier(&summary, task.as_deref());
        ensure!(
            message.tokens() < plan.old_tokens(),
            "the summary is no shorter than the messages"
        );

        session.append(&CompactionSummary {
            compaction_id,
            summary: vec![Block::text(summary)],
            shadowed: shadowed(&plan.old),
            provider: summariser.choice.provider.clone(),
            model: summariser.choice.model.clone(),
            task,
        });
        let span = SurfaceOp::Replace(Replace { start_seq, end_seq });
        session.append_with(&UserMessage(message), span);
        // Between turns there is no need: each plugin says its piece again when one starts.
        if session.history(History::is_in_turn) {
            for message in plan.standing {
                let id = Uuid::new_v4().to_string();
                session.append(&UserMessage(Message { id, ..Message::clone(&message) }));
            }
        }
        self.bracket().summarised += plan.old.len();
        Ok(())
    }

    /// The user's last message, unless it is kept anyway. It may be in the last summary by now.
    fn task(&self, plan: &Plan) -> Option<String> {
        let typed = |(_, message): &&Placed| message.source == Source::User;
        if plan.recent.iter().any(|it| typed(&it)) {
            return None;
        }
        let chars = usize::try_from(self.job.budget.window / 8).unwrap_or(usize::MAX).min(8000);
        let last = plan.old.iter().rfind(typed).map(|(_, it)| ends(&it.text(), chars, chars / 4));
        last.or_else(|| self.job.agent.session().latest::<CompactionSummary>()?.task)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if let Some(end) = self.end.take() {
            let tokens_after = self.size_without(0);
            self.job.agent.session().append(&CompactionEnd { tokens_after, ..end });
        }
    }
}

fn shadowed(messages: &[Placed]) -> Shadowed {
    Shadowed {
        shadowed_seqs: messages.iter().map(|(seq, _)| *seq).collect(),
        shadowed_token_count: messages.iter().map(|(_, message)| message.tokens()).sum(),
    }
}
