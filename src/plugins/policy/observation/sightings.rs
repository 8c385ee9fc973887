//! Which lines of one version of a file were shown, and to whom.

use std::ops::Range;

use crate::log::StepId;
use crate::seams::fs::LineChanges;
use crate::seams::tools::Execution;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The model wrote the lines itself.
    Author,
    /// They are in a result of that step, which the model reads only after the step.
    Model(StepId),
    /// A program of that step was given them, and the model was not.
    Program(StepId),
}

impl Audience {
    pub fn of(call: &Execution) -> Self {
        if call.is_from_program() { Self::Program(call.step.at) } else { Self::Model(call.step.at) }
    }

    /// Whether whoever made this call had the lines when they made it.
    pub fn includes(self, call: &Execution) -> bool {
        match self {
            Self::Author => true,
            Self::Model(step) => step != call.step.at,
            Self::Program(step) => step == call.step.at && call.is_from_program(),
        }
    }
}

/// The ranges may overlap, and are in no order.
#[derive(Clone, Default)]
pub struct Sightings(Vec<(Range<u64>, Audience)>);

impl Sightings {
    pub fn add(&mut self, lines: Range<u64>, audience: Audience) {
        if lines.is_empty() {
            return;
        }
        match self.0.last_mut() {
            Some((last, same)) if *same == audience && last.end == lines.start => {
                last.end = lines.end
            }
            _ => self.0.push((lines, audience)),
        }
    }

    /// The parts of `wanted` that no audience which `counts` was shown.
    pub fn missing(
        &self,
        wanted: &[Range<u64>],
        counts: impl Fn(Audience) -> bool,
    ) -> Vec<Range<u64>> {
        let mut shown: Vec<_> = self.0.iter().filter(|(_, audience)| counts(*audience)).collect();
        shown.sort_by_key(|(lines, _)| lines.start);
        let mut missing = Vec::new();
        for range in wanted {
            let mut next = range.start;
            for (lines, _) in shown.iter().take_while(|(lines, _)| lines.start < range.end) {
                if lines.start > next {
                    missing.push(next..lines.start);
                }
                next = next.max(lines.end);
            }
            if next < range.end {
                missing.push(next..range.end);
            }
        }
        missing
    }

    /// The same knowledge, in the line numbers of the next version. An edit may replace part of a
    /// line, so new lines are known only as well as those that they replace.
    pub fn after(&self, change: &LineChanges) -> Self {
        let mut next = Self::default();
        for (lines, audience) in &self.0 {
            for run in change.runs.iter().filter(|run| !run.is_changed) {
                let start = lines.start.max(run.before.start);
                let end = lines.end.min(run.before.end);
                if start < end {
                    let moved = |line| line - run.before.start + run.after.start;
                    next.add(moved(start)..moved(end), *audience);
                }
            }
        }
        let is_program = |audience: Audience| matches!(audience, Audience::Program(_));
        let mut audiences = self.0.iter().map(|(_, audience)| *audience);
        let last_program = audiences.rfind(|audience| is_program(*audience));
        for run in change.changed() {
            let replaced = std::slice::from_ref(&run.before);
            if self.missing(replaced, |audience| !is_program(audience)).is_empty() {
                next.add(run.after.clone(), Audience::Author);
            } else if let Some(program) = last_program
                && self.missing(replaced, |audience| audience == program).is_empty()
            {
                next.add(run.after.clone(), program);
            }
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seams::fs::LineRun;

    #[test]
    fn knowledge_moves_with_the_lines() {
        let mut sightings = Sightings::default();
        sightings.add(20..31, Audience::Author);
        sightings.add(1..11, Audience::Author);
        let run = |before, after, is_changed| LineRun { before, after, is_changed };
        let runs = vec![
            run(1..5, 1..5, false),
            run(5..6, 5..8, true),
            run(6..15, 8..17, false),
            run(15..16, 17..18, true),
            run(16..41, 18..43, false),
        ];
        let after = sightings.after(&LineChanges { runs, is_whole: false });
        assert_eq!(after.missing(&[1..25, 25..43], |_| true), [13..22, 33..43]);
    }
}
