//! The log as rows by turn and step, with what each took and what became of it.

mod cache;
mod calls;
mod ledger;
mod messages;
mod row;
mod tally;
mod words;

use std::sync::Arc;

use indexmap::IndexMap;

pub use self::cache::Verdict;
pub use self::ledger::ContextLedger;
pub use self::row::{Health, RowKind, RowOrigin, TrajectoryRow, TrajectoryStep, TrajectoryTurn};
pub use self::tally::{StepPhase, Tally};
use self::words::{describe, gist};
pub use self::words::{origin, spell};
use crate::core::llm::RetryScheduled;
use crate::log::{
    AssistantAttempt, AssistantMessage, EndReason, Event, HeaderChanged, Millis, RequestContext,
    RequestHeader, Resumed, Seq, StepEnd, StepStart, SystemMessage, ToolFinished, TurnEnd,
    TurnStart, UserMessage,
};
use crate::seams::compaction::{CompactionEnd, CompactionStart};
use crate::seams::cost::Cost;
use crate::seams::subagents::{ChildActed, ChildFinished};
use crate::support::words::counted;

const BOOKKEEPING: [&str; 9] = [
    "agent/inbox/spliced",
    "checkpoint/taken",
    "checkpoint/moved",
    "checkpoint/changed",
    "llm/retry-started",
    "compaction/ask",
    "compaction/prune",
    "compaction/summary",
    "skill/loaded",
];

#[derive(Default)]
pub struct Trajectory {
    pub events: Vec<Arc<Event>>,
    /// Only those from [`Self::settled`] on can still change their words.
    pub rows: Vec<TrajectoryRow>,
    pub turns: Vec<TrajectoryTurn>,
    pub steps: Vec<TrajectoryStep>,
    pub total: Tally,
    pub ledger: ContextLedger,
    /// How many listed rows each has.
    pub origins: IndexMap<RowOrigin, usize>,
    turn: Option<usize>,
    step: Option<usize>,
    header: Option<RequestHeader>,
    calls: calls::CallTracker,
    cache: cache::CacheMissTracker,
    /// The time up to here has been tallied.
    clock: Millis,
    phase: StepPhase,
}

impl Trajectory {
    /// One that has been applied already is passed over.
    pub fn apply(&mut self, event: Arc<Event>) {
        if event.seq == self.events.len() as Seq {
            self.events.push(event.clone());
            self.fold(&event);
        }
    }

    pub fn event(&self, seq: Seq) -> Option<&Arc<Event>> {
        self.events.get(usize::try_from(seq).ok()?)
    }

    pub fn settled(&self) -> usize {
        self.step.map_or(self.rows.len(), |step| self.steps[step].row)
    }

    fn fold(&mut self, event: &Event) {
        if let Some(TurnStart { turn: number }) = event.read() {
            (self.turn, self.clock, self.phase) =
                (Some(self.turns.len()), event.time, StepPhase::Waiting);
            let row =
                self.push(event, TrajectoryRow { kind: RowKind::Turn, ..TrajectoryRow::default() });
            self.turns.push(TrajectoryTurn { number, row, tally: Tally::default(), steps: 0 });
            self.forget_repeats();
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            self.end_turn(event, &reason);
        } else if let Some(StepStart(at)) = event.read() {
            self.pass(event.time);
            (self.step, self.phase) = (Some(self.steps.len()), StepPhase::Waiting);
            let row =
                self.push(event, TrajectoryRow { kind: RowKind::Step, ..TrajectoryRow::default() });
            self.steps.push(TrajectoryStep { at, row, ..TrajectoryStep::default() });
            if let Some(turn) = &self.turn {
                self.turns[*turn].steps += 1;
            }
        } else if event.is::<StepEnd>() {
            // The step keeps the clock until the next begins, or the turn says how it ended.
            self.abandon_calls();
            if let Some(step) = &self.step {
                self.steps[*step].ended_at = Some(event.seq);
            }
            self.keep_books(event, describe(event));
        } else if let Some(reply) = event.read::<AssistantMessage>() {
            self.reply(event, reply);
        } else if event.is::<AssistantAttempt>() {
            self.attempt(event);
        } else if let Some(result) = event.read::<ToolFinished>() {
            if !result.is_repair() {
                self.pass(event.time);
            }
            self.result(event, result);
        } else {
            // What is logged while a reply streams must not take its time for waiting.
            if self.phase != StepPhase::Waiting {
                self.pass(event.time);
            }
            self.fold_the_rest(event);
        }
    }

