//! A log, read as a script: what went into each step, and what came out.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::log::{
    AssistantAttempt, AssistantMessage, CallId, EndReason, Event, Failure, FailureCode,
    HeaderChanged, Message, RequestContext, RequestHeader, Seq, Source, StepId, StepStart,
    ToolCalled, ToolFinished, TurnEnd, UserMessage,
};
use crate::seams::approval::{ApprovalAsked, Decided};
use crate::seams::checkpoints::Timeline;
use crate::seams::commands::is_expansion;
use crate::seams::compaction::{CompactionEnd, CompactionSummary};
use crate::seams::goal::GOAL_ROUND;
use crate::seams::prompt::{DATE_LABEL, UNATTENDED};
use crate::seams::replay::Log;
use crate::seams::run::{PIPED_INPUT, RUN_REMINDER};
use crate::seams::shell::INTERRUPTED;
use crate::seams::task_worktrees::WorktreeEntered;
use crate::seams::worktrees::WorktreePaths;

pub struct Recording {
    pub log: Log,
    /// In order.
    pub recorded_steps: Vec<RecordedStep>,
    pub calls: HashMap<CallId, RecordedCall>,
    /// The turns that were stopped, or failed, or never ended.
    broken: HashSet<u32>,
    pub summaries: Vec<String>,
    pub timeline: Timeline,
}

/// One step.
#[derive(Default)]
pub struct RecordedStep {
    pub at: StepId,
    pub start: Seq,
    /// What came from the user, or from the app on their behalf.
    pub inputs: Vec<Message>,
    /// Refusals of a request that was too long. No other failure changes what is sent next.
    pub overflows: Vec<Failure>,
    /// It was compacted with no summary, so a later step's must not be played here.
    pub summary_failed: bool,
    pub reply: Option<AssistantMessage>,
    pub step_settings: StepSettings,
}

/// What holds from step to step until the log says otherwise.
#[derive(Clone, Default)]
pub struct StepSettings {
    pub header: Option<Arc<RequestHeader>>,
    pub window: Option<u64>,
    /// The line that told the model the date.
    pub date: Option<String>,
    /// The model was told that nobody could be asked.
    pub is_unattended: bool,
}

#[derive(Default)]
pub struct RecordedCall {
    pub start: Seq,
    /// Whether the user agreed to it, if they were asked.
    pub allowed: Option<bool>,
    pub result: Option<ToolFinished>,
}

impl Recording {
    pub fn new(log: Log) -> Self {
        let events = log.events.clone();
        let (recorded_steps, calls, broken, summaries, timeline) = Default::default();
        let (mut this, mut asked) =
            (Self { log, recorded_steps, calls, broken, summaries, timeline }, None);
        for event in events {
            this.timeline.apply(&event);
            if let Some(ApprovalAsked { call_id, .. }) = event.read() {
                asked = Some(call_id);
            } else if let Some((Decided { outcome, .. }, id)) = event.read().zip(asked.clone()) {
                this.calls.entry(id).or_default().allowed = Some(outcome.is_allowed());
            } else {
                this.apply(&event);
            }
        }
        this
    }

    fn apply(&mut self, event: &Event) {
        if let Some(StepStart(at)) = event.read() {
            let step_settings =
                self.recorded_steps.last().map(|it| it.step_settings.clone()).unwrap_or_default();
            self.recorded_steps.push(RecordedStep {
                at,
                start: event.seq,
                step_settings,
                ..RecordedStep::default()
            });
            self.broken.insert(at.turn);
        } else if let Some(TurnEnd { turn, reason: EndReason::Completed | EndReason::MaxTokens }) =
            event.read()
        {
            self.broken.remove(&turn);
        } else if let Some(ToolCalled { call_id, .. }) = event.read() {
            self.calls.entry(call_id).or_default().start = event.seq;
        } else if let Some(finished) = event.read::<ToolFinished>() {
            if let Some(id) = finished.message.result().map(|it| it.tool_call_id.clone()) {
                // A later one is the same, shortened by a compaction.
                self.calls.entry(id).or_default().result.get_or_insert(finished);
            }
        } else if let Some(summary) = event.read::<CompactionSummary>() {
            self.summaries.push(summary.text());
        } else if let Some(recorded) = self.recorded_steps.last_mut() {
            recorded.apply(event);
        }
    }

