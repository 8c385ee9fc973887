//! Shortens a long tool result to its start and its end.

use anyhow::ensure;
use schemars::JsonSchema;
use serde::Deserialize;

use super::saved_output;
use crate::kernel::{Context, Plugin};
use crate::seams::compaction::Shorten;

/// Room for the note on what was left out.
const NOTE_CHARS: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Pruner {
    /// When the context is compacted, a result of more characters than this is shortened.
    threshold_chars: usize,
    /// How many characters of its start are kept.
    head_chars: usize,
    /// How many characters of its end are kept.
    tail_chars: usize,
}

impl Default for Pruner {
    fn default() -> Self {
        Self { threshold_chars: 8192, head_chars: 4096, tail_chars: 1024 }
    }
}

impl Plugin for Pruner {
    const NAME: &str = "compaction-tool-result-pruner";
    const ABOUT: &str = "Shortens long tool results when the context is compacted";
    type Inject = ();
    type Config = Self;

    async fn apply(ctx: &Context, (): (), config: Self) -> anyhow::Result<()> {
        let Self { threshold_chars, head_chars, tail_chars } = config;
        ensure!(
            head_chars.saturating_add(tail_chars).saturating_add(NOTE_CHARS) <= threshold_chars,
            "`thresholdChars` must be at least {NOTE_CHARS} more than `headChars` and `tailChars` \
            together, or a result would not get shorter"
        );
        ctx.on_bail(move |Shorten { text }: &Shorten| {
            if text.chars().count() <= threshold_chars {
                return None;
            }
            Some(ends(text, head_chars, tail_chars)).filter(|short| short.len() < text.len())
        });
        Ok(())
    }
}

/// The first `head` and the last `tail` characters, and a note of how many were between. The note
/// repeats any path of saved output that would go with them.
pub fn ends(text: &str, head: usize, tail: usize) -> String {
    let omitted = text.chars().count().saturating_sub(head.saturating_add(tail));
    if omitted == 0 {
        return text.to_owned();
    }
    let at = |chars| text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at);
    let (start, end) = (&text[..at(head)], &text[at(head + omitted)..]);
    let mut note = format!("{omitted} characters left out to save room");
    for path in saved_output::paths_in(text) {
        if !start.contains(path) && !end.contains(path) {
            note += &format!("; saved output is in {path}");
        }
    }
    format!("{start}\n[{note}]\n{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_are_counted_in_characters() {
        assert_eq!(ends("你好世界!", 1, 2), "你\n[2 characters left out to save room]\n界!");
        assert_eq!(ends("abc", 1, 0), "a\n[2 characters left out to save room]\n");
        assert_eq!(ends("abc", 2, 1), "abc");
    }

    #[test]
    fn a_path_of_saved_output_survives_also_when_the_cut_runs_through_it() {
        let note = "[15 characters left out to save room; saved output is in /t/dsh-output-x1]";
        assert_eq!(ends("a /t/dsh-output-x1 b", 4, 1), format!("a /t\n{note}\nb"));
    }
}
