//! The rules that would settle a question for good.

use super::judge::{CallFacts, CallPart, RuleFinding, RuleSet};
use super::parts::PartRole;
use super::pattern::Pattern;
use super::prefix::Prefix;
use super::rule::Rule;
use crate::seams::sandbox::SandboxMode;

/// Programs whose second word says what they do. Any other command is saved whole.
const WITH_VERBS: [&str; 16] = [
    "apt-get", "brew", "bun", "bundle", "cargo", "dotnet", "git", "go", "gradle", "make", "mvn",
    "npm", "pip", "pnpm", "uv", "yarn",
];
/// Verbs after which the next word is the one that matters.
const RUNNERS: [&str; 6] = ["config", "dlx", "exec", "run", "tool", "x"];

pub struct Proposer<'a> {
    pub book: &'a RuleSet,
    pub case: &'a CallFacts,
    pub tool: &'a str,
    /// The call would change the files that it names, so any tool may be trusted with them.
    pub changes_files: bool,
    /// The wider mode that the call asks for.
    pub wanted: Option<SandboxMode>,
}

impl Proposer<'_> {
    /// With these the call would not be asked about again. `None` if no narrow rule can do that.
    pub fn allowing(&self) -> Option<Vec<Rule>> {
        let mut book = self.book.clone();
        let known = self.book.allow.len();
        for (part, role) in &self.case.parts {
            let mut drafts = self.drafts(part).into_iter();
            let kept = book.allow.len();
            while !self.is_settled(&book, part, *role) {
                book.allow.truncate(kept);
                book.allow.push(Rule { sandbox: self.wanted, ..drafts.next()? });
            }
        }
        let added = book.allow.split_off(known);
        if added.is_empty() { None } else { Some(added) }
    }

    /// A rule that denies the call. It is offered only if a single part is in question, so that a
    /// harmless `cd` is not denied along with the command after it.
    pub fn denying(&self) -> Option<Vec<Rule>> {
        let open =
            self.case.parts.iter().filter(|(part, role)| !self.is_settled(self.book, part, *role));
        let [(part, _)] = Vec::from_iter(open)[..] else { return None };
        Some(vec![self.drafts(part).into_iter().next()?])
    }

    fn is_settled(&self, book: &RuleSet, part: &CallPart, role: PartRole) -> bool {
        let anchors = &self.case.anchors;
        let passes = matches!(book.judge_part(part, role, self.case), RuleFinding::Pass);
        if !passes {
            return false;
        }
        match self.wanted {
            Some(mode) if role == PartRole::Done => book.widens_part(part, mode, anchors),
            _ => true,
        }
    }

    /// The rules that could name this part, with the widest first.
    fn drafts(&self, part: &CallPart) -> Vec<Rule> {
        let tool = Pattern::try_from(globset::escape(self.tool)).ok();
        let drafts = match part {
            CallPart::Command(words) => {
                let text = |at: usize| words.get(at).and_then(|word| word.literal());
                let has_verb = text(0).is_some_and(|name| WITH_VERBS.contains(&name))
                    && text(1)
                        .is_some_and(|verb| !verb.starts_with('-') && !RUNNERS.contains(&verb));
                let rule = |words, exact| {
                    Some(Rule { command: Some(Prefix::of(words)?), exact, ..Rule::default() })
                };
                let by_verb = if has_verb { rule(&words[..2], false) } else { None };
                let whole_command = rule(&words[..], true);
                vec![by_verb, whole_command]
            }
            CallPart::File { real, .. } => {
                let path = Pattern::naming(real, &self.case.anchors);
                let tool = if self.changes_files { None } else { tool };
                vec![path.map(|path| Rule { tool, path: Some(path), ..Rule::default() })]
            }
            CallPart::Other if self.case.parts.len() == 1 && self.wanted.is_none() => {
                vec![tool.map(|tool| Rule { tool: Some(tool), ..Rule::default() })]
            }
            CallPart::Other | CallPart::Unclear | CallPart::Whole(_) => Vec::new(),
        };
        drafts.into_iter().flatten().collect()
    }
}
