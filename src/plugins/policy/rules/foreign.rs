//! A rule that was written for Claude Code or Codex. It can only restrict, and it can say a few
//! things that our own cannot.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::judge::{CallPart, WholeCall};
use super::pattern::{Anchors, Pattern};
use super::prefix::{Fit, Prefix};
use super::rule::Rule;
use super::word::ShellWord;
use crate::core::other_agents::{RuleSpec, RuleSubject};
use crate::support::wildcard;

#[derive(Clone, Debug)]
pub struct ForeignTerms {
    /// The rule as it was written, and its file.
    pub label: String,
    /// Why the user has it, for the model.
    pub justification: Option<String>,
    pub subject: RuleSubject,
    /// The paths that it leaves out, or the tools if it names no path.
    pub exceptions: Vec<Pattern>,
}

impl Rule {
    pub fn foreign(spec: RuleSpec, label: String) -> Result<Self, String> {
        let mut rule =
            Self { tool: spec.tool.map(Pattern::try_from).transpose()?, ..Self::default() };
        match &spec.subject {
            RuleSubject::Command { words, is_exact } => {
                rule.command = Some(Prefix::of_words(words.clone()).ok_or("it has no words")?);
                rule.exact = *is_exact;
            }
            RuleSubject::Path { pattern, .. } => rule.path = Some(Pattern::in_any_case(pattern)?),
            _ => {}
        }
        let terms = ForeignTerms {
            label,
            justification: None,
            subject: spec.subject,
            exceptions: Vec::new(),
        };
        Ok(Self { foreign: Some(Arc::new(terms)), ..rule })
    }

    pub fn foreign_terms_mut(&mut self) -> Option<&mut ForeignTerms> {
        self.foreign.as_mut().map(Arc::make_mut)
    }
}

impl ForeignTerms {
    pub fn leaves_out_tool(&self, tool: &str) -> bool {
        self.subject == RuleSubject::EveryCall
            && self.exceptions.iter().any(|exception| exception.matches_name(tool))
    }

    /// Whether it must see [`CallPart::Whole`].
    pub fn is_about_whole_call(&self) -> bool {
        use RuleSubject::{Argument, CommandText, Host};
        matches!(self.subject, CommandText(_) | Host(_) | Argument { .. })
    }

    /// `None` where it is read as one of our own rules would be.
    pub fn fit(&self, rule: &Rule, part: &CallPart, anchors: &Anchors) -> Option<Fit> {
        let fits = match (&self.subject, part) {
            (RuleSubject::EveryCall | RuleSubject::Command { .. }, _) => return None,
            (RuleSubject::CommandText(_) | RuleSubject::Path { .. }, CallPart::Unclear) => {
                return Some(Fit::Maybe);
            }
            (RuleSubject::CommandText(pattern), CallPart::Command(words)) => {
                spellings(words).iter().any(|text| matches_command(pattern, text))
            }
            (RuleSubject::Path { used, .. }, CallPart::File { real, aliases, used: done }) => {
                let pattern = rule.path.as_ref()?;
                let mut paths = aliases.iter().chain([real]);
                used.overlaps(*done) && paths.any(|path| self.covers(pattern, path, anchors))
            }
            (subject, CallPart::Whole(call)) => is_about(subject, call),
            _ => false,
        };
        Some(fits.into())
    }

    /// Whether the text of a script has what the rule is about, anywhere. The rule's own program
    /// goes by the text alone, so its user expects no question about `$PY a.py`.
    pub fn is_named_in(&self, script: &str) -> bool {
        let script = plain(&script.replace("\\\n", "")).to_lowercase();
        let has = |piece: &str| script.contains(&piece.to_lowercase());
        match &self.subject {
            RuleSubject::Command { words, .. } => {
                let wanted = plain(&words.join(" ")).to_lowercase();
                let is_given = |word: &str| {
                    loose_words(&script).any(|it| it == word || it.rsplit('/').next() == Some(word))
                };
                loose_words(&wanted).all(is_given)
            }
            RuleSubject::CommandText(pattern) => plain(pattern).split(['*', ' ']).all(has),
            RuleSubject::Path { pattern, .. } => {
                let last = pattern.rsplit('/').find(|it| it.contains(char::is_alphanumeric));
                let name = plain(last.unwrap_or_default()).to_lowercase();
                if name.contains(['*', '?', '[', '{']) {
                    return name.contains(['[', '{']) || name.split(['*', '?']).all(has);
                }
                // A whole name is looked for, since `os.environ` is not `.env`.
                let names = script.replace(['/', ':', '@'], " ");
                loose_words(&name).all(|word| loose_words(&names).any(|it| it == word))
            }
            _ => true,
        }
    }

    /// As in `.gitignore`, nothing can be left out of a folder that is covered whole.
    fn covers(&self, pattern: &Pattern, path: &Path, anchors: &Anchors) -> bool {
        let is_left_out = |path: &Path| self.exceptions.iter().any(|it| it.covers(path, anchors));
        let mut covered = path.ancestors().take_while(|above| pattern.covers(above, anchors));
        covered.any(|above| !is_left_out(above))
    }
}

fn is_about(subject: &RuleSubject, call: &WholeCall) -> bool {
    match subject {
        RuleSubject::CommandText(pattern) => {
            call.script.as_ref().is_some_and(|script| matches_command(pattern, script))
        }
        RuleSubject::Host(pattern) => {
            call.host.as_ref().is_some_and(|host| wildcard::matches(pattern, host))
        }
        RuleSubject::Argument { name, value: pattern } => {
            let given = match &call.arguments[name] {
                Value::Null => String::new(),
                Value::String(text) => text.trim().to_owned(),
                other => other.to_string(),
            };
            // A skill may be named as its command is typed.
            let mut spellings = [&*given, given.trim_start_matches('/')].into_iter();
            given.is_empty() == pattern.is_empty()
                && spellings.any(|text| wildcard::matches(pattern, text))
        }
        _ => false,
    }
}

/// The command as it was written, and without its program's folder.
fn spellings(words: &[ShellWord]) -> [String; 2] {
    let mut texts = Vec::from_iter(words.iter().map(ShellWord::text));
    let as_written = texts.join(" ");
    if let Some(program) = words.first().and_then(ShellWord::program) {
        texts[0] = program;
    }
    [as_written, texts.join(" ")]
}

/// Whatever could be a word of a command, were the text read in some other way.
fn loose_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| " ;&|()<>{},=$`".contains(c)).filter(|word| !word.is_empty())
}

/// Quotes and the amount of white space make no difference.
fn plain(text: &str) -> String {
    let unquoted = text.replace(['"', '\'', '\\'], "");
    Vec::from_iter(unquoted.split_whitespace()).join(" ")
}

/// A final ` *` also stands for nothing.
fn matches_command(pattern: &str, text: &str) -> bool {
    let pattern = plain(pattern);
    let text = plain(text);
    wildcard::matches(&pattern, &text)
        || pattern.strip_suffix(" *").is_some_and(|start| wildcard::matches(start, &text))
}
