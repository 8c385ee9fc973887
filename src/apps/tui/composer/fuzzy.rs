//! Fuzzy matching for pickers and file completion.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// An item that holds the query.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match {
    /// The item's place among those given.
    pub index: usize,
    /// Which of its `char`s matched, ascending.
    pub positions: Vec<usize>,
}

/// The items that match, best first. Ties keep their order, so an empty query changes nothing.
pub fn rank<'a>(query: &str, items: impl IntoIterator<Item = &'a str>) -> Vec<Match> {
    let mut scorer = Scorer::new(Config::DEFAULT);
    scorer.set_query(query);
    let mut scored: Vec<_> = items
        .into_iter()
        .enumerate()
        .filter_map(|(index, item)| {
            Some((scorer.score(item)?, Match { index, positions: scorer.positions(item) }))
        })
        .collect();
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.into_iter().map(|(_, found)| found).collect()
}

/// Matches one query against many items. Words match in any order, no character is special, and
/// case matters only in a word that has a capital.
pub struct Scorer {
    matcher: Matcher,
    pattern: Pattern,
    chars: Vec<char>,
}

impl Scorer {
    pub fn new(config: Config) -> Self {
        Self { matcher: Matcher::new(config), pattern: Pattern::default(), chars: Vec::new() }
    }

    pub fn set_query(&mut self, query: &str) {
        self.pattern =
            Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    }

    /// Higher is better; `None` is no match.
    pub fn score(&mut self, item: &str) -> Option<u32> {
        self.pattern.score(haystack(item, &mut self.chars), &mut self.matcher)
    }

    /// Which `char`s of a matching item matched, ascending.
    pub fn positions(&mut self, item: &str) -> Vec<usize> {
        let mut found = Vec::new();
        self.pattern.indices(haystack(item, &mut self.chars), &mut self.matcher, &mut found);
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|position| position as usize).collect()
    }
}

/// `Utf32Str::new` would count graphemes for some items and bytes for others.
fn haystack<'a>(item: &'a str, chars: &'a mut Vec<char>) -> Utf32Str<'a> {
    if item.is_ascii() {
        return Utf32Str::Ascii(item.as_bytes());
    }
    chars.clear();
    chars.extend(item.chars());
    Utf32Str::Unicode(chars)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(query: &str, items: &[&str]) -> Vec<usize> {
        rank(query, items.iter().copied()).iter().map(|found| found.index).collect()
    }

    #[test]
    fn the_best_comes_first_and_ties_keep_their_order() {
        assert_eq!(order("mod", &["my old dog", "theme", "model", "mode"]), [2, 3, 0]);
        assert_eq!(order("", &["b", "", "a"]), [0, 1, 2]);
        assert_eq!(order("  ", &["b", "a"]), [0, 1]);
    }

    #[test]
    fn punctuation_is_literal_and_words_match_in_any_order() {
        assert_eq!(order("!ls", &["pwd", "!ls"]), [1]);
        assert_eq!(order("flash deep", &["DeepSeek Flash", "DeepSeek Pro"]), [0]);
    }

    #[test]
    fn positions_count_chars() {
        assert_eq!(rank("x", ["e\u{301}x"])[0].positions, [2]);
        assert_eq!(rank("b 好", ["你好ab"])[0].positions, [1, 3]);
    }
}
