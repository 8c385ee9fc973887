//! Deletes logs, and works out what nothing else needs. All of it blocks.

use std::collections::BTreeSet;
use std::path::Path;

use super::belongings::Contents;
use crate::core::session::{SessionStore, Stored};
use crate::log::SessionId;
use crate::seams::retention::{Belonging, Deleted};
use crate::seams::worktrees::Removal;
use crate::support::prompt_history;

/// What it returns is true even beside an `Err`.
pub fn logs(
    store: &dyn SessionStore,
    home: &Path,
    ids: &[String],
    removal: Removal,
) -> (Deleted, anyhow::Result<()>) {
    let mut deleted =
        Deleted { sessions: Vec::new(), orphans: BTreeSet::new(), inherited: Vec::new(), removal };
    let mut contents = Contents::default();
    let mut all = match store.list(None) {
        Ok(all) => all,
        Err(error) => return (deleted, Err(error)),
    };
    let mut outcome = Ok(());
    for id in ids {
        let went_with_its_parent = deleted.sessions.iter().any(|gone| gone.0.starts_with(id));
        if !went_with_its_parent && outcome.is_ok() {
            outcome = with_subagents(store, id, &all, &mut contents, &mut deleted.sessions);
        }
    }
    let gone = all.extract_if(.., |stored| deleted.sessions.contains(stored.id()));
    let earliest = gone.map(|stored| stored.header.created_at).min().unwrap_or_default();
    // Only a fork has another session's checkpoints, but any log may name an image or a file.
    let any_may_share =
        contents.belongings.iter().any(|it| !matches!(it, Belonging::Checkpoint(_)));
    deleted.orphans = contents.belongings.clone();
    for Stored { header, .. } in &all {
        let may_be_a_fork = header.is_seeded && header.created_at >= earliest;
        if !contents.belongings.is_empty() && (any_may_share || may_be_a_fork) {
            let mut theirs = Contents::default();
            theirs.add(store, header);
            for shared in theirs.belongings.intersection(&contents.belongings) {
                deleted.orphans.remove(shared);
                deleted.inherited.push((header.id.clone(), shared.clone()));
            }
        }
    }
    let is_theirs = |line: &prompt_history::Line| match &line.session {
        Some(session) => deleted.sessions.iter().any(|gone| gone.0 == *session),
        // 0.1.0 did not say whose a prompt was.
        None => contents.prompts.contains(&line.text),
    };
    let forgotten = prompt_history::remove(&home.join(prompt_history::FILE), &is_theirs);
    (deleted, outcome.and(forgotten.map_err(Into::into)))
}

fn with_subagents(
    store: &dyn SessionStore,
    id: &str,
    all: &[Stored],
    contents: &mut Contents,
    deleted: &mut Vec<SessionId>,
) -> anyhow::Result<()> {
    let mut own = Contents::default();
    if let Ok(stored) = store.find(id) {
        own.add(store, &stored.header);
    }
    let id = store.delete(id)?;
    contents.belongings.append(&mut own.belongings);
    contents.prompts.extend(own.prompts);
    deleted.push(id.clone());
    for Stored { header, .. } in all {
        if header.is_subagent()
            && header.parent_session.as_ref() == Some(&id)
            && !deleted.contains(&header.id)
        {
            with_subagents(store, &header.id.0, all, contents, deleted)?;
        }
    }
    Ok(())
}
