//! What becomes of the guards that were set up for Claude Code and Codex.

use indexmap::IndexSet;

use super::{CheckResult, CheckStatus};
use crate::cli::commands::Invocation;
use crate::seams::guards::ListGuards;

/// Nothing, for a user who has none.
pub async fn examine(with: &Invocation) -> Vec<CheckResult> {
    const CHECK: &str = "guards";
    let asked = ListGuards { workspace: with.launch.cwd.clone(), ..ListGuards::default() };
    let list = with.ctx.waterfall(asked, async |list| list).await;
    let mut findings = Vec::new();
    if !list.applied.is_empty() {
        findings.push(CheckStatus::Ok.of(CHECK, list.applied.join("\n")));
    }
    for (status, lines) in [(CheckStatus::Warn, list.unapplied), (CheckStatus::Fail, list.broken)] {
        let distinct = IndexSet::<String>::from_iter(lines);
        findings.extend(distinct.into_iter().map(|line| status.of(CHECK, line)));
    }
    findings
}
