//! Which listed model an id is related to, when it adds a region, a date or a newer version.

use std::cmp::Reverse;

use crate::plugins::llm::protocol::claude;

/// The word that starts a maker's ids, and the maker's own list.
const MAKERS: [(&str, &str); 3] =
    [("claude", "anthropic"), ("gpt-", "openai"), ("gemini", "google")];
/// These say which release is meant, and not which model.
const RELEASE_WORDS: [&str; 2] = ["latest", "preview"];
/// A number of this many digits is a date, or the start of one.
const DATE_DIGITS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kinship {
    Listed,
    /// The same model, by another region, date or path.
    SameVersion,
    NewerVersion,
}

/// `us.anthropic.claude-opus-4-6-v1` has the words `claude opus` and the version `4 6`.
#[derive(Default)]
struct Name {
    words: Vec<String>,
    version: Vec<u32>,
}

/// The list of the maker of a model that a gateway serves, and the id from the maker's word on.
pub fn maker(id: &str) -> Option<(&'static str, String)> {
    if claude::is_imitation(id) {
        return None;
    }
    let id = id.rsplit('/').next()?.to_lowercase();
    MAKERS.iter().find_map(|(word, list)| Some((*list, id[id.find(word)?..].to_owned())))
}

/// The newest listed version that is not newer than `id`. Of equals, the plainest id is taken.
pub fn nearest<'a>(id: &str, listed: impl Iterator<Item = &'a str>) -> Option<(&'a str, Kinship)> {
    let wanted = Name::of(id);
    let family = listed.map(|id| (id, Name::of(id))).filter(|(_, it)| it.words == wanted.words);
    // An id with no version stands for the newest.
    let (earlier, later): (Vec<_>, Vec<_>) =
        family.partition(|(_, it)| wanted.version.is_empty() || it.version <= wanted.version);
    let (relative, name) =
        earlier.into_iter().max_by_key(|(id, it)| (it.version.clone(), Reverse(id.len())))?;
    if name.version == wanted.version {
        return Some((relative, Kinship::SameVersion));
    }
    // A retired model between two generations need not be like the one before it.
    let is_alike = later.is_empty() || name.version.first() == wanted.version.first();
    is_alike.then_some((relative, Kinship::NewerVersion))
}

impl Name {
    fn of(id: &str) -> Self {
        let id = id.to_lowercase();
        let mut name = Self::default();
        let mut is_in_date = false;
        for part in without_host_affixes(&id).split(['-', '.', '_']) {
            let (letters, digits) =
                part.split_at(part.find(|it: char| it.is_ascii_digit()).unwrap_or(part.len()));
            // Fireworks writes 5.3 as 5p3.
            let numbers: Option<Vec<u32>> = digits.split('p').map(|it| it.parse().ok()).collect();
            is_in_date = letters.is_empty()
                && numbers.is_some()
                && (is_in_date || digits.len() >= DATE_DIGITS);
            match numbers {
                _ if is_in_date || RELEASE_WORDS.contains(&part) => {}
                Some(numbers) => {
                    name.words.extend((!letters.is_empty()).then(|| letters.to_owned()));
                    name.version.extend(numbers);
                }
                None => name.words.push(part.to_owned()),
            }
        }
        name
    }
}

/// Drops a path, a `:tag` or `@date`, and Bedrock's `region.maker.` and `-v1`.
fn without_host_affixes(id: &str) -> &str {
    let id = id.rsplit('/').next().unwrap_or(id);
    let mut rest = id.split([':', '@']).next().unwrap_or(id);
    while let Some((label, after)) = rest.split_once('.')
        && !label.contains(|it: char| it.is_ascii_digit())
    {
        rest = after;
    }
    rest.strip_suffix("-v1").unwrap_or(rest)
}

#[cfg(test)]
mod tests {
    use super::Kinship::{NewerVersion, SameVersion};
    use super::*;

    #[test]
    fn an_id_finds_its_own_model_or_the_version_before_it() {
        let listed = [
            "claude-opus-4-6",
            "claude-opus-4-6-20260101",
            "claude-opus-5-5",
            "gpt-4.1",
            "gpt-5.4",
            "gpt-5.4-mini",
            "a/b/glm-5p3",
            "qwen3.8-27b",
        ];
        for (id, expected) in [
            ("eu.anthropic.claude-opus-4-6-v1:0", Some(("claude-opus-4-6", SameVersion))),
            (
                "arn:aws:bedrock:x:1:p/us-gov.anthropic.claude-opus-5-5",
                Some(("claude-opus-5-5", SameVersion)),
            ),
            ("anthropic/Claude-5.5-Opus:nitro", Some(("claude-opus-5-5", SameVersion))),
            ("claude-opus-5-5@20261001", Some(("claude-opus-5-5", SameVersion))),
            ("claude-opus-4-10", Some(("claude-opus-4-6", NewerVersion))),
            ("claude-opus-6", Some(("claude-opus-5-5", NewerVersion))),
            ("claude-opus-latest", Some(("claude-opus-5-5", NewerVersion))),
            ("gpt-5.4-mini-2026-03-17", Some(("gpt-5.4-mini", SameVersion))),
            ("glm-5.4", Some(("a/b/glm-5p3", NewerVersion))),
            ("qwen4-27b", Some(("qwen3.8-27b", NewerVersion))),
            ("qwen4-9b", None),
            ("claude-opus-4-1", None),
            ("gpt-5", None),
            ("", None),
            ("é.-/:", None),
        ] {
            assert_eq!(nearest(id, listed.into_iter()), expected, "{id}");
        }
    }
}
