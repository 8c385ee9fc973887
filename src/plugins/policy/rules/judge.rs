//! What the rules make of a call. Pure: all that it needs to know of the world is in the [`CallFacts`].

use std::path::PathBuf;

use serde_json::Value;

use super::parts::PartRole;
use super::pattern::Anchors;
use super::prefix::Fit;
use super::rule::{Checked, Rule};
use super::word::ShellWord;
use crate::core::other_agents::FileUse;
use crate::seams::sandbox::SandboxMode;

#[derive(Default)]
pub struct CallFacts {
    pub parts: Vec<(CallPart, PartRole)>,
    pub anchors: Anchors,
    /// Another program's rule is in doubt only if this text names what the rule is about. With
    /// `None`, every doubt stands.
    pub script: Option<String>,
}

pub enum CallPart {
    Command(Vec<ShellWord>),
    File {
        /// With links resolved.
        real: PathBuf,
        /// As it was written, and whatever it matches as a wildcard.
        aliases: Vec<PathBuf>,
        used: FileUse,
    },
    Whole(WholeCall),
    /// Commands that cannot be made out.
    Unclear,
    /// Something that only a rule for the whole tool can name.
    Other,
}

/// Only the rules of other programs look at a call as a whole.
#[derive(Default)]
pub struct WholeCall {
    pub script: Option<String>,
    /// The host that it connects to.
    pub host: Option<String>,
    pub arguments: Value,
}

/// The rules for one tool in one workspace.
#[derive(Clone, Default)]
pub struct RuleSet {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

#[derive(Debug)]
pub enum RuleFinding<'a> {
    Pass,
    Ask(&'a Rule),
    /// It cannot be told whether this rule applies.
    Doubt(&'a Rule),
    Deny(&'a Rule),
}

impl RuleSet {
    /// Each item is a list to allow, one to ask about and one to deny.
    pub fn new<'a>(lists: impl IntoIterator<Item = [&'a [Checked]; 3]>, tool: &str) -> Self {
        let mut book = Self::default();
        for [allow, ask, deny] in lists {
            let for_tool = |list: &'a [Checked]| {
                list.iter().map(|Checked(rule)| rule).filter(|rule| rule.is_for(tool)).cloned()
            };
            book.allow.extend(for_tool(allow));
            book.ask.extend(for_tool(ask));
            book.deny.extend(for_tool(deny));
        }
        book
    }

    /// Adds those of `other`'s restrictions that are for the tool.
    pub fn restrict(&mut self, other: &Self, tool: &str) {
        self.ask.extend(other.ask.iter().filter(|rule| rule.is_for(tool)).cloned());
        self.deny.extend(other.deny.iter().filter(|rule| rule.is_for(tool)).cloned());
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(&self.ask).chain(&self.deny)
    }

    pub fn judge(&self, case: &CallFacts) -> RuleFinding<'_> {
        let findings = case.parts.iter().map(|(part, role)| self.judge_part(part, *role, case));
        let gravity = |finding: &RuleFinding| match finding {
            RuleFinding::Pass => 0,
            RuleFinding::Ask(_) => 1,
            RuleFinding::Doubt(_) => 2,
            RuleFinding::Deny(_) => 3,
        };
        findings.max_by_key(gravity).unwrap_or(RuleFinding::Pass)
    }

    pub fn judge_part(&self, part: &CallPart, role: PartRole, case: &CallFacts) -> RuleFinding<'_> {
        let anchors = &case.anchors;
        let is_far_fetched = |rule: &Rule| match (&rule.foreign, &case.script) {
            (Some(terms), Some(script)) => !terms.is_named_in(script),
            _ => false,
        };
        let fits = |rule: &Rule, fit: Fit| {
            restricts(rule, part, role, anchors) == fit
                && (fit == Fit::Yes || !is_far_fetched(rule))
        };
        // In the other programs no `allow` is an exception to an `ask`.
        let is_overruled = |ask: &Rule| {
            ask.foreign.is_none()
                && self.allow.iter().any(|allow| overrules(allow, ask, part, anchors))
        };
        let asks = |fit| self.ask.iter().find(|ask| fits(ask, fit) && !is_overruled(ask));
        let denies = |fit| self.deny.iter().find(|rule| fits(rule, fit));

        // The gravest finding is looked for first.
        if let Some(rule) = denies(Fit::Yes) {
            return RuleFinding::Deny(rule);
        }
        if let Some(rule) = denies(Fit::Maybe) {
            return RuleFinding::Doubt(rule);
        }
        if let Some(rule) = asks(Fit::Maybe) {
            return RuleFinding::Doubt(rule);
        }
        if let Some(rule) = asks(Fit::Yes) {
            return RuleFinding::Ask(rule);
        }
        RuleFinding::Pass
    }

    /// Whether all that the call does is allowed in `mode`.
    pub fn widens(&self, case: &CallFacts, mode: SandboxMode) -> bool {
        let mut done = case.parts.iter().filter(|(_, role)| *role == PartRole::Done);
        done.all(|(part, _)| self.widens_part(part, mode, &case.anchors))
    }

    pub fn widens_part(&self, part: &CallPart, mode: SandboxMode, anchors: &Anchors) -> bool {
        self.allow.iter().any(|rule| {
            let grants_mode = rule.sandbox.is_some_and(|widest| widest >= mode);
            grants_mode && allows(rule, part, anchors)
        })
    }
}

