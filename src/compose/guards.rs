//! What the composed rows mean for safety: which guards did not load, and which scripts run outside.

use std::path::PathBuf;
use std::sync::Arc;

use super::composition::{Composition, Revision};
use super::entry::Entry;
use super::safety;
use super::warnings::LeftOut;
use crate::kernel::{FiberState, Next};
use crate::plugins::script::Code;
use crate::seams::guards::CheckGuards;

impl Composition {
    pub(super) async fn check_guards(
        self: Arc<Self>,
        mut check: CheckGuards,
        next: Next<CheckGuards>,
    ) -> Vec<String> {
        let revision = self.in_use();
        let remarks = &revision.resolved.remarks;
        check.broken.extend(remarks.unsafe_faults.iter().cloned());
        let left_out = remarks.left_out.iter().filter(|part| revision.was_a_guard(part));
        check.broken.extend(left_out.map(|part| part.fault.to_string()));

        let guards = &revision.guard_rows();
        if !guards.is_empty() {
            let rows = check.agent.ctx().rows().into_iter().filter(|row| guards.contains(&row.id));
            let stuck =
                rows.filter(|it| matches!(it.state, FiberState::Failed | FiberState::Pending));
            check.broken.extend(stuck.filter_map(|row| row.problem));
        }
        next.run(check).await
    }
}

impl Revision {
    /// The ids of the scripts that can refuse a call.
    fn guard_rows(&self) -> Vec<String> {
        let is_guard = |entry: &&Entry| match entry.code() {
            Some(Code::Files { modules, .. }) => {
                modules.values().any(|module| safety::is_guard_plugin(&module.text))
            }
            _ => false,
        };
        let entries = all_entries(&self.outline.entries).into_iter();
        entries.filter(is_guard).map(|entry| entry.id.clone()).collect()
    }

    fn was_a_guard(&self, LeftOut { paths, .. }: &LeftOut) -> bool {
        let is_named_so = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains("guard"))
        };
        let sources = [&self.outline.own].into_iter().chain(&self.outline.project);
        let parts = sources.map(|it| it.only(|file| paths.iter().any(|it| file.starts_with(it))));
        let mut texts = parts.flat_map(|part| part.texts());
        paths.iter().any(is_named_so)
            || texts.any(|(file, text)| {
                let is_patch = file.extension().is_some_and(|it| it == "yml" || it == "yaml");
                safety::is_guard_plugin(&text) || (is_patch && safety::mentions_safety(&text))
            })
    }

    /// Every file of the user's own that the rows were made from: modules, manifests and patches.
    pub(super) fn own_files(&self) -> Vec<PathBuf> {
        self.outline.own.texts().into_keys().flat_map(|path| path.canonicalize()).collect()
    }
}

pub(super) fn all_entries(entries: &[Entry]) -> Vec<&Entry> {
    let below = entries.iter().flat_map(|entry| all_entries(&entry.children));
    entries.iter().chain(below).collect()
}