    pub fn index_of(&self, at: StepId) -> Option<usize> {
        self.recorded_steps
            .binary_search_by_key(&(at.turn, at.step), |it| (it.at.turn, it.at.step))
            .ok()
    }

    pub fn step_at(&self, at: StepId) -> Option<&RecordedStep> {
        self.recorded_steps.get(self.index_of(at)?)
    }

    pub fn is_broken(&self, turn: u32) -> bool {
        self.broken.contains(&turn)
    }

    /// Whether the call was cut short, or never began, because its turn was stopped.
    pub fn was_stopped(&self, id: &CallId) -> bool {
        let result = self.calls.get(id).and_then(|call| call.result.as_ref());
        result.is_some_and(|ToolFinished { at, error, meta, .. }| {
            let is_last = self.step_at(at.next()).is_none();
            self.is_broken(at.turn) && is_last && (error.is_some() || meta.summary == INTERRUPTED)
        })
    }

    /// The folder that the session worked in, which may be a worktree of the one that it belongs to.
    pub fn workspace(&self) -> PathBuf {
        let own = &self.log.header.cwd;
        let entered = self.log.events.iter().rev().find_map(|it| it.read::<WorktreeEntered>());
        entered.filter(|it| it.project == *own).map_or_else(|| own.clone(), |it| it.folder)
    }

    /// Maps the recorded workspace's paths to another's.
    pub fn moved_to(&self, cwd: &Path) -> WorktreePaths {
        let [original, top] = [&*self.workspace(), cwd].map(|path| path.display().to_string());
        WorktreePaths { original, top, cwd: cwd.to_owned() }
    }
}

impl RecordedStep {
    fn apply(&mut self, event: &Event) {
        if let Some(UserMessage(message)) = event.read() {
            if message.is_from("runtime-context") {
                let text = message.text();
                self.step_settings.date =
                    text.lines().find(|it| it.starts_with(DATE_LABEL)).map(str::to_owned);
                self.step_settings.is_unattended = text.contains(UNATTENDED);
            }
            let is_input = match &message.source {
                Source::Plugin { plugin } => {
                    plugin.starts_with("tui-")
                        || [PIPED_INPUT, RUN_REMINDER].contains(&&**plugin)
                        || is_expansion(&message)
                        // It starts a turn only when the user resumes the goal.
                        || (plugin == GOAL_ROUND && self.at.step == 1)
                }
                source => *source == Source::User,
            };
            self.inputs.extend(is_input.then_some(message));
        } else if let Some(HeaderChanged { header, .. }) = event.read() {
            self.step_settings.header = Some(Arc::new(header));
        } else if let Some(RequestContext { context_window, .. }) = event.read() {
            self.step_settings.window = Some(context_window);
        } else if event.is::<AssistantAttempt>() {
            let overflow =
                failure(event).filter(|it| it.code == FailureCode::ContextWindowExceeded);
            self.overflows.extend(overflow);
        } else if let Some(end) = event.read::<CompactionEnd>() {
            // What follows the reply is a `/compact` between turns.
            if self.reply.is_none() {
                self.summary_failed = end.error.is_some() && end.summarised == 0;
            }
        } else if let Some(reply) = event.read() {
            self.reply = Some(reply);
        }
    }
}

/// An attempt's stream ends with why it failed.
fn failure(attempt: &Event) -> Option<Failure> {
    let data: Value = serde_json::from_str(attempt.data.get()).ok()?;
    Failure::deserialize(data["stream"].as_array()?.last()?.pointer("/chunk/reason/failure")?).ok()
}
