//! Judges what no tool call names, such as a plugin's own reads and commands. Only `deny` applies,
//! since there is no call to ask the user about.

use super::judge::{CallFacts, CallPart, RuleFinding, RuleSet, WholeCall};
use super::parts::{Mention, PartRole, Parts};
use super::rule::Rule;
use super::{ApprovalRules, denial};
use crate::core::other_agents::RuleSubject;
use crate::seams::approval::{Action, Site};
use crate::seams::tools::{Dialect, ToolError};

impl ApprovalRules {
    pub(super) async fn judge_action(
        &self,
        site: &Site,
        action: Action<'_>,
    ) -> Result<(), ToolError> {
        if !self.discovered.lock().contains_key(&site.project) {
            let unchecked = |error| ToolError::new("RULES_UNCHECKED", format!("{error:#}"));
            self.discover(&site.project).await.map_err(unchecked)?;
        }
        let discovered = self.discovered_for(&site.project).filter(|_| !site.has_session);
        if let Some(fault) = discovered.as_ref().and_then(|it| it.faults.first()) {
            return Err(ToolError::new("RULES_UNCHECKED", fault));
        }
        let mut book = RuleSet::default();
        for tool in tools_that_do(action) {
            let denying = self.book_for(&site.project, tool).deny.into_iter();
            book.deny.extend(denying.filter(|rule| is_about(rule, action)));
        }
        if book.deny.is_empty() {
            return Ok(());
        }
        match book.judge(&facts_about(action, site, &book).await?) {
            RuleFinding::Deny(rule) => Err(denial(rule)),
            RuleFinding::Doubt(rule) if matches!(action, Action::Run(_)) => {
                let message = format!(
                    "the user's rules deny {}, and cannot tell what this runs; \
                    plain commands with literal words can be checked",
                    rule.quoted()
                );
                Err(ToolError::new("RULE_DENIED", message))
            }
            _ => Ok(()),
        }
    }
}

/// The tools with which the model would do the same, and whose rules therefore hold.
fn tools_that_do(action: Action<'_>) -> Vec<&'static str> {
    let mut tools = Vec::new();
    match action {
        Action::File(_, used) => {
            if used.reads {
                tools.push("read");
            }
            if used.writes {
                tools.extend(["write", "edit"]);
            }
        }
        Action::Run(script) if matches!(script.dialect, Dialect::Other) => tools.push("pwsh"),
        Action::Run(_) => tools.push("bash"),
    }
    tools
}

/// A rule that names only a tool takes that tool from the model, and nothing from a plugin.
fn is_about(rule: &Rule, action: Action<'_>) -> bool {
    let subject = rule.foreign.as_ref().map(|terms| &terms.subject);
    match action {
        Action::File(..) => rule.path.is_some(),
        Action::Run(_) => {
            !rule.is_blanket() || matches!(subject, Some(RuleSubject::CommandText(_)))
        }
    }
}

async fn facts_about(
    action: Action<'_>,
    site: &Site,
    book: &RuleSet,
) -> Result<CallFacts, ToolError> {
    let parts = match action {
        Action::File(path, used) => {
            let role = PartRole::Implied;
            let mention = Mention { path: path.to_owned(), role, wild: false, used };
            Parts { paths: vec![mention], ..Parts::default() }
        }
        Action::Run(script) => Parts::of_script(script, &site.workspace),
    };
    let mut facts = if book.rules().any(|rule| rule.path.is_some()) {
        CallFacts::resolved_at(parts, site).await?
    } else {
        CallFacts::unresolved(parts)
    };
    if let Action::Run(script) = action {
        let whole = WholeCall { script: Some(script.text.clone()), ..WholeCall::default() };
        facts.parts.push((CallPart::Whole(whole), PartRole::Implied));
    }
    Ok(facts)
}
