//! Text on its way into FTS5 and out of it.

use serde_json::Value;

use crate::log::{Passage, PassageRole};
use crate::support::text::printable;

/// Put around each character of a script that has no spaces, so that each is a token and any run of
/// them can be found as a phrase. Like [`MATCH`], it cannot be in printable text.
const GAP: char = '\u{1f}';
/// Starts a match in a snippet.
pub const MATCH: char = '\u{2}';
/// The characters that a snippet keeps before its first match, and in all.
const LEAD: usize = 24;
const LENGTH: usize = 110;
const MOST_TERMS: usize = 32;

/// What to index of a passage, and how much a match in it counts.
pub fn indexed(Passage { voice, text }: &Passage) -> Option<(String, i64)> {
    let weight = match voice {
        // The same in every session, or an echo of a search.
        PassageRole::System | PassageRole::Context(_) => return None,
        PassageRole::Call { name, .. } if name == "session_search" => return None,
        PassageRole::Call { .. } => return Some((spaced(&values_of(text)), 1)),
        PassageRole::Title | PassageRole::User => 4,
        PassageRole::Assistant => 2,
        PassageRole::Reasoning | PassageRole::Result { .. } | PassageRole::Trouble => 1,
    };
    Some((spaced(text), weight))
}

/// In JSON's spelling, the `n` of `\n` would join the word after it.
fn values_of(arguments: &str) -> String {
    fn flatten(value: Value) -> String {
        let parts: Vec<_> = match value {
            Value::String(text) => return text,
            Value::Array(items) => items.into_iter().map(flatten).collect(),
            Value::Object(fields) => fields.into_values().map(flatten).collect(),
            other => return other.to_string(),
        };
        parts.join(" ")
    }
    serde_json::from_str(arguments).map_or_else(|_| arguments.to_owned(), flatten)
}

fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in printable(text).chars() {
        match c {
            // Thai, Lao, Burmese and Khmer; kana and Han; Hangul, whose endings join their words.
            '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3040}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{ff66}'..='\u{ff9f}'
            | '\u{20000}'..='\u{3ffff}'
            | '\u{ac00}'..='\u{d7af}' => spaced.extend([GAP, c, GAP]),
            _ => spaced.push(c),
        }
    }
    spaced
}

/// An FTS5 expression for each word and phrase. Nothing that was typed is an operator.
pub fn terms(typed: &str) -> Vec<String> {
    let parts = typed.split(['"', '“', '”']).zip([false, true].into_iter().cycle());
    // `c++` is indexed as `c`, and must not find every word that starts so.
    let star = |word: &str| if word.ends_with(char::is_alphanumeric) { "*" } else { "" };
    let terms = parts.flat_map(|(part, quoted)| {
        if quoted {
            vec![(part, "")]
        } else {
            part.split_whitespace().map(|word| (word, star(word))).collect()
        }
    });
    let terms = terms.filter(|(text, _)| text.contains(char::is_alphanumeric));
    terms.take(MOST_TERMS).map(|(text, star)| format!("\"{}\"{star}", spaced(text))).collect()
}

/// One short line around the first [`MATCH`].
pub fn snippet(marked: &str) -> String {
    let line = marked.replace(GAP, "").split_whitespace().collect::<Vec<_>>().join(" ");
    let start = line.chars().position(|c| c == MATCH).unwrap_or(0).saturating_sub(LEAD);
    let mut rest = line.chars().filter(|&c| c != MATCH).skip(start);
    let kept: String = rest.by_ref().take(LENGTH).collect();
    let dots = |cut: bool| if cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), kept.trim(), dots(rest.next().is_some()))
}
