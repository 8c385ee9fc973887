//! Does in a replay what the user did in the recording: prompts, switches, edits and answers.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::recording::{RecordedStep, Recording};
use crate::core::agent::{Agent, Prepare, Queue};
use crate::core::llm::{Chunks, ModelSelected, StreamRequest};
use crate::kernel::Next;
use crate::log::{Body, CallId, Event, Failure, ModelChoice, Record, Seq, Source, StepId};
use crate::seams::approval::{ApprovalRequest, PolicySet, Verdict};
use crate::seams::checkpoints::{Checkpoints, Goal, Move, OutsideChange};
use crate::seams::compaction::{Compact, CompactionStart, Trigger};
use crate::seams::goal;
use crate::seams::plan::{PlanMode, Review, ReviewPlan};
use crate::seams::presets::PresetSelected;
use crate::seams::prompt::{SystemPrompt, UNATTENDED};
use crate::seams::questions::{AskUser, Reply};
use crate::seams::sandbox::{IsOffline, ModeSet, NetworkSet, SandboxMode};
use crate::seams::tools::{
    Access, Decision, Guard, Outcome, Output, PostExecute, PreExecute, ToolError,
};
use crate::seams::worktrees::WorktreePaths;

pub struct UserActions {
    pub recording: Arc<Recording>,
    pub place: WorktreePaths,
    pub full_access: bool,
    /// Whether the recorded model has to be chosen by name: its provider is not set up here.
    pub is_foreign: Box<dyn Fn(&str) -> bool + Send + Sync>,
    /// `--model` was given.
    pub model_is_fixed: bool,
    pub progress: Mutex<ActionProgress>,
}

#[derive(Default)]
pub struct ActionProgress {
    /// How many takes have had their inputs.
    fed: usize,
    /// The first event whose switch of model or mode is yet to be made, and the same for rights.
    chosen: Seq,
    confined: Seq,
    /// The user's edits, each with the event by which it is due.
    edits: VecDeque<(Seq, Move)>,
    date: String,
    is_unattended: bool,
    /// The step that is under way.
    at: StepId,
    /// The model has put a question or a plan, which was dismissed.
    asked: bool,
    /// Not run again: they get their recorded results.
    pub copied: HashSet<CallId>,
}

/// What the copy of the workspace holds as a replay begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Files {
    /// What was there before the session's first write.
    FromStart,
    AsNow,
}

impl UserActions {
    pub fn attach(self: &Arc<Self>, agent: &Agent, files: Files) -> anyhow::Result<()> {
        let ctx = agent.ctx();
        self.progress
            .lock()
            .edits
            .extend(self.edits().into_iter().filter(|_| files == Files::FromStart));
        let dated =
            self.recording.recorded_steps.first().is_some_and(|it| it.step_settings.date.is_some());
        if let Some(prompt) = ctx.get::<SystemPrompt>().filter(|_| dated) {
            let this = self.clone();
            prompt.facts.add(
                ctx,
                "date",
                Arc::new(move |_: &Agent| this.progress.lock().date.clone()),
            )?;
            let this = self.clone();
            let unattended = move |_: &Agent| {
                if this.progress.lock().is_unattended {
                    UNATTENDED.to_owned()
                } else {
                    String::new()
                }
            };
            prompt.facts.add(ctx, "unattended-as-recorded", Arc::new(unattended))?;
        }
        ctx.on_parallel(self.clone(), Self::prepare);
        ctx.intercept(self.clone(), Self::requested);
        ctx.intercept(self.clone(), Self::called);
        ctx.intercept(self.clone(), Self::approve);
        ctx.intercept(self.clone(), Self::finished);
        ctx.on_serial(self.clone(), |this: Arc<Self>, _: Arc<AskUser>| async move {
            this.progress.lock().asked = true;
            Some(Reply::Dismissed)
        });
        ctx.on_serial(self.clone(), Self::review);
        let this = self.clone();
        ctx.on_bail(move |Guard(call): &Guard| {
            let unconfined = call.scope.sandbox_granted() == Some(SandboxMode::DangerFullAccess);
            let reaches_out = call.name.starts_with("web_") || call.name.starts_with("mcp__");
            // A subagent's replies are in a log of its own, and another program's would cost money.
            let delegates = call.name.starts_with("subagent") || call.access == Access::Outsourced;
            let is_copied = (unconfined && !this.full_access)
                || delegates
                || (reaches_out && call.agent().ctx().bail(&IsOffline).is_some())
                || this.recording.was_stopped(&call.call_id);
            if !is_copied {
                return None;
            }
            this.progress.lock().copied.insert(call.call_id.clone());
            Some(ToolError::new("NOT_REPLAYED", "a replay does not run this call"))
        });
        Ok(())
    }

