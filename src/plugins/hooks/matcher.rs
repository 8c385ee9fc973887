//! Whether a hook is for a call or another subject: its `matcher`, and its `if`.

use fancy_regex::Regex;

use super::dialect::Dialect;
use super::hook::Hook;
use super::payload::Subject;
use crate::core::other_agents::RuleSubject;
use crate::core::other_agents::claude_rule::{Bases, ClaudeRule, Reading};
use crate::seams::approval::Rules;
use crate::seams::tools::APPLY_PATCH;

#[derive(Clone)]
pub enum Matcher {
    Everything,
    Names(Vec<String>),
    /// Claude Code's are JavaScript's, so one may look ahead or behind.
    Pattern(Regex),
}

impl Matcher {
    /// `None` if it is not a regular expression.
    pub fn parse(written: &str) -> Option<Self> {
        if matches!(written, "" | "*") {
            return Some(Self::Everything);
        }
        if written.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) {
            let names = written.split(['|', ',']).map(|name| name.trim().to_owned());
            return Some(Self::Names(names.collect()));
        }
        Regex::new(written).ok().map(Self::Pattern)
    }

    /// A pattern that gives up matches, since the hook may be a guard.
    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Names(names) => names.iter().any(|listed| listed == name),
            Self::Pattern(pattern) => pattern.is_match(name).unwrap_or(true),
        }
    }

    /// The first of `names` is the one that the hook is told. A pattern that rules something out
    /// is asked about that one alone, or `^(?!Read)` would match a read by our name for it.
    fn matches_any(&self, names: &[String]) -> bool {
        let rules_out = matches!(self, Self::Pattern(it) if it.as_str().contains("(?!"));
        let asked = if rules_out { &names[..names.len().min(1)] } else { names };
        names.is_empty() || asked.iter().any(|name| self.matches(name))
    }
}

impl Hook {
    pub async fn applies(&self, subject: &Subject) -> bool {
        let is_patch = subject.call.as_ref().is_some_and(|call| call.name == APPLY_PATCH);
        // Claude Code has no patches, so its hooks hear of each file's own call instead.
        let hears_of_files = || ["Edit", "Write"].iter().any(|name| self.matcher.matches(name));
        if is_patch && self.origin.dialect == Dialect::Claude && hears_of_files() {
            return false;
        }
        match &self.handler.condition {
            _ if !self.matcher.matches_any(&subject.names) => false,
            Some(condition) => holds(condition, subject).await,
            None => true,
        }
    }
}

/// A condition that cannot be judged holds, since the hook may be a guard.
async fn holds(condition: &str, subject: &Subject) -> bool {
    let Some(call) = &subject.call else { return false };
    let Ok(rule) = ClaudeRule::parse(condition) else { return true };
    if !subject.names.iter().any(|name| rule.is_for(name)) {
        return false;
    }
    let spec = rule.translate(Reading::Condition, &Bases::workspace()).ok();
    let spec = spec.filter(|spec| spec.subject != RuleSubject::EveryCall);
    match spec.zip(call.agent().ctx().get::<dyn Rules>()) {
        Some((spec, rules)) => rules.may_describe(spec, call).await,
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use super::Matcher;

    #[test]
    fn a_matcher_chooses_what_it_does_in_claude_code() {
        let matches = |matcher, names: &[&str]| {
            let names = Vec::from_iter(names.iter().map(|&name| name.to_owned()));
            Matcher::parse(matcher).unwrap().matches_any(&names)
        };
        assert!(matches("Edit|Write", &["Write"]) && matches("Edit, Write", &["Write"]));
        assert!(matches("*", &["Read"]) && !matches("Write", &["TodoWrite"]));
        assert!(matches("mcp__.*__write", &["mcp__fs__write_file"]));
        assert!(
            matches("^(?!Read)", &["Bash", "bash"]) && !matches("^(?!Read)", &["Read", "read"])
        );
    }
}
