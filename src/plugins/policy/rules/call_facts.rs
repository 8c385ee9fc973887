//! Asks the execution world what the paths of a call really are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use reqwest::Url;

use super::judge::{CallFacts, CallPart, WholeCall};
use super::parts::{Mention, PartRole, Parts};
use super::pattern::Anchors;
use crate::core::agent::Agent;
use crate::kernel::Context;
use crate::seams::approval::Site;
use crate::seams::fs::{Fs, Resolved};
use crate::seams::sandbox::host_name;
use crate::seams::tools::{Execution, ToolError};
use crate::support::path::tidy;

impl CallFacts {
    /// Takes each path at its word, which will do while no rule names one.
    pub fn unresolved(mut parts: Parts) -> Self {
        let plain = |Mention { path, role, used, .. }| {
            (CallPart::File { real: path, aliases: vec![], used }, role)
        };
        let files = std::mem::take(&mut parts.paths).into_iter().map(plain).collect();
        Self::new(parts, files, Anchors::default())
    }

    pub async fn resolved(parts: Parts, agent: &Agent) -> Result<Self, ToolError> {
        let paths = paths_to_resolve(&parts, agent.cwd());
        Ok(Self::with_answers(parts, file_system(agent.ctx())?.resolve(agent, paths).await?))
    }

    pub async fn resolved_at(parts: Parts, site: &Site) -> Result<Self, ToolError> {
        let paths = paths_to_resolve(&parts, &site.workspace);
        let answers = file_system(&site.ctx)?.resolve_within(&site.within, paths).await?;
        Ok(Self::with_answers(parts, answers))
    }

    /// `answers` are those for [`paths_to_resolve`].
    fn with_answers(mut parts: Parts, answers: Vec<Resolved>) -> Self {
        let mentions = std::mem::take(&mut parts.paths);
        let mut resolved = answers.into_iter();
        let mut anchor = || resolved.next().map(|it| it.real).unwrap_or_default();
        let anchors = Anchors { workspace: anchor(), home: anchor() };
        let file = |(mention, Resolved { written, real, mut matches, .. }): (Mention, _)| {
            if !mention.wild {
                matches.clear();
            }
            matches.push(tidy(&written));
            (CallPart::File { real, aliases: matches, used: mention.used }, mention.role)
        };
        Self::new(parts, mentions.into_iter().zip(resolved).map(file).collect(), anchors)
    }

    fn new(parts: Parts, files: Vec<(CallPart, PartRole)>, anchors: Anchors) -> Self {
        let commands =
            parts.commands.into_iter().map(|(words, role)| (CallPart::Command(words), role));
        let mut all = Vec::from_iter(commands.chain(files));
        if parts.unclear {
            all.push((CallPart::Unclear, PartRole::Done));
        }
        // Without a part that is done, "every part is allowed" would hold for any call.
        let has_done_part = all.iter().any(|(_, role)| *role == PartRole::Done);
        if parts.writes_anywhere || !has_done_part {
            all.push((CallPart::Other, PartRole::Done));
        }
        Self { parts: all, anchors, script: parts.script }
    }
}

fn file_system(ctx: &Context) -> Result<Arc<dyn Fs>, ToolError> {
    let missing =
        || ToolError::new("RULES_UNCHECKED", "the rules name paths, and no row resolves them");
    ctx.get().ok_or_else(missing)
}

/// The two anchors of a rule's path come first.
fn paths_to_resolve(parts: &Parts, workspace: &Path) -> Vec<PathBuf> {
    let mut paths = vec![workspace.to_owned(), PathBuf::from("~")];
    paths.extend(parts.paths.iter().map(|mention| mention.path.clone()));
    paths
}

impl WholeCall {
    pub fn of(call: &Execution) -> Self {
        let url = call.arguments["url"].as_str().and_then(|written| {
            let scheme = if written.contains("://") { "" } else { "https://" };
            Url::parse(&format!("{scheme}{}", written.trim())).ok()
        });
        Self {
            script: call.script().map(|script| script.text),
            host: url.and_then(|url| host_name(url.host_str()?)),
            arguments: call.arguments.clone(),
        }
    }
}
