//! Puts the tasks and the sessions in the order of the board, with each branch under its parent.

use std::collections::{HashMap, HashSet};

use super::earlier::{Earlier, Summary};
use super::live::LiveTask;
use crate::apps::tui::composer::fuzzy;
use crate::log::SessionId;
use crate::seams::tasks::{Machine, MachineState};

const EARLIER: &str = "Earlier";

/// A number is a place in the list of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    Heading(&'static str),
    Machine(usize),
    Task(usize),
    Session { index: usize, depth: usize },
}

impl Row {
    pub fn can_be_chosen(self) -> bool {
        matches!(self, Self::Task(_) | Self::Session { .. })
    }
}

pub struct Sources<'a> {
    pub tasks: &'a [LiveTask],
    pub machines: &'a [Machine],
    pub sessions: &'a [Earlier],
    /// The session on the screen, which is not an earlier one even where no task has it.
    pub own: &'a SessionId,
    pub of_all_folders: bool,
}

impl Sources<'_> {
    pub fn all_rows(&self) -> Vec<Row> {
        let mut tree = Tree::of(self);
        let mut rows = Vec::new();
        let mut group = None;
        for (index, task) in self.tasks.iter().enumerate() {
            if group.replace(task.group) != Some(task.group) {
                rows.push(Row::Heading(task.group.heading()));
            }
            rows.push(Row::Task(index));
            if let Some(session) = task.local_session() {
                tree.add_branches(session, &mut rows);
            }
        }
        let is_missing = |index: &usize| self.machines[*index].state != MachineState::Up;
        let missing = (0..self.machines.len()).filter(is_missing).map(Row::Machine);
        add_section("Machines", missing.collect(), &mut rows);

        let mut earlier = Vec::new();
        for (index, session) in self.sessions.iter().enumerate() {
            if self.of_all_folders || session.is_near {
                tree.add_family(index, &mut earlier);
            }
        }
        add_section(EARLIER, earlier, &mut rows);
        rows
    }

    /// The sessions of `among` whose titles match, and then those of `hits`, whose contents do.
    pub fn matching_rows(
        &self,
        query: &str,
        among: &[usize],
        summaries: &HashMap<SessionId, Summary>,
        hits: &[&SessionId],
    ) -> Vec<Row> {
        let lower = query.to_lowercase();
        let titled = fuzzy::rank(query, self.tasks.iter().map(|task| task.title.as_str()));
        let matches = |index: &usize| {
            let task = &self.tasks[*index];
            let facts = [&task.folder, &task.branch, &task.machine];
            titled.iter().any(|found| found.index == *index)
                || facts.iter().any(|fact| fact.to_lowercase().contains(&lower))
                || task.local_session().is_some_and(|session| hits.contains(&session))
        };
        let mut rows = Vec::new();
        let tasks = (0..self.tasks.len()).filter(matches).map(Row::Task);
        add_section("Live", tasks.collect(), &mut rows);

        let id = |index: &usize| self.sessions[*index].stored.id();
        let title = |index| summaries.get(id(index)).map_or("", |summary| summary.title.as_str());
        let ranked = fuzzy::rank(query, among.iter().map(title));
        let mut found: Vec<_> = ranked.iter().map(|it| among[it.index]).collect();
        for hit in hits {
            let index = among.iter().find(|index| id(index) == *hit);
            found.extend(index.filter(|index| !found.contains(index)));
        }
        let sessions = found.into_iter().map(|index| Row::Session { index, depth: 0 });
        add_section(EARLIER, sessions.collect(), &mut rows);
        rows
    }
}

fn add_section(heading: &'static str, section: Vec<Row>, rows: &mut Vec<Row>) {
    if !section.is_empty() {
        rows.push(Row::Heading(heading));
        rows.extend(section);
    }
}

/// The sessions that are not live, by their parents. Each is given out once.
struct Tree<'a> {
    sessions: &'a [Earlier],
    by_id: HashMap<&'a SessionId, usize>,
    /// Oldest first.
    branches: HashMap<&'a SessionId, Vec<usize>>,
    placed: HashSet<usize>,
}

