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
        let (mut book, known) = (self.book.clone(), self.book.allow.len());
        for (part, role) in &self.case.parts {
            let mut drafts = self.drafts(part).into_iter();
            let kept = book.allow.len();
            while !self.is_settled(&book, part, *role) {
                book.allow.truncate(kept);
                book.allow.push(Rule { sandbox: self.wanted, ..drafts.next()? });
            }
        }
        Some(book.allow.split_off(known)).filter(|rules| !rules.is_empty())
    }

    /// Only where one part is in question: `cd` must not be denied for the company that it kept.
    pub fn denying(&self) -> Option<Vec<Rule>> {
        let open =
            self.case.parts.iter().filter(|(it, role)| !self.is_settled(self.book, it, *role));
        let [(part, _)] = Vec::from_iter(open)[..] else { return None };
        Some(vec![self.drafts(part).into_iter().next()?])
    }

    fn is_settled(&self, book: &RuleSet, part: &CallPart, role: PartRole) -> bool {
        let anchors = &self.case.anchors;
        let wanted = self.wanted.filter(|_| role == PartRole::Done);
        matches!(book.judge_part(part, role, anchors), RuleFinding::Pass)
            && wanted.is_none_or(|mode| book.widens_part(part, mode, anchors))
    }

    /// Widest first.
    fn drafts(&self, part: &CallPart) -> Vec<Rule> {
        let tool = Pattern::try_from(globset::escape(self.tool)).ok();
        let drafts = match part {
            CallPart::Command(words) => {
                let text = |at: usize| words.get(at).and_then(|word| word.literal());
                let has_verb = text(0).is_some_and(|name| WITH_VERBS.contains(&name))
                    && text(1).is_some_and(|it| !it.starts_with('-') && !RUNNERS.contains(&it));
                let rule = |words, exact| {
                    Some(Rule { command: Some(Prefix::of(words)?), exact, ..Rule::default() })
                };
                vec![has_verb.then(|| rule(&words[..2], false)).flatten(), rule(&words[..], true)]
            }
            CallPart::File { real, .. } => {
                let path = Pattern::naming(real, &self.case.anchors);
                let tool = tool.filter(|_| !self.changes_files);
                vec![path.map(|path| Rule { tool, path: Some(path), ..Rule::default() })]
            }
            CallPart::Other if self.case.parts.len() == 1 && self.wanted.is_none() => {
                vec![tool.map(|tool| Rule { tool: Some(tool), ..Rule::default() })]
            }
            CallPart::Other | CallPart::Unclear => Vec::new(),
        };
        drafts.into_iter().flatten().collect()
    }
}
