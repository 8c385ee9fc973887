//! Keeps a project's `@path`, or its link, from giving the model a file that the user has closed to it.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};

use crate::core::agent::Agent;
use crate::core::other_agents::FileUse;
use crate::seams::approval::{Action, Rules, Site};
use crate::seams::fs::Fs;
use crate::seams::sandbox::SandboxPolicy;
use crate::support::project::{INSTRUCTION_FILES, Page, PageKind};

/// Swaps the text of each such import for a notice. Only a project with imports waits for a worker.
pub async fn withhold(agent: &Agent, pages: &mut [Page]) {
    if !pages.iter().any(is_import) {
        return;
    }
    let hidden = hidden_places(agent).await;
    for page in pages {
        if !is_import(page) {
            continue;
        }
        let refusal = match &hidden {
            Ok(hidden) => admit(agent, hidden, &page.real).await.err().map(|it| it.to_string()),
            Err(error) => Some(format!("it cannot be told whether the sandbox hides it: {error}")),
        };
        if let Some(why) = refusal {
            page.text = None;
            page.problem = Some(format!("{} is not imported: {why}", page.real.display()));
        }
    }
}

/// A link counts as one, unless it leads to another instruction file, as `CLAUDE.md` often does.
fn is_import(page: &Page) -> bool {
    let is_linked = page.real != page.path;
    let leads_to_instructions = INSTRUCTION_FILES.iter().any(|name| page.real.ends_with(name));
    page.text.is_some() && (page.kind == PageKind::Import || (is_linked && !leads_to_instructions))
}

async fn admit(agent: &Agent, hidden: &[PathBuf], path: &Path) -> anyhow::Result<()> {
    ensure!(!hidden.iter().any(|place| path.starts_with(place)), "the sandbox hides it");
    let Some(rules) = agent.ctx().get::<dyn Rules>() else { return Ok(()) };
    let site = Site {
        ctx: agent.ctx().clone(),
        project: agent.project().to_owned(),
        workspace: agent.cwd().to_owned(),
        within: agent.ctx().need::<dyn SandboxPolicy>()?.confinement(agent),
        has_session: true,
    };
    let admitted = rules.admit_action(&site, Action::File(path, FileUse::READ)).await;
    admitted.ok().context("a rule denies reading it")
}

async fn hidden_places(agent: &Agent) -> anyhow::Result<Vec<PathBuf>> {
    let Some(policy) = agent.ctx().get::<dyn SandboxPolicy>() else { return Ok(Vec::new()) };
    let Some(fs) = agent.ctx().get::<dyn Fs>() else { return Ok(Vec::new()) };
    let restricted = fs.restricted(&policy.confinement(agent)).await?;
    let mut places = Vec::new();
    for place in restricted.iter().filter(|place| place.is_hidden) {
        // A worktree also takes instructions from its original.
        places.extend([agent.cwd(), agent.project()].map(|folder| folder.join(&place.path)));
    }
    // A workspace stays open although it lies in a hidden folder, as a worktree does.
    places.retain(|place| !agent.cwd().starts_with(place));
    Ok(places)
}