impl<'a> Tree<'a> {
    fn of(sources: &Sources<'a>) -> Self {
        let sessions = sources.sessions;
        let live: HashSet<_> = sources.tasks.iter().filter_map(LiveTask::local_session).collect();
        let mut by_id = HashMap::new();
        let mut branches: HashMap<_, Vec<_>> = HashMap::new();
        for (index, Earlier { stored, .. }) in sessions.iter().enumerate() {
            if stored.id() != sources.own && !live.contains(stored.id()) {
                by_id.insert(stored.id(), index);
                if let Some(parent) = &stored.header.parent_session {
                    branches.entry(parent).or_default().push(index);
                }
            }
        }
        for siblings in branches.values_mut() {
            siblings.sort_by_key(|index| sessions[*index].stored.header.created_at);
        }
        Self { sessions, by_id, branches, placed: HashSet::new() }
    }

    /// Adds the root of that session's family, and all that is under the root.
    fn add_family(&mut self, member: usize, rows: &mut Vec<Row>) {
        let is_live = !self.by_id.contains_key(self.sessions[member].stored.id());
        if is_live || self.placed.contains(&member) {
            return;
        }
        let parent = |index: &usize| {
            let parent = self.sessions[*index].stored.header.parent_session.as_ref()?;
            self.by_id.get(parent).copied()
        };
        // Logs can be edited, so the parents may go round in a circle.
        let ancestors = std::iter::successors(Some(member), parent).take(self.sessions.len());
        let root = ancestors.last().unwrap_or(member);
        self.add(vec![(root, 0)], rows);
    }

    fn add_branches(&mut self, parent: &SessionId, rows: &mut Vec<Row>) {
        self.add(self.under(parent, 1), rows);
    }

    /// `waiting` is a stack of sessions, each with its depth.
    fn add(&mut self, mut waiting: Vec<(usize, usize)>, rows: &mut Vec<Row>) {
        while let Some((index, depth)) = waiting.pop() {
            if self.placed.insert(index) {
                rows.push(Row::Session { index, depth });
                waiting.extend(self.under(self.sessions[index].stored.id(), depth + 1));
            }
        }
    }

    /// Newest first, so that the oldest is the first to come off a stack.
    fn under(&self, parent: &SessionId, depth: usize) -> Vec<(usize, usize)> {
        let branches = self.branches.get(parent).into_iter().flatten();
        branches.rev().map(|index| (*index, depth)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::session::Stored;
    use crate::log::Header;

    /// Each session is its id and its parent's, the most recently used first.
    fn drawn(sessions: &[(&str, &str)]) -> Vec<String> {
        let earlier = |&(id, parent): &(&str, &str)| {
            let header = Header {
                id: SessionId(id.to_owned()),
                parent_session: (!parent.is_empty()).then(|| SessionId(parent.to_owned())),
                ..Header::new("/".into(), 0)
            };
            let is_near = !id.starts_with("far");
            Earlier { stored: Stored { header, used_at: 0, size: 0 }, is_near }
        };
        let all: Vec<_> = sessions.iter().map(earlier).collect();
        let own = SessionId("own".to_owned());
        let sources =
            Sources { tasks: &[], machines: &[], sessions: &all, own: &own, of_all_folders: false };
        let draw = |row| match row {
            Row::Session { index, depth } => Some("-".repeat(depth) + sessions[index].0),
            _ => None,
        };
        sources.all_rows().into_iter().filter_map(draw).collect()
    }

    #[test]
    fn a_family_comes_where_its_newest_member_would() {
        let all = [("c", "b"), ("x", ""), ("a", ""), ("b", "a"), ("far", ""), ("far-race", "x")];
        assert_eq!(drawn(&all), ["a", "-b", "--c", "x", "-far-race"]);
    }

    #[test]
    fn a_missing_parent_or_a_circle_of_parents_hides_no_session() {
        assert_eq!(drawn(&[("a", "gone"), ("own", ""), ("b", "own")]), ["a", "b"]);
        assert_eq!(drawn(&[("a", "b"), ("b", "a")]), ["b", "-a"]);
    }
}
