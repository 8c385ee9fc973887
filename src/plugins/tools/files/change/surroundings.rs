//! A few lines round each place that an edit changed, for a model that had not seen them.

use std::ops::Range;

use crate::plugins::tools::files::page::{PAGE, rows};
use crate::seams::fs::{Excerpt, LineChanges, Rest, Window};

/// On each side of a change.
const MARGIN: u64 = 2;
/// Of a longer change only the two ends are shown, since the model has just written the rest.
const LONGEST_WHOLE: u64 = 6;
const MOST_PLACES: usize = 6;
const WIDTH: usize = 300;

/// The text to add to the result, and the lines that it shows.
pub fn of(content: &[u8], change: &LineChanges) -> (String, Vec<Excerpt>) {
    let places = places(change);
    let mut text = String::new();
    let mut excerpts = Vec::new();
    for place in places.iter().take(MOST_PLACES) {
        let window =
            Window { first: place.start, lines: place.end - place.start, width: WIDTH, ..PAGE };
        let Ok(excerpt) = window.take(&mut &*content, Rest::Leave) else { continue };
        if !excerpt.lines.is_empty() {
            text += &format!("\n@@ {}\n{}", place.start, rows(&excerpt, false));
            text.pop();
            excerpts.push(excerpt);
        }
    }
    if places.len() > MOST_PLACES {
        text += "\n@@ and more";
    }
    (text, excerpts)
}

/// In order, and joined where they touch.
fn places(change: &LineChanges) -> Vec<Range<u64>> {
    let mut places: Vec<Range<u64>> = Vec::new();
    let mut add = |lines: Range<u64>| match places.last_mut() {
        Some(last) if last.end >= lines.start => last.end = lines.end,
        _ => places.push(lines),
    };
    for run in change.changed() {
        let first = run.after.start.saturating_sub(MARGIN).max(1);
        let end = run.after.end + MARGIN;
        if run.after.end - run.after.start <= LONGEST_WHOLE {
            add(first..end);
        } else {
            add(first..run.after.start + 1);
            add(run.after.end - 1..end);
        }
    }
    places
}
