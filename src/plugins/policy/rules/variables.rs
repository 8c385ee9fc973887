//! What the variables of a script are likely to hold.
//!
//! It is a guess, since a branch may not run and `read` may set anything. So what comes of it only
//! gives a rule more to restrict, and the words as they were written are still judged.

use std::collections::HashMap;

use super::word::ShellWord;

/// `a=$a$a` doubles a value each time.
const MAX_VALUE_BYTES: usize = 4096;
const DECLARERS: [&str; 5] = ["declare", "export", "local", "readonly", "typeset"];

#[derive(Clone)]
pub struct Variables {
    values: HashMap<String, String>,
    /// A loop has matched a wildcard already, so quotes do not make it plain text.
    has_matches: bool,
}

impl Default for Variables {
    fn default() -> Self {
        let known = [("HOME", "~"), ("PWD", ".")];
        let values = known.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Self { values, has_matches: false }
    }
}

impl Variables {
    /// Takes note of what a command sets. Returns whether it sets anything.
    pub fn learn(&mut self, command: &[ShellWord]) -> bool {
        let program = command.first().and_then(ShellWord::literal);
        let declares = program.is_some_and(|name| DECLARERS.contains(&name));
        let mut has_set = false;
        for word in command {
            let text = match word {
                ShellWord::Setting(source) => self.filled(source),
                other => other.text().to_owned(),
            };
            match text.split_once('=').filter(|(name, _)| name.chars().all(is_in_name)) {
                Some((name, value)) => {
                    self.values.insert(name.to_owned(), value.to_owned());
                    has_set = true;
                }
                None if declares => {}
                None => break,
            }
        }
        has_set
    }

    /// The variables in the round of a loop in which `name` has that value.
    pub fn in_round(&self, name: &str, value: &ShellWord) -> Self {
        let text = match value {
            ShellWord::Unknown(source) => self.filled(source),
            other => other.text().to_owned(),
        };
        let mut round = self.clone();
        round.has_matches |= text.contains(['*', '?', '[']);
        round.values.insert(name.to_owned(), text);
        round
    }

    /// `None` if the words have no variable that is known.
    pub fn expand(&self, words: &[ShellWord]) -> Option<Vec<ShellWord>> {
        let mut expanded = Vec::new();
        for word in words {
            expanded.extend(self.expand_word(word).unwrap_or_else(|| vec![word.clone()]));
        }
        (expanded != words).then_some(expanded)
    }

    fn expand_word(&self, word: &ShellWord) -> Option<Vec<ShellWord>> {
        let ShellWord::Unknown(source) = word else { return None };
        let text = self.filled(source);
        let is_unchanged =
            text == Self { values: HashMap::new(), has_matches: false }.filled(source);
        if is_unchanged || text.contains("$(") || text.contains('`') {
            return None;
        }
        let can_match = self.has_matches || !source.ends_with('"');
        let word = |text: &str| {
            if text.contains(['*', '?', '[']) && can_match {
                ShellWord::Wildcard(text.to_owned())
            } else {
                ShellWord::Literal(text.to_owned())
            }
        };
        if source.contains(['"', '\'', '\\']) {
            return Some(vec![word(&text)]);
        }
        Some(text.split_whitespace().map(word).collect())
    }

    /// A word without its quotes. A variable that is not known stays as it is, so that
    /// `$HOME/.ssh/$key` is still seen to lie in `~/.ssh`.
    fn filled(&self, source: &str) -> String {
        let source = source.replace("$(pwd)", "${PWD}");
        let mut text = String::new();
        let mut quote = None;
        let mut rest = source.chars();
        while let Some(c) = rest.next() {
            match c {
                '"' | '\'' if quote.is_none() => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                _ if quote == Some('\'') => text.push(c),
                '\\' => text.extend(rest.next()),
                '$' if text.len() < MAX_VALUE_BYTES => match self.value_at(rest.as_str()) {
                    Some((value, after)) => {
                        text.push_str(value);
                        rest = after.chars();
                    }
                    None => text.push(c),
                },
                _ => text.push(c),
            }
        }
        text
    }

    /// The value of the `NAME` or `{NAME}` that `text` starts with, and what follows it.
    fn value_at<'a>(&self, text: &'a str) -> Option<(&str, &'a str)> {
        let (name, after) = match text.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None => text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len())),
        };
        Some((self.values.get(name)?.as_str(), after))
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
