//! The fold from a log to the changes that its session made to the files.

use super::{Cause, Checkpoint, Move, Moved, TreeId};
use crate::log::{Event, Seq};

#[derive(Clone, Default)]
pub struct Timeline {
    /// Oldest first.
    pub spans: Vec<CheckpointSpan>,
    /// Why this process has stopped taking checkpoints, if it has.
    pub lost: Option<String>,
}

#[derive(Clone)]
pub struct CheckpointSpan {
    pub before: Checkpoint,
    /// The events between which its writes began.
    pub first: Seq,
    pub last: Seq,
    /// Missing if the process died, or the snapshot failed.
    pub end: Option<SpanEnd>,
}

#[derive(Clone)]
pub struct SpanEnd {
    tree: TreeId,
    logged_at: Seq,
    pub cause: Cause,
}

impl CheckpointSpan {
    pub fn change(&self) -> Option<Move> {
        Some(Move { from: self.before.tree.clone(), to: self.end.as_ref()?.tree.clone() })
    }
}

impl Timeline {
    pub fn apply(&mut self, event: &Event) {
        let seq = event.seq;
        if let Some(before) = event.read() {
            self.spans.push(CheckpointSpan { before, first: seq, last: seq, end: None });
        } else if let Some(Moved { change: Move { from, to }, cause }) = event.read() {
            let end = Some(SpanEnd { tree: to, logged_at: seq, cause });
            let open =
                self.spans.last_mut().filter(|span| span.end.is_none() && span.before.tree == from);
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
    pub fn from(&self, seq: Seq) -> &[CheckpointSpan] {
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

    /// Whether no checkpoint lies at `seq`, so that [`Self::state_at`] is an earlier one.
    pub fn is_within_span(&self, seq: Seq) -> bool {
        self.from(seq).first().is_some_and(|span| span.first < seq)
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
