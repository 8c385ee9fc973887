//! Highlights a code block in batches, so that its first lines are final before its last arrive.
//!
//! A batch is coloured from itself and a bounded window above it, never from what follows. So a
//! line looks the same however its text arrived, and a long block costs no more per line.

use ratatui::text::Line;

use super::layout::Styling;
use crate::apps::tui::render::highlight::{Language, Unclosed};

const BATCH: usize = 8;
/// The fewest lines above a batch that are read with it.
const CONTEXT: usize = 2 * BATCH;

pub struct Painted {
    /// The lines from the first that was asked for.
    pub lines: Vec<Line<'static>>,
    /// How many of the block's lines will never change.
    pub settled: usize,
    /// How many of the block's lines the unsettled ones do not depend on.
    pub spent: usize,
    pub awaits_grammar: bool,
}

/// Styles `lines[first..]`. Only the first `whole` lines have their newline.
pub fn paint(
    lines: &[String],
    first: usize,
    whole: usize,
    language: Option<Language>,
    Styling { theme, highlighter, .. }: Styling,
) -> Painted {
    let plain = || lines[first..].iter().cloned().map(Line::raw).collect();
    let Some(language) = language else {
        return Painted { lines: plain(), settled: whole, spent: whole, awaits_grammar: false };
    };
    let pending = || Painted { lines: plain(), settled: first, spent: 0, awaits_grammar: true };
    if !highlighter.prepare(language) {
        return pending();
    }

    // A window that began inside a string would read code as string and string as code.
    let mut anchors = Vec::new();
    let mut unclosed = Unclosed::new(language);
    for (index, line) in lines.iter().enumerate() {
        if index % BATCH == 0 && !unclosed.in_literal() {
            anchors.push(index);
        }
        unclosed.read(line);
    }
    let window = |batch: usize| {
        anchors.iter().copied().rfind(|anchor| anchor + CONTEXT <= batch).unwrap_or(0)
    };

    let mut styled = Vec::new();
    let mut next = first;
    while next < lines.len() {
        let batch = next / BATCH * BATCH;
        let start = window(batch);
        let end = lines.len().min(batch + BATCH);
        let Ok(window) = highlighter.highlight(language, &lines[start..end], theme) else {
            return pending();
        };
        styled.extend(window.into_iter().skip(next - start));
        next = end;
    }
    let settled = whole / BATCH * BATCH;
    Painted { lines: styled, settled, spent: window(settled), awaits_grammar: false }
}
