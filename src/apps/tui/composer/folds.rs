//! Large pastes, each of which stands in the draft as a single marker character.
//!
//! So a fold moves, dies and returns as any other grapheme does. No input can forge one, because
//! markers are removed from all text that comes in.

use std::ops::RangeInclusive;

/// Unicode reserves these as invisible controls, so none joins a neighbour in a grapheme.
const MARKERS: RangeInclusive<char> = '\u{e01f0}'..='\u{e0fff}';
const MAX_OPEN_LINES: usize = 10;
const MAX_OPEN_CHARS: usize = 1000;

pub fn is_marker(c: char) -> bool {
    MARKERS.contains(&c)
}

pub fn is_large(text: &str) -> bool {
    text.chars().nth(MAX_OPEN_CHARS).is_some() || text.lines().nth(MAX_OPEN_LINES).is_some()
}

#[derive(Debug)]
pub struct Fold {
    marker: char,
    pub label: String,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Folds(Vec<Fold>);

impl Folds {
    /// Returns what to put in the draft: the lowest free marker, or the text if none is left.
    pub fn fold(&mut self, text: String) -> String {
        let free = MARKERS.zip(1..).find(|&(marker, _)| self.get(marker).is_none());
        let Some((marker, number)) = free else { return text };
        let label = match text.lines().count() {
            1 => format!("[paste {number}: {} chars]", text.chars().count()),
            lines => format!("[paste {number}: {lines} lines]"),
        };
        self.0.push(Fold { marker, label, text });
        marker.into()
    }

    pub fn get(&self, marker: char) -> Option<&Fold> {
        self.0.iter().find(|fold| fold.marker == marker)
    }

    pub fn retain(&mut self, in_use: impl Fn(char) -> bool) {
        self.0.retain(|fold| in_use(fold.marker));
    }

    pub fn expand(&self, draft: &str) -> String {
        self.pieces(draft).collect()
    }

    pub fn expanded_len(&self, draft: &str) -> usize {
        self.pieces(draft).map(str::len).sum()
    }

    fn pieces<'a>(&'a self, draft: &'a str) -> impl Iterator<Item = &'a str> {
        draft.split_inclusive(is_marker).flat_map(|piece| {
            match piece.chars().next_back().and_then(|last| self.get(last)) {
                Some(fold) => [piece.trim_end_matches(is_marker), &fold.text],
                None => [piece, ""],
            }
        })
    }
}