    /// Makes the switches that came before the step, and sends its inputs.
    pub async fn feed(&self, agent: &Arc<Agent>, index: usize) {
        let Some(RecordedStep { start, inputs, step_settings, at, .. }) =
            self.recording.recorded_steps.get(index)
        else {
            return;
        };
        let from = {
            let mut progress = self.progress.lock();
            if std::mem::replace(&mut progress.fed, index + 1) > index {
                return;
            }
            std::mem::replace(&mut progress.chosen, *start)
        };
        for event in self.between(from, *start) {
            copy::<PresetSelected>(event, agent);
            if !self.model_is_fixed {
                copy::<ModelSelected>(event, agent);
            }
            if let Some(CompactionStart { trigger: Trigger::Manual, .. }) = event.read() {
                agent.ctx().serial(Compact { agent: agent.clone(), focus: String::new() }).await;
            }
        }
        let config = step_settings.header.as_ref().map(|header| header.config.clone());
        if let Some(config) =
            config.filter(|it| (self.is_foreign)(&it.provider) && !self.model_is_fixed)
        {
            let choice = ModelChoice {
                provider: config.provider,
                model: config.model,
                reasoning_effort: None,
            };
            if agent.session().latest().is_none_or(|ModelSelected(chosen)| chosen != choice) {
                agent.session().append(&ModelSelected(choice));
            }
        }
        // The last one starts the turn, so that the others are there by then.
        let Some((last, others)) = inputs.split_last() else { return };
        for message in others {
            agent.send(Queue::NextStep, message.clone());
        }
        match (at.step, &last.source) {
            (1, Source::Plugin { .. }) => agent.wake(last.clone()),
            _ => agent.send(Queue::NextStep, last.clone()),
        }
    }

    fn between(&self, from: Seq, to: Seq) -> &[Arc<Event>] {
        self.recording.log.events.get(from as usize..to as usize).unwrap_or_default()
    }

    fn confine(&self, agent: &Agent, until: Seq) {
        let from = self.progress.lock().confined;
        for event in self.between(from, until) {
            copy::<ModeSet>(event, agent);
            copy::<NetworkSet>(event, agent);
            copy::<PolicySet>(event, agent);
            copy::<PlanMode>(event, agent);
        }
        self.progress.lock().confined = from.max(until);
    }

    /// Rounds and checks change a goal here as they did then, so any other change was the user's.
    fn follow_goal(&self, agent: &Agent, until: Seq) {
        let recorded = self.between(0, until).iter().rev().find_map(|it| it.read::<goal::Goal>());
        let Some(recorded) = recorded else { return };
        let is_same = |it: goal::Goal| it.id == recorded.id && it.revision == recorded.revision;
        if !agent.session().latest().is_some_and(is_same) {
            agent.session().append(&recorded);
        }
    }

    /// The call gets its recorded result, and an approval takes effect as the switch that it logged.
    async fn review(self: Arc<Self>, asked: Arc<ReviewPlan>) -> Option<Review> {
        let mut progress = self.progress.lock();
        progress.asked = true;
        // A plan that is sent back with no remark ends the turn.
        let went_on = self.recording.step_at(progress.at.next()).is_some();
        let remark = if went_on { "as recorded" } else { "" };
        Some(Review { is_approved: false, plan: asked.plan.clone(), remark: remark.to_owned() })
    }

