//! Links. A link always leads to what its own text says, so its style is all that has to mark it.

use std::ops::Range;
use std::path::Path;

use ratatui::style::{Modifier, Style};
use url::Url;

use super::text::flow::FlowCell;

/// A style has no room for a link, so one is marked by taking away an attribute that nothing sets.
const MARK: Modifier = Modifier::RAPID_BLINK;

pub(super) fn mark(style: Style) -> Style {
    style.remove_modifier(MARK)
}

pub(super) fn unmark(mut style: Style) -> Style {
    style.sub_modifier.remove(MARK);
    style
}

pub(super) fn is_marked(style: Style) -> bool {
    style.sub_modifier.contains(MARK)
}

/// Unmarks a link that a break before the cell `at` would cut, since half of one leads astray.
pub(super) fn unmark_if_cut(cells: &mut [FlowCell], at: usize) {
    let (before, after) = cells.split_at_mut(at);
    let is_link = |cell: &FlowCell| is_marked(cell.style);
    if before.last().is_some_and(is_link) && after.first().is_some_and(is_link) {
        let start = before.iter_mut().rev().take_while(|cell| is_link(cell));
        for cell in start.chain(after.iter_mut().take_while(|cell| is_link(cell))) {
            cell.style = unmark(cell.style);
        }
    }
}

/// The bytes of a word that are a web address, without the punctuation around it.
pub fn address_in(word: &str) -> Option<Range<usize>> {
    let start = word.find("https://").or_else(|| word.find("http://"))?;
    let mut address =
        word[start..].trim_end_matches(['.', ',', ';', ':', '!', '?', '"', '\'', '>']);
    while address.ends_with(')') && address.matches(')').count() > address.matches('(').count() {
        address = &address[..address.len() - 1];
    }
    Some(start..start + address.len())
}

/// Whether text that could be anything, such as a code span, is most likely the path of a file.
pub fn looks_like_path(text: &str) -> bool {
    let path = without_line(text);
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
    path.contains('/') && path.chars().all(is_plain) && Path::new(path).extension().is_some()
}

/// The address that a link's text stands for. Paths have one only if they are on the terminal's own
/// machine, where they start from `folder`.
pub(super) fn target(text: &str, folder: Option<&Path>) -> Option<Url> {
    if text.starts_with("https://") || text.starts_with("http://") {
        return Url::parse(text).ok();
    }
    if text.starts_with('~') {
        return None;
    }
    Url::from_file_path(folder?.join(without_line(text))).ok()
}

/// The `src/a.rs` of `src/a.rs:12:5`.
fn without_line(text: &str) -> &str {
    match text.split_once(':') {
        Some((path, place)) if place.chars().all(|c| c.is_ascii_digit() || ":-".contains(c)) => {
            path
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_among_punctuation() {
        let found = |word: &'static str| address_in(word).map(|bytes| &word[bytes]);
        assert_eq!(found("(https://a.test/b)."), Some("https://a.test/b"));
        assert_eq!(found("http://a.test/B_(c),"), Some("http://a.test/B_(c)"));
        assert_eq!(found("ssh://a.test"), None);
    }

    #[test]
    fn a_target_is_encoded_and_a_path_needs_a_folder() {
        let target =
            |text, folder: Option<&str>| target(text, folder.map(Path::new)).map(String::from);
        assert_eq!(target("a b/ü.rs:12:5", Some("/w")).unwrap(), "file:///w/a%20b/%C3%BC.rs");
        assert_eq!(target("https://a.test/ü", None).unwrap(), "https://a.test/%C3%BC");
        assert_eq!(target("src/a.rs", None), None);
        assert!(
            looks_like_path("src/a.rs:7") && !looks_like_path("a/b") && !looks_like_path("a.b")
        );
    }
}
