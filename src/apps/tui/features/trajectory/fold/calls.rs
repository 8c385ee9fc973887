//! Tool calls. Each is one row, which its result completes.

use std::collections::HashMap;
use std::hash::BuildHasher;

use serde_json::Value;

use super::Trajectory;
use super::row::{Health, TrajectoryRow};
use super::words::{arguments, gist, spell, tool_origin};
use crate::log::{CallId, Event, InnerCalled, InnerFinished, ToolCalled, ToolFinished};

/// So many of the same call with the same result in one turn look like a loop.
const LOOPS_FROM: u32 = 3;

#[derive(Default)]
pub struct CallTracker {
    /// The rows of those that run.
    open: HashMap<CallId, usize>,
    /// How often each call has had each result, by the hash of both.
    repeats: HashMap<u64, u32>,
}

impl Trajectory {
    pub(super) fn call(&mut self, event: &Event, call: ToolCalled) {
        self.begin(event, call.call_id, asking(&call.name, &call.title, call.arguments.into()));
    }

    pub(super) fn inner_call(&mut self, event: &Event, call: InnerCalled) {
        let parent = self.calls.open.get(&call.parent_call_id);
        let depth = parent.map_or(0, |parent| self.rows[*parent].depth) + 1;
        let row = TrajectoryRow { depth, ..asking(&call.name, &call.title, call.arguments) };
        self.begin(event, call.sub_call_id, row);
    }

    pub(super) fn inner_result(&mut self, event: &Event, result: InnerFinished) {
        let id = result.call.sub_call_id.clone();
        if !self.calls.open.contains_key(&id) {
            self.inner_call(event, result.call);
        }
        let failed = result.is_error || result.meta.failed;
        self.finish(event, &id, spell(&result.content), (&result.meta.summary, failed));
    }

    pub(super) fn result(&mut self, event: &Event, result: ToolFinished) {
        let is_repair = result.is_repair();
        let ToolFinished { message, meta, error, .. } = result;
        let (text, tokens) = (spell(&message.content), Some(message.tokens()));
        if event.replaces() {
            let mut row =
                TrajectoryRow { origin: "tool".into(), text, tokens, ..TrajectoryRow::default() };
            if let Some(long) = self.ledger.first_replaced(event).map(|long| &self.rows[long]) {
                (row.origin, row.gist) = (long.origin.clone(), long.gist.clone());
                row.outcome = format!("{} shortened", long.seq);
            }
            let at = self.push(event, row);
            self.ledger.place(event, at..at + 1, &mut self.rows);
            return self.cache.note("earlier tool results were shortened".to_owned());
        }
        let Some(result) = message.result() else { return };
        if !self.calls.open.contains_key(&result.tool_call_id) {
            self.begin(event, result.tool_call_id.clone(), asking("", &text, Value::Null));
        }
        let failed = result.is_error || meta.failed;
        let words = error.map_or(meta.summary, |error| error.code);
        if let Some(at) = self.finish(event, &result.tool_call_id, text, (&words, failed)) {
            self.rows[at].tokens = tokens;
            self.rows[at].took.take_if(|_| is_repair);
            self.ledger.place(event, at..at + 1, &mut self.rows);
        }
    }

    /// Whatever still runs when its step ends never will finish.
    pub(super) fn abandon_calls(&mut self) {
        for (_, row) in self.calls.open.drain() {
            self.rows[row].health = Health::Odd;
            self.rows[row].outcome = "no result".to_owned();
        }
    }

    pub(super) fn forget_repeats(&mut self) {
        self.calls.repeats.clear();
    }

    fn begin(&mut self, event: &Event, id: CallId, row: TrajectoryRow) {
        let row = self.push(event, row);
        self.calls.open.insert(id, row);
    }

    fn finish(
        &mut self,
        event: &Event,
        id: &CallId,
        text: String,
        (outcome, failed): (&str, bool),
    ) -> Option<usize> {
        let at = self.calls.open.remove(id)?;
        let asked = self.event(self.rows[at].seq).map_or(event.time, |call| call.time);
        let row = &mut self.rows[at];
        let hash = self.calls.repeats.hasher().hash_one((&row.gist, &row.input, &text));
        let times = *self.calls.repeats.entry(hash).and_modify(|it| *it += 1).or_insert(1);
        (row.health, row.outcome) = (Health::Fine, gist(outcome));
        if times >= LOOPS_FROM {
            (row.health, row.outcome) = (Health::Odd, gist(&format!("{outcome} (repeat {times})")));
        }
        if failed {
            row.health = Health::Failed;
        }
        (row.text, row.answer) = (text, Some(event.seq));
        row.took = Some(event.time.saturating_sub(asked));
        if row.seq != event.seq {
            let gist = format!("result of {}", row.seq);
            self.keep_books(
                event,
                TrajectoryRow { origin: "tool".into(), gist, ..TrajectoryRow::default() },
            );
        }
        Some(at)
    }
}

fn asking(name: &str, title: &str, logged: Value) -> TrajectoryRow {
    let (input, values) = arguments(logged);
    let about = if title.is_empty() { values } else { gist(title) };
    let gist = gist(&format!("{name} {about}"));
    TrajectoryRow {
        origin: tool_origin(name).into(),
        gist,
        input,
        health: Health::Running,
        ..TrajectoryRow::default()
    }
}
