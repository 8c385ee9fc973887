//! One compaction, from the opening of its bracket to the close.

use std::sync::Arc;

use anyhow::ensure;
use uuid::Uuid;

use super::carried::Carried;
use super::config::Budget;
use super::history_split::{HistorySplit, Placed, UnseenInput, placed};
use super::summary::{Summariser, Unusable};
use crate::core::agent::Agent;
use crate::log::{
    Block, History, Message, Replace, StepStart, SurfaceOp, ToolFinished, ToolResult, UserMessage,
};
use crate::seams::compaction::{
    CompactionEnd, CompactionPrune, CompactionStart, CompactionSummary, Shadowed, Shorten,
    Summarised, Summarising, Trigger,
};

/// Fewer tokens than this make a summary no shorter than what it replaces.
const WORTH_SUMMARISING: u64 = 100;

const NO_SUMMARY: &str = "The latest part of the conversation could not be summarised, and is left \
    out. Look at the workspace to see how far the work has come.";

pub struct CompactionJob<'a> {
    pub agent: &'a Arc<Agent>,
    pub trigger: Trigger,
    pub budget: Budget,
    /// Of the request as it stands, as the provider counts.
    pub size: u64,
    pub retries: u32,
    pub summariser: anyhow::Result<Summariser<'a>>,
}

pub enum CompactionOutcome {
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
struct CompactionRun<'a> {
    job: CompactionJob<'a>,
    /// The provider's tokens to one of our estimate's.
    scale: f64,
    /// From the first change on.
    end: Option<CompactionEnd>,
}

impl CompactionJob<'_> {
    pub async fn run(self) -> CompactionOutcome {
        let estimate = self.agent.session().history(History::estimated_tokens);
        let scale = self.size as f64 / estimate.max(1) as f64;
        let mut run = CompactionRun { job: self, scale, end: None };
        let error = run.shrink().await.err().map(|error| format!("{error:#}"));
        if run.end.as_ref().is_some_and(|end| end.summarised > 0) {
            let CompactionJob { agent, trigger, .. } = run.job;
            // A listener that fails does not undo the summary.
            let _ = agent.ctx().parallel(Summarised { agent: agent.clone(), trigger }).await;
        }
        let still_full = run.is_full();
        let Some(end) = &mut run.end else { return CompactionOutcome::Nothing };
        (end.error, end.still_full) = (error.clone(), still_full);
        match error {
            Some(error) => CompactionOutcome::Failed { shrank: end.shrank(), error },
            None if still_full => CompactionOutcome::StillFull,
            None => CompactionOutcome::Roomy,
        }
    }
}

