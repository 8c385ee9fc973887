//! Emphasis in Chinese, Japanese and Korean, which put no spaces around it.
//!
//! CommonMark does not let stars that stand between punctuation and a letter open or close, so
//! `**注意：**请` keeps them. The parser is therefore shown a punctuation mark in place of such a
//! letter. Both take three bytes, so every place in the source stays where it is.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{CowStr, Event, Tag};
use unicode_width::UnicodeWidthChar;

/// A punctuation mark that texts seldom have.
const STAND_IN: &str = "\u{2e3b}";

/// The source to give to the parser.
pub fn disguise(source: &str) -> Cow<'_, str> {
    let mut disguised = Cow::Borrowed(source);
    if source.is_ascii() {
        return disguised;
    }
    for (start, _) in source.match_indices('*').filter(|(at, _)| !source[..*at].ends_with('*')) {
        let rest = source[start..].trim_start_matches('*');
        let letter = match (source[..start].chars().next_back(), rest.chars().next()) {
            (Some(before), Some(after)) if is_wide_letter(before) && is_punctuation(after) => {
                start - STAND_IN.len()
            }
            (Some(before), Some(after)) if is_punctuation(before) && is_wide_letter(after) => {
                source.len() - rest.len()
            }
            _ => continue,
        };
        disguised.to_mut().replace_range(letter..letter + STAND_IN.len(), STAND_IN);
    }
    disguised
}

/// `event`, which was parsed from those bytes of `disguised`, with the letters of `source` again.
pub fn restore<'a>(
    mut event: Event<'a>,
    bytes: Range<usize>,
    disguised: &str,
    source: &str,
) -> Event<'a> {
    if let Event::Text(text)
    | Event::Code(text)
    | Event::Html(text)
    | Event::InlineHtml(text)
    | Event::Start(Tag::Link { dest_url: text, .. } | Tag::Image { dest_url: text, .. }) =
        &mut event
        && text.contains(STAND_IN)
    {
        // They are paired from the end, since a link's address comes after its text.
        let places = disguised[bytes.clone()].rmatch_indices(STAND_IN);
        let mut restored = text.to_string();
        for ((at, _), (place, _)) in text.rmatch_indices(STAND_IN).zip(places) {
            let letter = &source[bytes.start + place..][..STAND_IN.len()];
            restored.replace_range(at..at + STAND_IN.len(), letter);
        }
        *text = CowStr::from(restored);
    }
    event
}

fn is_wide_letter(c: char) -> bool {
    c.is_alphabetic() && c.width() == Some(2) && c.len_utf8() == STAND_IN.len()
}

fn is_punctuation(c: char) -> bool {
    !c.is_alphanumeric() && !c.is_whitespace()
}
