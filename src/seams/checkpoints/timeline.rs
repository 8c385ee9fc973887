//! The fold from a log to the changes that its session made to the files.

use super::{Cause, Checkpoint, CheckpointMissed, Goal, Move, Moved};
use crate::log::{Event, Seq};

#[derive(Clone, Default)]
pub struct Timeline {
    /// Oldest first.
    spans: Vec<CheckpointSpan>,
    /// Where calls wrote with no checkpoint before them, and why.
    missed: Vec<(Seq, String)>,
    /// Why no checkpoints are taken at all, if none are.
    pub unavailable: Option<String>,
}

#[derive(Clone)]
struct CheckpointSpan {
    before: Checkpoint,
    /// The events between which its writes began.
    first: Seq,
    last: Seq,
    /// Missing if the process died, or the snapshot failed.
    end: Option<SpanEnd>,
}

#[derive(Clone)]
struct SpanEnd {
    change: Move,
    cause: Cause,
    logged_at: Seq,
}

/// A change that none of the session's calls made.
pub struct OutsideChange {
    pub change: Move,
    /// The event at which it was found, or made.
    pub found_at: Seq,
    /// The event after which it happened. `None` for a rewind, which is made when it is logged.
    pub after: Option<Seq>,
}

impl CheckpointSpan {
    fn change(&self) -> Option<Move> {
        Some(self.end.as_ref()?.change.clone())
    }
}

impl Timeline {
    pub fn unavailable(reason: String) -> Self {
        Self { unavailable: Some(reason), ..Self::default() }
    }

    pub fn apply(&mut self, event: &Event) {
        let seq = event.seq;
        if let Some(before) = event.read() {
            self.spans.push(CheckpointSpan { before, first: seq, last: seq, end: None });
        } else if let Some(CheckpointMissed { reason }) = event.read() {
            self.missed.push((seq, reason));
        } else if let Some(Moved { change, cause }) = event.read() {
            let from = change.from.clone();
            let end = Some(SpanEnd { change, cause, logged_at: seq });
            let open = self.spans.last_mut().filter(|span| span.end.is_none());
            match (open, cause) {
                (Some(open), Cause::Tools { through }) => {
                    open.last = through;
                    open.end = end;
                }
                _ => {
                    let before = Checkpoint { tree: from, commit: None, branch: None };
                    self.spans.push(CheckpointSpan { before, first: seq, last: seq, end });
                }
            }
        }
    }

    /// The spans with a write that began at the event `seq` or later.
    fn from(&self, seq: Seq) -> &[CheckpointSpan] {
        let first = self.spans.iter().position(|span| span.last >= seq);
        &self.spans[first.unwrap_or(self.spans.len())..]
    }

    pub fn moves_from(&self, seq: Seq) -> Vec<Move> {
        self.from(seq).iter().filter_map(CheckpointSpan::change).collect()
    }

    /// The files just before the event `seq`, or `None` if nothing has been written since.
    pub fn state_at(&self, seq: Seq) -> Option<&Checkpoint> {
        self.from(seq).first().map(|span| &span.before)
    }

    /// What takes the files back to just before the event `seq`.
    pub fn undoing_from(&self, seq: Seq) -> Goal {
        let moves = Move::undoing(&self.moves_from(seq));
        Goal { exactly: self.state_at(seq).cloned(), ..Goal::of(moves) }
    }

    /// Sentences for the user on what going back to the event `seq` cannot do.
    pub fn caveats_from(&self, seq: Seq) -> Vec<String> {
        let mut caveats = Vec::new();
        if let Some(reason) = &self.unavailable {
            caveats.push(format!("Checkpoints are not being taken: {reason}."));
        }
        if let Some((_, reason)) = self.missed.iter().rfind(|(at, _)| *at >= seq) {
            caveats
                .push(format!("A step had no checkpoint, so its edits count as yours: {reason}."));
        }
        let spans = self.from(seq);
        if spans.first().is_some_and(|span| span.first < seq) {
            caveats.push("This turn has one checkpoint, so the files go back to its start.".into());
        }
        if spans.iter().any(|span| span.end.is_none()) {
            let told = "A step was cut off, so there is no telling its edits from yours. Only \
                going back exactly undoes them.";
            caveats.push(told.to_owned());
        }
        caveats
    }

    /// What happened to the files between the session's own writes, oldest first.
    pub fn outside_changes(&self) -> impl Iterator<Item = OutsideChange> {
        let between = |[earlier, span]: &[CheckpointSpan; 2]| {
            let from = earlier.change()?.to;
            let (to, after) = match &span.end {
                Some(end) if !matches!(end.cause, Cause::Tools { .. }) => (&end.change.to, None),
                _ => (&span.before.tree, Some(earlier.last)),
            };
            Some(OutsideChange { change: Move::new(from, to.clone()), found_at: span.first, after })
        };
        self.spans.array_windows().filter_map(between).filter(|found| !found.change.is_empty())
    }

    pub fn has_missed(&self) -> bool {
        !self.missed.is_empty()
    }

    /// Whether a result that was logged at `seq` lies between two checkpoints.
    pub fn covers(&self, seq: Seq) -> bool {
        let begun = &self.spans[..self.spans.partition_point(|span| span.first < seq)];
        begun.last().and_then(|span| span.end.as_ref()).is_some_and(|end| seq < end.logged_at)
    }

    /// What a fork of the first `length` events must log to know of every change since.
    pub fn left_out(&self, length: Seq) -> impl Iterator<Item = Moved> {
        self.spans.iter().filter_map(move |span| {
            let is_in_the_fork = span.end.as_ref()?.logged_at < length;
            if is_in_the_fork {
                return None;
            }
            let began_before_the_fork = span.first < length;
            let cause = if began_before_the_fork {
                Cause::Tools { through: span.last.min(length) }
            } else {
                Cause::Parent
            };
            Some(Moved { change: span.change()?, cause })
        })
    }
}