    fn fold_the_rest(&mut self, event: &Event) {
        if let Some(SystemMessage { message, .. }) = event.read() {
            self.message(event, &message);
        } else if let Some(UserMessage(message)) = event.read() {
            self.message(event, &message);
        } else if let Some(HeaderChanged { header, .. }) = event.read() {
            self.header(event, header);
        } else if let Some(call) = event.read() {
            self.call(event, call);
        } else if let Some(call) = event.read() {
            self.inner_call(event, call);
        } else if let Some(result) = event.read() {
            self.inner_result(event, result);
        } else {
            let row = self.remark(event);
            self.push(event, row);
        }
    }

    /// The row of an event that the model does not see.
    fn remark(&mut self, event: &Event) -> TrajectoryRow {
        let mut row = describe(event);
        if let Some(RequestContext { context_window, window_source, .. }) = event.read() {
            self.ledger.window_source = window_source;
            (self.ledger.window, row.kind) = (Some(context_window), RowKind::Bookkeeping);
        } else if let Some(cost) = event.read() {
            self.charge(&cost);
            row.kind = RowKind::Bookkeeping;
        } else if let Some(RetryScheduled { retry, delay_ms, .. }) = event.read() {
            (row.origin, row.gist) = ("model".into(), format!("retry {retry} after {delay_ms} ms"));
            row.health = Health::Fine;
        } else if let Some(start) = event.read::<CompactionStart>() {
            row.gist = start.news().to_owned();
        } else if let Some(end) = event.read::<CompactionEnd>() {
            (row.gist, row.text) = (gist(&end.news()), end.news());
            row.health = if end.went_well() { Health::Fine } else { Health::Failed };
        } else if let Some(ChildActed { agent, act }) = event.read() {
            (row.gist, row.depth) = (format!("{}  {}", gist(&agent), gist(&act)), 1);
        } else if let Some(ChildFinished { agent, outcome, steps, usd, .. }) = event.read() {
            let cost = usd.map(|usd| format!(", {usd}")).unwrap_or_default();
            let steps = counted(steps as usize, ["step", "steps"]);
            row.gist = format!("{}  {outcome} after {steps}{cost}", gist(&agent));
        } else if let Some(Resumed { inherited }) = event.read() {
            row.gist = if inherited { "forked here" } else { "resumed here" }.to_owned();
        } else if BOOKKEEPING.contains(&&*event.kind) {
            row.kind = RowKind::Bookkeeping;
        } else if self.phase != StepPhase::Waiting && event.kind.starts_with("approval/") {
            self.phase =
                if event.kind == "approval/asked" { StepPhase::Approval } else { StepPhase::Tools };
        }
        row
    }

    fn end_turn(&mut self, event: &Event, reason: &EndReason) {
        if *reason != EndReason::Interrupted {
            self.pass(event.time);
        }
        match reason.trouble() {
            None => self.keep_books(event, describe(event)),
            Some(text) => {
                let asked = matches!(reason, EndReason::Aborted { .. });
                let health = if asked { Health::Odd } else { Health::Failed };
                let row = TrajectoryRow { gist: gist(&text), text, health, ..describe(event) };
                self.push(event, row);
            }
        }
        (self.turn, self.step) = (None, None);
    }

    fn charge(&mut self, cost: &Cost) {
        // A title or a summary may be paid for during a step, and is not that step's reply.
        let tallies = self.tallies().take(if cost.at.is_some() { 3 } else { 2 });
        for tally in tallies {
            tally.usd = Some(tally.usd.unwrap_or_default() + cost.usd);
            tally.priced += u64::from(cost.at.is_some());
        }
    }

    fn pass(&mut self, until: Millis) {
        let (phase, millis) = (self.phase as usize, until.saturating_sub(self.clock).max(0));
        self.clock = self.clock.max(until);
        if self.turn.is_some() {
            self.tallies()
                .for_each(|it| it.millis[phase] = it.millis[phase].saturating_add(millis));
        }
    }

    /// The session's, the turn's and the step's.
    fn tallies(&mut self) -> impl Iterator<Item = &mut Tally> {
        let turn = self.turn.and_then(|turn| self.turns.get_mut(turn)).map(|it| &mut it.tally);
        let step = self.step.and_then(|step| self.steps.get_mut(step)).map(|it| &mut it.tally);
        [Some(&mut self.total), turn, step].into_iter().flatten()
    }

    fn keep_books(&mut self, event: &Event, row: TrajectoryRow) {
        self.push(event, TrajectoryRow { kind: RowKind::Bookkeeping, ..row });
    }

    fn push(&mut self, event: &Event, row: TrajectoryRow) -> usize {
        if row.is_listed() {
            *self.origins.entry(row.origin.clone()).or_default() += 1;
        }
        self.rows.push(TrajectoryRow { seq: event.seq, turn: self.turn, step: self.step, ..row });
        self.rows.len() - 1
    }
}
