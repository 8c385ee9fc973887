//! A change as people read it.

use std::ops::Range;
use std::time::Duration;

use similar::{DiffOp, DiffTag, TextDiff};

use super::BOM;
use super::atoms::{Reading, seen};
use crate::seams::fs::LineRun;

/// After this the diff is still right, only no longer the shortest.
const TIME_LIMIT: Duration = Duration::from_millis(200);

pub struct Diff {
    pub added: usize,
    pub removed: usize,
    pub unified: String,
    pub runs: Vec<LineRun>,
}

impl Diff {
    pub fn between(before: &[u8], after: &[u8], max_bytes: usize) -> Self {
        let [before, after] = [before, after].map(|bytes| seen(bytes, Reading::Exact));
        let [before, after] = [&before, &after].map(|text| text.trim_start_matches(BOM));
        // Only a newline ends a line, as in `read`, so that the numbers agree.
        let [before, after] =
            [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let diff = TextDiff::configure()
            .timeout(TIME_LIMIT)
            .newline_terminated(true)
            .diff_slices(&before, &after);
        let changes = || diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        let mut unified = diff.unified_diff().missing_newline_hint(false).to_string();
        if unified.len() > max_bytes {
            let fits = &unified[..unified.floor_char_boundary(max_bytes)];
            let end = fits.rfind('\n').map_or(0, |newline| newline + 1);
            let notice = format!("\\ {} more lines\n", unified[end..].lines().count());
            unified.replace_range(end.., &notice);
        }
        Self {
            added: changes().map(|op| op.new_range().len()).sum(),
            removed: changes().map(|op| op.old_range().len()).sum(),
            unified,
            runs: runs(diff.ops()),
        }
    }
}

fn runs(operations: &[DiffOp]) -> Vec<LineRun> {
    let following = |last: &Range<u64>, count: usize| last.end..last.end + count as u64;
    let mut runs = Vec::new();
    let mut before = 1..1;
    let mut after = 1..1;
    for operation in operations {
        before = following(&before, operation.old_range().len());
        after = following(&after, operation.new_range().len());
        let is_changed = operation.tag() != DiffTag::Equal;
        runs.push(LineRun { before: before.clone(), after: after.clone(), is_changed });
    }
    runs
}
