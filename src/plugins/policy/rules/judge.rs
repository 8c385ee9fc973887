//! What the rules make of a call. Pure: all that it needs to know of the world is in the [`CallFacts`].

use std::path::PathBuf;

use super::parts::PartRole;
use super::pattern::Anchors;
use super::prefix::Fit;
use super::rule::{Checked, Rule};
use super::word::ShellWord;
use crate::seams::sandbox::SandboxMode;

pub struct CallFacts {
    pub parts: Vec<(CallPart, PartRole)>,
    pub anchors: Anchors,
}

pub enum CallPart {
    Command(Vec<ShellWord>),
    File {
        /// With links resolved.
        real: PathBuf,
        /// As it was written, and whatever it matches as a wildcard.
        aliases: Vec<PathBuf>,
    },
    /// Commands that cannot be made out.
    Unclear,
    /// Something that only a rule for the whole tool can name.
    Other,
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
            for (to, from) in
                [(&mut book.allow, allow), (&mut book.ask, ask), (&mut book.deny, deny)]
            {
                to.extend(from.iter().map(|it| &it.0).filter(|it| it.is_for(tool)).cloned());
            }
        }
        book
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(&self.ask).chain(&self.deny)
    }

    pub fn judge(&self, case: &CallFacts) -> RuleFinding<'_> {
        let findings =
            case.parts.iter().map(|(part, role)| self.judge_part(part, *role, &case.anchors));
        let gravity = |finding: &RuleFinding| match finding {
            RuleFinding::Pass => 0,
            RuleFinding::Ask(_) => 1,
            RuleFinding::Doubt(_) => 2,
            RuleFinding::Deny(_) => 3,
        };
        findings.max_by_key(gravity).unwrap_or(RuleFinding::Pass)
    }

    pub fn judge_part(
        &self,
        part: &CallPart,
        role: PartRole,
        anchors: &Anchors,
    ) -> RuleFinding<'_> {
        let fits = |rule: &Rule, fit| restricts(rule, part, role, anchors) == fit;
        let asks = |fit| {
            self.ask.iter().find(|ask| {
                fits(ask, fit) && !self.allow.iter().any(|it| overrules(it, ask, part, anchors))
            })
        };
        let denies = |fit| self.deny.iter().find(|rule| fits(rule, fit));
        (denies(Fit::Yes).map(RuleFinding::Deny))
            .or_else(|| denies(Fit::Maybe).or_else(|| asks(Fit::Maybe)).map(RuleFinding::Doubt))
            .or_else(|| asks(Fit::Yes).map(RuleFinding::Ask))
            .unwrap_or(RuleFinding::Pass)
    }

    /// Whether all that the call does is allowed in `mode`.
    pub fn widens(&self, case: &CallFacts, mode: SandboxMode) -> bool {
        let mut done = case.parts.iter().filter(|(_, role)| *role == PartRole::Done);
        done.all(|(part, _)| self.widens_part(part, mode, &case.anchors))
    }

    pub fn widens_part(&self, part: &CallPart, mode: SandboxMode, anchors: &Anchors) -> bool {
        self.allow.iter().any(|rule| rule.sandbox >= Some(mode) && allows(rule, part, anchors))
    }
}

fn restricts(rule: &Rule, part: &CallPart, role: PartRole, anchors: &Anchors) -> Fit {
    match (&rule.command, &rule.path, part) {
        (None, None, _) => (role == PartRole::Done).into(),
        (.., CallPart::Unclear) => Fit::Maybe,
        (Some(prefix), _, CallPart::Command(words)) if rule.exact => {
            let known = words.iter().filter(|word| word.literal().is_some()).count();
            prefix.describes(words).min((known <= prefix.word_count()).into())
        }
        (Some(prefix), _, CallPart::Command(words)) => prefix.describes(words),
        (_, Some(pattern), CallPart::File { real, aliases }) => {
            aliases.iter().chain([real]).any(|path| pattern.covers(path, anchors)).into()
        }
        _ => Fit::No,
    }
}

fn allows(rule: &Rule, part: &CallPart, anchors: &Anchors) -> bool {
    match (&rule.command, &rule.path, part) {
        (None, None, _) => true,
        (Some(prefix), _, CallPart::Command(words)) => {
            prefix.starts(words) && (!rule.exact || words.len() == prefix.word_count())
        }
        (_, Some(pattern), CallPart::File { real, .. }) => pattern.covers(real, anchors),
        _ => false,
    }
}

/// An `allow` is an exception to an `ask` only if it is plainly the narrower of the two.
fn overrules(allow: &Rule, ask: &Rule, part: &CallPart, anchors: &Anchors) -> bool {
    let is_wild = |rule: &Rule| rule.tool.as_ref().is_none_or(|it| it.written.contains('*'));
    let is_narrower = match (&allow.command, &allow.path, part) {
        _ if ask.is_blanket() => !allow.is_blanket() || is_wild(ask) && !is_wild(allow),
        (Some(ours), ..) => ask.command.as_ref().is_some_and(|theirs| {
            theirs.describes(&ours.words()) == Fit::Yes && (allow.exact || ours != theirs)
        }),
        (_, Some(ours), CallPart::File { real, .. }) => ours.names(real, anchors),
        _ => false,
    };
    is_narrower && allows(allow, part, anchors)
}
