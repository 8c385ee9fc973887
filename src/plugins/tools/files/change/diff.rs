//! A change as people read it.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::BOM;
use super::atoms::{Reading, seen};

/// After this the diff is still right, only no longer the shortest.
const TIME_LIMIT: Duration = Duration::from_millis(200);

pub struct Diff {
    pub added: usize,
    pub removed: usize,
    pub unified: String,
}

impl Diff {
    pub fn between(before: &[u8], after: &[u8], max_bytes: usize) -> Self {
        let [before, after] = [before, after].map(|bytes| seen(bytes, Reading::Exact));
        let [before, after] = [&before, &after].map(|text| text.trim_start_matches(BOM));
        let diff = TextDiff::configure().timeout(TIME_LIMIT).diff_lines(before, after);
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
        }
    }
}
