//! The `command` of a rule. One that allows is read narrowly, and one that restricts widely.

use std::fmt;

use super::syntax::Syntax;
use super::word::{ShellWord, spell};

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Prefix(Vec<String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on what a word expands to.
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}

impl Prefix {
    pub fn of(words: &[ShellWord]) -> Option<Self> {
        let words: Option<Vec<_>> = words.iter().map(ShellWord::literal).collect();
        Self::try_from(spell(words?)).ok()
    }

    pub fn of_words(words: Vec<String>) -> Option<Self> {
        (!words.is_empty()).then_some(Self(words))
    }

    pub fn words(&self) -> Vec<ShellWord> {
        self.0.iter().cloned().map(ShellWord::Literal).collect()
    }

    pub fn word_count(&self) -> usize {
        self.0.len()
    }

    /// Whether the command starts with exactly these words.
    pub fn starts(&self, words: &[ShellWord]) -> bool {
        words.len() >= self.0.len()
            && self.0.iter().zip(words).all(|(ours, theirs)| theirs.literal() == Some(ours))
    }

    /// The program may be in any folder, and options may come anywhere and in any order.
    pub fn describes(&self, words: &[ShellWord]) -> Fit {
        let ours = self.words();
        let given = &words[1..];
        let names = ours[0].program().zip(words[0].program());
        let is_same_program = names.is_some_and(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs));
        if !is_same_program {
            return Fit::No;
        }
        let (options, operands): (Vec<_>, Vec<_>) = ours[1..].iter().partition(|it| it.is_option());
        let mut fit = has_operands(given, &operands);
        for option in options.into_iter().filter_map(ShellWord::literal) {
            fit = fit.min(has_option(given, option));
        }
        fit
    }
}

fn has_option(given: &[ShellWord], option: &str) -> Fit {
    let texts = || given.iter().filter_map(ShellWord::literal);
    let letters = |text: &str| {
        text.strip_prefix('-')
            .filter(|rest| !rest.is_empty() && !rest.starts_with('-'))
            .map(str::to_owned)
    };
    let flags: String = texts().filter_map(letters).collect();
    let is_spelled_out =
        texts().any(|text| text == option || text.split('=').next() == Some(option));
    // Short options may be bundled in any order, so `-rf` is found in `-f -r` too.
    let is_among_flags =
        letters(option).is_some_and(|wanted| wanted.chars().all(|flag| flags.contains(flag)));
    if is_spelled_out || is_among_flags {
        Fit::Yes
    } else if given.iter().any(|word| matches!(word, ShellWord::Unknown(_))) {
        Fit::Maybe
    } else {
        Fit::No
    }
}

/// Passes over options, and over what may be their values.
fn has_operands(given: &[ShellWord], mut wanted: &[&ShellWord]) -> Fit {
    let mut may_be_value = false;
    for word in given {
        let Some((next, rest)) = wanted.split_first() else { break };
        let can_be_passed_over = word.is_option() || may_be_value;
        if *next == word {
            wanted = rest;
        } else if word.literal().is_none() {
            return Fit::Maybe;
        } else if !can_be_passed_over {
            return Fit::No;
        }
        may_be_value = word.is_option();
    }
    wanted.is_empty().into()
}

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Syntax::simple(text.trim()).map(Self).ok_or_else(|| {
            format!(
                "`{text}` is not the start of one command; give plain words such as `git push`, \
                with no wildcard, variable, pipe or redirection"
            )
        })
    }
}

impl From<Prefix> for String {
    fn from(prefix: Prefix) -> Self {
        prefix.to_string()
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(self.0.iter().map(String::as_str)))
    }
}
