//! The changes made to a draft, kept for undo and redo within a memory budget.

use std::collections::VecDeque;

/// The oldest steps go beyond this many bytes. The newest stays whatever its size.
const BUDGET: usize = 16 << 20;

/// Names the changes that are undone together.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UndoStep(u64);

#[derive(Debug)]
pub struct TextChange {
    pub at: usize,
    pub removed: String,
    pub inserted: String,
    pub caret_before: usize,
    /// The bytes of text that this keeps alive, with those behind its folds.
    pub bytes: usize,
}

impl TextChange {
    fn cost(&self) -> usize {
        self.bytes + size_of::<Self>()
    }
}

#[derive(Debug, Default)]
pub struct UndoJournal {
    /// Those before `applied` can be undone, and the rest redone.
    changes: VecDeque<(UndoStep, TextChange)>,
    applied: usize,
    step: UndoStep,
    cost: usize,
}

impl UndoJournal {
    /// Starts the step to which the following changes belong.
    pub fn begin(&mut self) -> UndoStep {
        self.step.0 += 1;
        self.step
    }

    pub fn record(&mut self, change: TextChange) {
        self.cost -= self.changes.drain(self.applied..).map(|(_, old)| old.cost()).sum::<usize>();
        self.cost += change.cost();
        self.changes.push_back((self.step, change));
        while self.cost > BUDGET
            && let Some(&(oldest, _)) = self.changes.front()
            && oldest != self.step
        {
            while let Some((_, old)) = self.changes.pop_front_if(|(step, _)| *step == oldest) {
                self.cost -= old.cost();
            }
        }
        self.applied = self.changes.len();
    }

    /// Makes one step of `first` and all since.
    pub fn merge_since(&mut self, first: UndoStep) {
        let applied = self.changes.range_mut(..self.applied).rev();
        applied.take_while(|(step, _)| *step >= first).for_each(|(step, _)| *step = first);
    }

    /// Takes back the last step, and returns where the caret was before it.
    pub fn undo(&mut self, draft: &mut String) -> Option<usize> {
        let last = self.changes[self.applied.checked_sub(1)?].0;
        let mut caret = None;
        let applied = self.changes.range(..self.applied).rev();
        for (_, change) in applied.take_while(|(step, _)| *step == last) {
            draft.replace_range(change.at..change.at + change.inserted.len(), &change.removed);
            caret = Some(change.caret_before);
            self.applied -= 1;
        }
        caret
    }

    /// Applies the last undone step again, and returns where it ended.
    pub fn redo(&mut self, draft: &mut String) -> Option<usize> {
        let next = self.changes.get(self.applied)?.0;
        let mut caret = None;
        for (_, change) in self.changes.range(self.applied..).take_while(|(step, _)| *step == next)
        {
            draft.replace_range(change.at..change.at + change.removed.len(), &change.inserted);
            caret = Some(change.at + change.inserted.len());
            self.applied += 1;
        }
        caret
    }

    /// Whether undo or redo could bring `c` into the draft.
    pub fn holds(&self, c: char) -> bool {
        self.changes.iter().any(|(_, old)| old.removed.contains(c) || old.inserted.contains(c))
    }

    pub fn clear(&mut self) {
        *self = Self { step: self.step, ..Self::default() };
    }
}
