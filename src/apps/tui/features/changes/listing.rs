//! The files of one scope, and the choice of a scope when the user has named none.

use std::sync::Arc;

use super::Review;
use super::notes::{Author, Note};
use crate::core::agent::Agent;
use crate::seams::changes::{ChangeReport, ChangeScope, LineCounts};

pub struct Listing {
    pub scope: ChangeScope,
    pub report: ChangeReport,
    pub total: LineCounts,
    /// The ids of the findings that are about none of the files.
    pub elsewhere: Vec<u64>,
}

impl Review {
    pub(super) async fn list(
        self: Arc<Self>,
        agent: Arc<Agent>,
        scope: Option<ChangeScope>,
    ) -> anyhow::Result<Listing> {
        self.take_findings(&agent);
        let mut findings = self.notebook(&agent).notes.clone();
        findings.retain(|note| note.author == Author::Review);
        if let Some(scope) = scope {
            return self.list_scope(&agent, scope, &findings).await;
        }
        // A review is of what git shows, so its findings are looked for there.
        if !findings.is_empty() {
            for scope in [ChangeScope::Uncommitted, ChangeScope::Branch(None)] {
                let listing = self.list_scope(&agent, scope, &findings).await;
                if listing.as_ref().is_ok_and(|it| it.elsewhere.len() < findings.len()) {
                    return listing;
                }
            }
        }
        let own = self.list_scope(&agent, ChangeScope::Session, &findings).await?;
        if own.report.files.is_empty()
            && agent.is_idle()
            && let Ok(uncommitted) =
                self.list_scope(&agent, ChangeScope::Uncommitted, &findings).await
            && !uncommitted.report.files.is_empty()
        {
            return Ok(uncommitted);
        }
        Ok(own)
    }

    async fn list_scope(
        &self,
        agent: &Arc<Agent>,
        scope: ChangeScope,
        findings: &[Note],
    ) -> anyhow::Result<Listing> {
        let report = self.changes.report(agent, scope.clone()).await?;
        let total = report.files.iter().filter_map(|file| file.lines).sum();
        let is_elsewhere =
            |note: &&Note| !report.files.iter().any(|file| note.is_about(&file.path));
        let elsewhere = findings.iter().filter(is_elsewhere).map(|note| note.id).collect();
        Ok(Listing { scope, report, total, elsewhere })
    }
}

impl Listing {
    /// It reads on from "2 files changed".
    pub fn scope_words(&self) -> String {
        match &self.scope {
            ChangeScope::Turn => "in the last turn".to_owned(),
            ChangeScope::Session => "in this session".to_owned(),
            ChangeScope::Uncommitted => "since the last commit".to_owned(),
            ChangeScope::Branch(_) => {
                format!("against {}", self.report.base.as_deref().unwrap_or("the base"))
            }
        }
    }
}