impl CompactionRun<'_> {
    /// Any change to an old message makes the provider read all that follows it afresh. So the old
    /// messages are changed once, and by enough that the window takes long to fill again.
    async fn shrink(&mut self) -> anyhow::Result<()> {
        let mut retained = self.job.budget.retained;
        let asked = self.job.trigger == Trigger::Manual;
        if asked {
            // Someone who asks wants it smaller, however roomy the window.
            retained = retained.min(self.job.size / 10);
        }
        let split = self.split(retained);
        // New results that fill the window by themselves will be cut anyway, and that may be enough.
        if self.is_full_without(split.old_tokens()) {
            self.prune(&split.recent);
        }
        let split = self.split(retained);
        if !asked && !self.is_full() {
            return Ok(());
        }
        if !asked && self.is_pruning_enough(&split) {
            self.prune(&split.old);
            return Ok(());
        }

        let summarised = self.summarise(split).await;
        if summarised.is_err() || self.is_full() {
            self.prune(&self.split(retained).old);
        }
        if self.is_full() {
            self.prune(&self.split(retained).recent);
        }
        if let Err(error) = summarised {
            // The server refuses the conversation and the model will not summarise it. Without
            // this, every later request of the session would fail in the same way.
            let is_stuck = self.job.trigger == Trigger::Overflow && error.is::<Unusable>();
            if is_stuck && self.is_full() && self.leave_out(self.split(retained)).is_ok() {
                anyhow::bail!("{error}, so the older messages are left out with no summary");
            }
            return Err(error);
        }

        for left in (0..self.job.retries).rev() {
            // Where what must stay fills the window, another summary would only lose more.
            let retained = retained / u64::from(self.job.retries) * u64::from(left);
            let fits_window = self.size_without(0) < self.job.budget.window;
            let unseen_input = if fits_window { UnseenInput::Stays } else { UnseenInput::MayGo };
            let split = self.split_with(retained, unseen_input);
            if !self.is_full() || self.is_full_without(split.old_tokens()) {
                break;
            }
            self.summarise(split).await?;
        }
        Ok(())
    }

    /// Whether the old messages are so nearly all long results that, pruned, they take no more
    /// room than a summary may. That saves a request, and loses less.
    fn is_pruning_enough(&self, split: &HistorySplit) -> bool {
        let freed = tokens(&split.old).saturating_sub(tokens(&self.as_pruned(&split.old)));
        let left = split.old_tokens().saturating_sub(freed);
        let is_as_short = left as f64 * self.scale <= self.job.budget.longest_summary as f64;
        is_as_short && freed >= left && !self.is_full_without(freed)
    }

    fn size_without(&self, freed: u64) -> u64 {
        let estimate = self.job.agent.session().history(History::estimated_tokens);
        (estimate.saturating_sub(freed) as f64 * self.scale).round() as u64
    }

    fn is_full(&self) -> bool {
        self.is_full_without(0)
    }

    fn is_full_without(&self, freed: u64) -> bool {
        self.size_without(freed) >= self.job.budget.threshold
    }

    fn split(&self, retained: u64) -> HistorySplit {
        self.split_with(retained, UnseenInput::Stays)
    }

    fn split_with(&self, retained: u64, unseen_input: UnseenInput) -> HistorySplit {
        let agent = self.job.agent;
        let retained = (retained as f64 / self.scale) as u64;
        HistorySplit::new(
            agent.session().history(placed),
            &agent.stateful_plugins(),
            retained,
            unseen_input,
        )
    }

    fn bracket(&mut self) -> &mut CompactionEnd {
        let CompactionJob { agent, trigger, size, .. } = self.job;
        self.end.get_or_insert_with(|| {
            let compaction_id = Uuid::new_v4().to_string();
            let start = CompactionStart { compaction_id: compaction_id.clone(), trigger };
            agent.session().append(&start);
            let error = Some("it was interrupted".to_owned());
            CompactionEnd { compaction_id, tokens_before: size, error, ..CompactionEnd::default() }
        })
    }

    fn carried(&self, leaving: &[Placed]) -> Carried {
        Carried::gather(self.job.agent, leaving, self.job.budget.usable)
    }

    /// The messages as pruning would leave them. Nothing is logged.
    fn as_pruned(&self, messages: &[Placed]) -> Vec<Placed> {
        let carried = self.carried(&[]);
        let mut pruned = messages.to_vec();
        for (_, message) in &mut pruned {
            let Some(result) = message.result() else { continue };
            let long = Shorten { text: result.text() };
            let Some(text) = self.job.agent.ctx().bail(&long) else { continue };
            if carried.protects(&long.text) {
                continue;
            }
            let others = result.content.iter().filter(|it| !matches!(it, Block::Text { .. }));
            let result = Block::ToolResult(ToolResult {
                tool_call_id: result.tool_call_id.clone(),
                content: [Block::text(text)].into_iter().chain(others.cloned()).collect(),
                is_error: result.is_error,
            });
            *message = Arc::new(Message::new(message.role, vec![result], message.source.clone()));
        }
        pruned
    }

    fn prune(&mut self, messages: &[Placed]) {
        let session = self.job.agent.session();
        let at = session.latest::<StepStart>().map(|start| start.0).unwrap_or_default();
        for (long, (seq, short)) in messages.iter().zip(self.as_pruned(messages)) {
            if Arc::ptr_eq(&long.1, &short) {
                continue;
            }
            self.bracket().pruned += 1;
            session.append(&CompactionPrune(shadowed(std::slice::from_ref(long))));
            let message = Arc::unwrap_or_clone(short);
            let short = ToolFinished { at, message, error: None, meta: Default::default() };
            session.append_with(&short, SurfaceOp::replace(seq));
        }
    }

    async fn summarise(&mut self, split: HistorySplit) -> anyhow::Result<()> {
        let least = match self.job.trigger {
            Trigger::Threshold | Trigger::Price => {
                (self.job.budget.usable as f64 / 20.0 / self.scale) as u64
            }
            _ => 0,
        };
        let Some(&(last_old, _)) = split.old.last() else { return Ok(()) };
        let staying = self.carried(&split.old).message("").tokens();
        if split.old_tokens().saturating_sub(staying) < least.max(WORTH_SUMMARISING) {
            return Ok(());
        }
        let is_first = self.bracket().summarised == 0;
        self.job.agent.session().checkpoint()?;
        let summariser = self.summariser()?;
        let CompactionJob { agent, trigger, .. } = self.job;
        let asking = Summarising { agent: agent.clone(), trigger, focus: summariser.focus.into() };
        if is_first && let Some(objection) = agent.ctx().serial(asking).await {
            anyhow::bail!(objection);
        }
        // After a refusal, the request that would be sent again may be the one that did not fit.
        let from_cache = match self.job.trigger {
            Trigger::Overflow => None,
            _ => summariser.summarise_from_cache(last_old).await?,
        };
        let summary = match from_cache {
            Some(summary) => summary,
            None => summariser.summarise_as_text(&self.as_pruned(&split.old)).await?,
        };
        self.replace(split, summary)
    }

    fn summariser(&self) -> anyhow::Result<&Summariser<'_>> {
        self.job.summariser.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// Replaces the old messages with only the summary before them, if there was one.
    fn leave_out(&mut self, split: HistorySplit) -> anyhow::Result<()> {
        let earlier = self.job.agent.session().latest::<CompactionSummary>();
        let earlier = earlier.map(|record| record.text()).unwrap_or_default();
        let summary = format!("{}\n\n{NO_SUMMARY}", earlier.trim_end_matches(NO_SUMMARY).trim());
        self.replace(split, summary.trim().to_owned())
    }

    fn replace(&mut self, split: HistorySplit, summary: String) -> anyhow::Result<()> {
        // This is gathered now, since a job may have ended while the summary was written.
        let carried = self.carried(&split.old);
        let message = carried.message(&summary);
        ensure!(
            message.tokens() < split.old_tokens(),
            "the summary is no shorter than the messages"
        );
        let (Some(&(start_seq, _)), Some(&(end_seq, _))) = (split.old.first(), split.old.last())
        else {
            return Ok(());
        };

        let choice = self.summariser()?.choice.clone();
        let session = self.job.agent.session();
        session.append(&CompactionSummary {
            compaction_id: self.bracket().compaction_id.clone(),
            summary: vec![Block::text(summary)],
            shadowed: shadowed(&split.old),
            provider: choice.provider,
            model: choice.model,
            task: carried.prompts.last().cloned(),
            prompts: carried.prompts,
            saved_output: carried.saved_output,
        });
        let span = SurfaceOp::Replace(Replace { start_seq, end_seq });
        session.append_with(&UserMessage(message), span);
        // Between turns there is no need: each plugin says its piece again when one starts.
        if session.history(History::is_in_turn) {
            for message in split.standing {
                let id = Uuid::new_v4().to_string();
                session.append(&UserMessage(Message { id, ..Message::clone(&message) }));
            }
        }
        self.bracket().summarised += split.old.len();
        Ok(())
    }
}

impl Drop for CompactionRun<'_> {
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
        shadowed_token_count: tokens(messages),
    }
}

fn tokens(messages: &[Placed]) -> u64 {
    messages.iter().map(|(_, message)| message.tokens()).sum()
}
