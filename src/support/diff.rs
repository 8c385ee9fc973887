//! Differences between sequences, and between texts by line.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::hash::Hash;
use std::time::Instant;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

pub const CONTEXT_LINES: usize = 3;

/// What turns `old` into `new`. After `deadline` it is still right, only no longer the shortest.
pub fn operations<T: Hash + Eq>(old: &[T], new: &[T], deadline: Option<Instant>) -> Vec<DiffOp> {
    // The algorithms are large, so they are compiled once, for numbers that stand for the items.
    let mut numbers = HashMap::new();
    let [old, new] = [old, new].map(|items| {
        let number_of = |item| {
            let next = numbers.len();
            *numbers.entry(item).or_insert(next)
        };
        items.iter().map(number_of).collect::<Vec<_>>()
    });
    of_numbers(&old, &new, deadline)
}

fn of_numbers(old: &[usize], new: &[usize], deadline: Option<Instant>) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline)
}

/// Only a newline ends a line, as in `read`, so that the numbers agree.
pub struct LineDiff<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    pub operations: Vec<DiffOp>,
}

impl<'a> LineDiff<'a> {
    pub fn between(old: &'a str, new: &'a str, deadline: Option<Instant>) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        Self { operations: operations(&old, &new, deadline), old, new }
    }

    pub fn added(&self) -> usize {
        self.changes().map(|change| change.new_range().len()).sum()
    }

    pub fn removed(&self) -> usize {
        self.changes().map(|change| change.old_range().len()).sum()
    }

    fn changes(&self) -> impl Iterator<Item = &DiffOp> {
        self.operations.iter().filter(|operation| operation.tag() != DiffTag::Equal)
    }

    /// The hunks, with no file names. A missing last newline is not remarked on.
    pub fn unified(&self) -> String {
        self.hunks(self.operations.clone(), CONTEXT_LINES, "\n")
    }

    /// The same, with the remark that `diff` makes after a line that has no newline. The lines of
    /// the new text whose numbers are in `around` get their context too.
    pub fn unified_with_remarks(&self, context: usize, around: &[usize]) -> String {
        let mut operations = self.operations.clone();
        for index in around.iter().filter_map(|number| number.checked_sub(1)) {
            mark_unchanged_line(&mut operations, index);
        }
        self.hunks(operations, context, "\n\\ No newline at end of file\n")
    }

    fn hunks(&self, operations: Vec<DiffOp>, context: usize, missing_newline: &str) -> String {
        let mut text = String::new();
        for hunk in similar::group_diff_ops(operations, context) {
            // Writing to a string cannot fail.
            let _ = writeln!(text, "{}", UnifiedHunkHeader::new(&hunk));
            for (tag, old, new) in hunk.iter().map(DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    push_lines(&mut text, ' ', &self.old[old], missing_newline);
                } else {
                    push_lines(&mut text, '-', &self.old[old], missing_newline);
                    push_lines(&mut text, '+', &self.new[new], missing_newline);
                }
            }
        }
        text
    }
}

/// Puts an insertion of nothing before that line of the new text, so that a hunk forms around it.
fn mark_unchanged_line(operations: &mut Vec<DiffOp>, index: usize) {
    let holds_it = |it: &DiffOp| it.tag() == DiffTag::Equal && it.new_range().contains(&index);
    let Some(at) = operations.iter().position(holds_it) else { return };
    let (_, old, new) = operations[at].as_tag_tuple();
    let before = index - new.start;
    let old_index = old.start + before;
    let parts = [
        DiffOp::Equal { old_index: old.start, new_index: new.start, len: before },
        DiffOp::Insert { old_index, new_index: index, new_len: 0 },
        DiffOp::Equal { old_index, new_index: index, len: new.len() - before },
    ];
    operations.splice(at..=at, parts);
}

fn push_lines(text: &mut String, sign: char, lines: &[&str], missing_newline: &str) {
    for line in lines {
        text.push(sign);
        text.push_str(line);
        if !line.ends_with('\n') {
            text.push_str(missing_newline);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_are_as_diff_writes_them() {
        let diff = LineDiff::between("1\n2\n3\n4\n5\n6", "1\n2\n3\n4\nfive\n6", None);
        assert_eq!(diff.unified(), "@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+five\n 6\n");
        assert_eq!([diff.added(), diff.removed()], [1, 1]);
        assert_eq!(LineDiff::between("same\n", "same\n", None).unified(), "");
    }
}
