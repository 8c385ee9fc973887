//! Which rows are in the context, and how many tokens each origin has there.

use std::cmp::Reverse;
use std::ops::Range;

use indexmap::IndexMap;

use super::row::{RowOrigin, TrajectoryRow};
use crate::log::{Event, Seq, SurfaceOp, WindowSource};

#[derive(Default)]
pub struct ContextLedger {
    /// The history's list of messages, with the rows of each.
    messages: Vec<(Seq, Range<usize>)>,
    /// The row of the header in force.
    header: Option<usize>,
    tokens: IndexMap<RowOrigin, u64>,
    /// What the provider last counted, and our estimate of the same.
    counted: Option<(u64, u64)>,
    pub window: Option<u64>,
    pub window_source: WindowSource,
}

impl ContextLedger {
    /// Puts the rows at `own` in the context, in place of those that the event replaces.
    pub fn place(&mut self, event: &Event, own: Range<usize>, rows: &mut [TrajectoryRow]) {
        for row in &rows[own.clone()] {
            self.enter(row);
        }
        let end = self.messages.len();
        let span = self.span(event).unwrap_or(end..end);
        let gone = self.messages.splice(span, [(event.seq, own)]).flat_map(|(_, rows)| rows);
        let gone: Vec<_> = gone.collect();
        for row in &gone {
            self.leave(&mut rows[*row], event.seq);
        }
        self.counted.take_if(|_| !gone.is_empty());
    }

    /// The first row that the event would take the place of.
    pub fn first_replaced(&self, event: &Event) -> Option<usize> {
        Some(self.messages[self.span(event)?.start].1.start)
    }

    fn span(&self, event: &Event) -> Option<Range<usize>> {
        let Some(SurfaceOp::Replace(span)) = event.surface_op else { return None };
        let position = |seq| self.messages.iter().position(|(its, _)| *its == seq);
        let (first, last) = (position(span.start_seq)?, position(span.end_seq)?);
        (first <= last).then_some(first..last + 1)
    }

    pub fn place_header(&mut self, row: usize, rows: &mut [TrajectoryRow]) {
        self.enter(&rows[row]);
        if let Some(old) = self.header.replace(row) {
            let by = rows[row].seq;
            self.leave(&mut rows[old], by);
        }
    }

    fn enter(&mut self, row: &TrajectoryRow) {
        *self.tokens.entry(row.origin.clone()).or_default() += row.tokens.unwrap_or(0);
    }

    fn leave(&mut self, row: &mut TrajectoryRow, by: Seq) {
        row.replaced_by = Some(by);
        *self.tokens.entry(row.origin.clone()).or_default() -= row.tokens.unwrap_or(0);
    }

    /// The provider has counted all that is there now.
    pub fn count(&mut self, tokens: Option<u64>) {
        self.counted = tokens.filter(|tokens| *tokens > 0).map(|tokens| (tokens, self.estimate()));
    }

    pub fn estimate(&self) -> u64 {
        self.tokens.values().sum()
    }

    /// The provider's count with what has come since, unless messages were replaced after it.
    pub fn counted(&self) -> Option<u64> {
        let (counted, then) = self.counted?;
        Some(counted.saturating_add(self.estimate()).saturating_sub(then))
    }

    /// Largest first.
    pub fn shares(&self) -> Vec<(RowOrigin, u64)> {
        let shares = self.tokens.iter().filter(|(_, tokens)| **tokens > 0);
        let mut shares: Vec<_> = shares.map(|(origin, tokens)| (origin.clone(), *tokens)).collect();
        shares.sort_by_key(|(_, tokens)| Reverse(*tokens));
        shares
    }

    /// The places of the rows that are in the context.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.header.into_iter().chain(self.messages.iter().flat_map(|(_, rows)| rows.clone()))
    }
}
