//! Deletes logs, and works out what nothing else needs. All of it blocks.

use std::collections::{BTreeSet, HashMap, HashSet};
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
    let mut deleted = Deleted {
        sessions: Vec::new(),
        orphans: BTreeSet::new(),
        inherited: Vec::new(),
        own_worktrees: BTreeSet::new(),
        removal,
    };
    let mut all = match store.list(None) {
        Ok(all) => all,
        Err(error) => return (deleted, Err(error)),
    };
    let mut deleter = Deleter::new(store, &all);
    let outcome = ids.iter().try_for_each(|id| deleter.delete_unless_gone(id));
    let Deleter { contents, in_order, gone: gone_ids, .. } = deleter;
    deleted.sessions = in_order;
    let gone = all.extract_if(.., |stored| gone_ids.contains(&stored.id().0));
    let earliest = gone.map(|stored| stored.header.created_at).min().unwrap_or_default();
    // Only a fork has another session's checkpoints, but any log may name an image or a file.
    let any_may_share =
        contents.belongings.iter().any(|it| !matches!(it, Belonging::Checkpoint(_)));
    deleted.orphans = contents.belongings.clone();
    deleted.own_worktrees = contents.own_worktrees.clone();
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
        Some(session) => gone_ids.contains(session),
        // 0.1.0 did not say whose a prompt was.
        None => contents.prompts.contains(&line.text),
    };
    let forgotten = prompt_history::remove(&home.join(prompt_history::FILE), &is_theirs);
    (deleted, outcome.and(forgotten.map_err(Into::into)))
}

struct Deleter<'a> {
    store: &'a dyn SessionStore,
    /// The id of each session that there was, with those of its subagents.
    subagents: HashMap<String, Vec<String>>,
    /// What the deleted logs named.
    contents: Contents,
    in_order: Vec<SessionId>,
    gone: HashSet<String>,
}

impl<'a> Deleter<'a> {
    fn new(store: &'a dyn SessionStore, all: &[Stored]) -> Self {
        let mut subagents: HashMap<_, _> =
            all.iter().map(|stored| (stored.id().0.clone(), Vec::new())).collect();
        for Stored { header, .. } in all.iter().filter(|stored| stored.header.is_subagent()) {
            if let Some(parent) = &header.parent_session {
                subagents.entry(parent.0.clone()).or_default().push(header.id.0.clone());
            }
        }
        let contents = Contents::default();
        Self { store, subagents, contents, in_order: Vec::new(), gone: HashSet::new() }
    }

    /// A subagent may have gone with its parent. `id` may be only the start of one.
    fn delete_unless_gone(&mut self, id: &str) -> anyhow::Result<()> {
        let is_gone = if self.subagents.contains_key(id) {
            self.gone.contains(id)
        } else {
            self.gone.iter().any(|gone| gone.starts_with(id))
        };
        if is_gone {
            return Ok(());
        }
        let mut own = Contents::default();
        if let Ok(stored) = self.store.find(id) {
            own.add(self.store, &stored.header);
        }
        let id = self.store.delete(id)?;
        self.contents.belongings.extend(own.belongings);
        self.contents.own_worktrees.extend(own.own_worktrees);
        self.contents.prompts.extend(own.prompts);
        let subagents = self.subagents.get(&id.0).cloned().unwrap_or_default();
        self.gone.insert(id.0.clone());
        self.in_order.push(id);
        subagents.iter().try_for_each(|subagent| self.delete_unless_gone(subagent))
    }
}