    /// What changed between the session's own writes. The log does not say when, so it is due as
    /// early as the turn in which it was found.
    fn edits(&self) -> Vec<(Seq, Move)> {
        let steps = &self.recording.recorded_steps;
        let with_due_event = |OutsideChange { change, found_at, after }| {
            let Some(after) = after else { return Some((found_at, change)) };
            let turn = steps.iter().rfind(|step| step.start <= found_at)?.at.turn;
            let due = steps.iter().find(|step| step.at.turn == turn && step.start > after)?;
            Some((due.start, change))
        };
        self.recording.timeline.outside_changes().filter_map(with_due_event).collect()
    }

    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let (agent, at) = (&prepare.0.agent, prepare.0.at);
        let Some(recorded) = self.recording.step_at(at) else { return Ok(()) };
        self.confine(agent, recorded.start);
        self.follow_goal(agent, recorded.start);
        let moves: Vec<_> = {
            let mut progress = self.progress.lock();
            progress.at = at;
            progress.date = recorded.step_settings.date.clone().unwrap_or_default();
            progress.is_unattended = recorded.step_settings.is_unattended;
            let due = progress.edits.iter().take_while(|(due, _)| *due <= recorded.start).count();
            progress.edits.drain(..due).map(|(_, edit)| edit).collect()
        };
        if let Some(checkpoints) =
            agent.ctx().get::<dyn Checkpoints>().filter(|_| !moves.is_empty())
        {
            let plan = checkpoints.plan(agent, Goal::of(moves)).await?;
            checkpoints.restore(agent, plan.thorough.unwrap_or(plan.careful).change).await?;
        }
        Ok(())
    }

    /// The user steers, and switches, while the step before is under way.
    async fn requested(
        self: Arc<Self>,
        event: StreamRequest,
        next: Next<StreamRequest>,
    ) -> Result<Chunks, Failure> {
        let (agent, at) = (event.step.agent.clone(), event.step.at);
        let chunks = next.run(event).await?;
        if let Some(index) = self.recording.index_of(at.next()) {
            self.feed(&agent, index).await;
        }
        Ok(chunks)
    }

    async fn called(self: Arc<Self>, event: PreExecute, next: Next<PreExecute>) -> Decision {
        if let Some(call) = self.recording.calls.get(&event.0.call_id) {
            self.confine(event.0.agent(), call.start);
        }
        next.run(event).await
    }

    /// The user's yes is repeated only for what stays within the scratch copy.
    async fn approve(
        self: Arc<Self>,
        request: ApprovalRequest,
        _: Next<ApprovalRequest>,
    ) -> Verdict {
        let id = &request.call.call_id;
        let Some(allowed) = self.recording.calls.get(id).and_then(|call| call.allowed) else {
            return Verdict::Unavailable;
        };
        let is_contained = match request.call.scope.sandbox_asked() {
            Some(mode) => mode < SandboxMode::DangerFullAccess,
            None => matches!(request.preview, Some(Body::Diff { .. })),
        };
        if allowed && (is_contained || self.full_access) {
            return Verdict::AllowedOnce;
        }
        self.progress.lock().copied.insert(id.clone());
        Verdict::Rejected(None)
    }

    async fn finished(self: Arc<Self>, event: PostExecute, next: Next<PostExecute>) -> Outcome {
        let id = event.call.call_id.clone();
        let outcome = next.run(event).await;
        let mut progress = self.progress.lock();
        if std::mem::take(&mut progress.asked) {
            progress.copied.insert(id.clone());
        }
        let recorded = self.recording.calls.get(&id).filter(|_| progress.copied.contains(&id));
        let Some(result) = recorded.and_then(|it| it.result.as_ref()?.message.result()) else {
            return outcome;
        };
        let text = self.place.inward(&result.text());
        match text.strip_prefix("Error: ").filter(|_| result.is_error) {
            Some(message) => Err(ToolError::new("NOT_REPLAYED", message)),
            None => Ok(Output::new(text, "as recorded")),
        }
    }
}

fn copy<R: Record>(event: &Event, agent: &Agent) {
    event.read::<R>().inspect(|record| agent.session().append(record));
}
