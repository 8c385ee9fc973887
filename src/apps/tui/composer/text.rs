//! Finding graphemes, words and lines in a draft. Every position is a byte offset.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use super::folds;
use crate::support::file::without_bom;

/// Makes outside text fit for a draft: every line ending becomes LF, and control characters
/// other than LF and tab go, as does anything that could pass for a fold.
pub fn clean(text: &str) -> String {
    let text = without_bom(text).replace("\r\n", "\n");
    text.chars()
        .filter_map(|c| match c {
            '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
            '\t' => Some(c),
            _ if c.is_control() || folds::is_marker(c) => None,
            _ => Some(c),
        })
        .collect()
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn char_at(text: &str, at: usize) -> Option<char> {
    text[at..].chars().next()
}

/// The end of the grapheme that starts at `at`.
pub fn next(text: &str, at: usize) -> usize {
    at + text[at..].graphemes(true).next().map_or(0, str::len)
}

/// The start of the grapheme that ends at `at`.
pub fn previous(text: &str, at: usize) -> usize {
    at - text[..at].graphemes(true).next_back().map_or(0, str::len)
}

/// The first grapheme boundary at or after any offset.
pub fn snap(text: &str, at: usize) -> usize {
    let at = text.ceil_char_boundary(at);
    let mut cursor = GraphemeCursor::new(at, text.len(), true);
    match cursor.is_boundary(text, 0) {
        Ok(true) => at,
        _ => cursor.next_boundary(text, 0).ok().flatten().unwrap_or(text.len()),
    }
}

/// Passes the graphemes after `at` whose first character satisfies `skip`.
pub fn skip_forward(text: &str, at: usize, skip: impl Fn(char) -> bool) -> usize {
    let passed = text[at..].graphemes(true).take_while(|grapheme| grapheme.starts_with(&skip));
    at + passed.map(str::len).sum::<usize>()
}

/// Passes the graphemes before `at` whose first character satisfies `skip`.
pub fn skip_back(text: &str, at: usize, skip: impl Fn(char) -> bool) -> usize {
    let before = text[..at].graphemes(true).rev();
    at - before.take_while(|grapheme| grapheme.starts_with(&skip)).map(str::len).sum::<usize>()
}

/// The start of the word before `at`, where a fold is a word by itself.
pub fn word_start(text: &str, at: usize, in_word: fn(char) -> bool) -> usize {
    let at = skip_back(text, at, |c| !in_word(c) && !folds::is_marker(c));
    if text[..at].ends_with(folds::is_marker) {
        return previous(text, at);
    }
    skip_back(text, at, |c| in_word(c) && !folds::is_marker(c))
}

/// The end of the word after `at`, where a fold is a word by itself.
pub fn word_end(text: &str, at: usize) -> usize {
    let at = skip_forward(text, at, |c| !is_word(c) && !folds::is_marker(c));
    if text[at..].starts_with(folds::is_marker) {
        return next(text, at);
    }
    skip_forward(text, at, is_word)
}

/// The line around `at`, without its newline.
pub fn line(text: &str, at: usize) -> Range<usize> {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
    start..end
}