/// Whether an `ask` or `deny` rule applies to a part. Such a rule is read widely.
fn restricts(rule: &Rule, part: &CallPart, role: PartRole, anchors: &Anchors) -> Fit {
    if let Some(fit) = rule.foreign.as_ref().and_then(|terms| terms.fit(rule, part, anchors)) {
        return fit;
    }
    match (&rule.command, &rule.path, part) {
        (None, None, _) => (role == PartRole::Done).into(),
        (.., CallPart::Unclear) => Fit::Maybe,
        (Some(prefix), _, CallPart::Command(words)) if rule.exact => {
            let known = words.iter().filter(|word| word.literal().is_some()).count();
            let has_no_extra_words = known <= prefix.word_count();
            prefix.describes(words).min(Fit::from(has_no_extra_words))
        }
        (Some(prefix), _, CallPart::Command(words)) => prefix.describes(words),
        (_, Some(pattern), CallPart::File { real, aliases, .. }) => {
            aliases.iter().chain([real]).any(|path| pattern.covers(path, anchors)).into()
        }
        _ => Fit::No,
    }
}

/// Whether an `allow` rule applies to a part. Such a rule is read narrowly.
fn allows(rule: &Rule, part: &CallPart, anchors: &Anchors) -> bool {
    match (&rule.command, &rule.path, part) {
        (None, None, _) => true,
        (Some(prefix), _, CallPart::Command(words)) => {
            let length_fits = !rule.exact || words.len() == prefix.word_count();
            prefix.starts(words) && length_fits
        }
        (_, Some(pattern), CallPart::File { real, .. }) => pattern.covers(real, anchors),
        _ => false,
    }
}

/// An `allow` is an exception to an `ask` only if it is plainly the narrower of the two.
fn overrules(allow: &Rule, ask: &Rule, part: &CallPart, anchors: &Anchors) -> bool {
    is_narrower(allow, ask, part, anchors) && allows(allow, part, anchors)
}

fn is_narrower(allow: &Rule, ask: &Rule, part: &CallPart, anchors: &Anchors) -> bool {
    if ask.is_blanket() {
        let covers_many_tools =
            |rule: &Rule| rule.tool.as_ref().is_none_or(|tool| tool.written.contains('*'));
        let names_command_or_path = !allow.is_blanket();
        let names_fewer_tools = covers_many_tools(ask) && !covers_many_tools(allow);
        return names_command_or_path || names_fewer_tools;
    }
    if let Some(allowed) = &allow.command {
        let Some(asked) = &ask.command else { return false };
        let is_within_asked = asked.describes(&allowed.words()) == Fit::Yes;
        let says_more = allow.exact || allowed != asked;
        return is_within_asked && says_more;
    }
    match (&allow.path, part) {
        (Some(allowed), CallPart::File { real, .. }) => allowed.names(real, anchors),
        _ => false,
    }
}
