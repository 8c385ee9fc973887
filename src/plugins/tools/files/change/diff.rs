//! A change as people read it.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{DiffOp, DiffTag};

use super::BOM;
use super::atoms::{Reading, seen};
use crate::seams::fs::LineRun;
use crate::support::diff::LineDiff;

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
        let diff = LineDiff::between(before, after, Some(Instant::now() + TIME_LIMIT));
        let mut unified = diff.unified();
        if unified.len() > max_bytes {
            let fits = &unified[..unified.floor_char_boundary(max_bytes)];
            let end = fits.rfind('\n').map_or(0, |newline| newline + 1);
            let notice = format!("\\ {} more lines\n", unified[end..].lines().count());
            unified.replace_range(end.., &notice);
        }
        Self { added: diff.added(), removed: diff.removed(), unified, runs: runs(&diff.operations) }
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
