//! The tree of a session's forks, and the move from one to another with its files.

use std::collections::HashMap;
use std::sync::Arc;

use super::Branches;
use super::confirm::{PreviewQuestion, outcomes};
use super::preview::FILES;
use crate::apps::tui::features::tasks::{Arrival, Destination, Stage, go, task_with};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::session_preview::SessionPreview;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, age};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::{Agent, AgentOptions};
use crate::core::session::{Flow, Fork, SessionStore, Start, Stored, now};
use crate::log::{Header, SessionId};
use crate::seams::checkpoints::{Goal, Move, RestoreOutcome, Timeline};
use crate::support::task;
use crate::support::text::one_line;
use crate::support::words::counted;

struct Branch {
    header: Header,
    opening: SessionPreview,
}

impl Branches {
    pub(super) async fn choose_branch(self, screen: Screen, _: String) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        let (store, agent) = (self.store.clone(), screen.agent());
        let (own, ascii) =
            (agent.session().id().clone(), screen.lock().theme.glyphs.bar.is_ascii());
        let listing = task::spawn_blocking(move || items(&*store, &own, ascii));
        let Some(items) = screen.wait("Reading branches", listing).await else { return Ok(()) };
        let items = items??;
        if items.len() < 2 {
            screen.tell(Tone::Info, "This session has no other branch. /fork starts one.");
            return Ok(());
        }
        let opening = |branch: &Branch, canvas: &Canvas| {
            let id = canvas.clip(canvas.styled("muted", one_line(&branch.header.id.0)));
            [branch.opening.rows(canvas), vec![id]].concat()
        };
        match screen.ask(Picker::new("Branches", items).preview(opening)).await {
            Some(picked) if picked.value.header.id != *agent.session().id() => {
                self.move_to(&screen, &agent, picked.value.header).await
            }
            _ => Ok(()),
        }
    }

    async fn move_to(&self, screen: &Screen, agent: &Arc<Agent>, to: Header) -> anyhow::Result<()> {
        if let Some(task) = task_with(screen, &to.id) {
            let stage = Stage::in_chat(screen);
            return go(&stage, Destination::Live(task), Arrival::default()).await.map(drop);
        }
        let (store, id) = (self.store.clone(), to.id.clone());
        let theirs = task::spawn_blocking(move || {
            let mut timeline = Timeline::default();
            // Of a damaged log, what comes before the damage is what will be opened.
            let _ = store.read(&id, &mut |event| {
                timeline.apply(&event);
                Flow::Continue(())
            });
            timeline
        });
        let reading = futures::future::join(self.timeline(agent), theirs);
        let Some((ours, theirs)) = screen.wait("Comparing the files", reading).await else {
            return Ok(());
        };
        let (ours, theirs) = (ours.moves_from(0), theirs?.moves_from(0));
        let goal = Goal::of(Move::between(&ours, &theirs));
        let mut files = None;
        if !goal.moves.iter().all(Move::is_empty) {
            let question = PreviewQuestion {
                title: "Go to that branch",
                note: "",
                choices: &|plan| outcomes(plan, "Chat and files", "Chat only"),
            };
            let Some(chosen) = self.ask_with_preview(screen, goal, Vec::new(), question).await?
            else {
                return Ok(());
            };
            files = chosen;
        }
        // One that ran in a race's worktree goes on here.
        let start = if to.cwd == agent.session_folder() {
            Start::Resume(to.id.0)
        } else {
            Start::Fork(Fork { id: to.id, through: None, cwd: Some(agent.session_folder().into()) })
        };
        let going = async {
            self.arrive(screen, self.agents.open(start, AgentOptions::default()).await?, files)
                .await
        };
        screen.run_to_completion("Opening the branch", going).await
    }

    /// Changes the files and shows `branch`, whose own log accounts for that change.
    async fn arrive(
        &self,
        screen: &Screen,
        branch: Arc<Agent>,
        files: Option<RestoreOutcome>,
    ) -> anyhow::Result<()> {
        let restoring = async {
            screen.ensure_idle()?;
            if let Some(files) = &files {
                self.checkpoints()?.restore(&screen.agent(), files.change.clone()).await?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = restoring.await {
            branch.close().await;
            return Err(error);
        }
        self.show_branch(screen, branch, files.as_ref()).await
    }

    /// Puts `branch` on the screen, and says how many files were changed for it.
    pub(super) async fn show_branch(
        &self,
        screen: &Screen,
        branch: Arc<Agent>,
        changed: Option<&RestoreOutcome>,
    ) -> anyhow::Result<()> {
        screen.switch_to_branch(branch, &self.launch).await?;
        screen.tell(Tone::Info, "Switched to this branch of the chat.");
        if let Some(changed) = changed {
            let count = counted(changed.files.len(), FILES);
            screen.tell(Tone::Info, format!("Changed {count} to match this branch."));
        }
        Ok(())
    }
}

/// Blocks.
fn items(
    store: &dyn SessionStore,
    own: &SessionId,
    ascii: bool,
) -> anyhow::Result<Vec<Item<Branch>>> {
    let mut all = store.list(None)?;
    all.retain(|it| !it.header.is_subagent());
    all.sort_by_key(|it| it.header.created_at);
    let item = |(lead, stored): (String, &Stored)| {
        let lead = if ascii {
            lead.replace(['├', '│'], "|").replace('└', "`").replace('─', "-")
        } else {
            lead
        };
        let opening = SessionPreview::read(store, &stored.header);
        let name = opening.name();
        let turn = opening.first_turn.filter(|_| !lead.is_empty());
        let turn = turn.map(|turn| format!("from turn {turn}, "));
        let branch = Branch { header: stored.header.clone(), opening };
        let aside = format!("{}{}", turn.unwrap_or_default(), age(now() - stored.used_at));
        Item::new(branch, &name).lead(&lead).aside(&aside).current(stored.id() == own)
    };
    Ok(family(&all, own).into_iter().map(item).collect())
}

/// The sessions that share a root with `own`, each after its parent and with the lines to it.
fn family<'a>(all: &'a [Stored], own: &SessionId) -> Vec<(String, &'a Stored)> {
    let by_id: HashMap<_, _> = all.iter().map(|it| (it.id(), it)).collect();
    let parent = |id: &&SessionId| by_id.get(id)?.header.parent_session.as_ref();
    // Logs can be edited, so the parents may go round in a circle.
    let root = std::iter::successors(Some(own), parent).take(all.len() + 1).last().unwrap_or(own);
    let children = |id: &SessionId| -> Vec<_> {
        let is_child =
            |it: &&Stored| it.header.parent_session.as_ref() == Some(id) && it.id() != root;
        all.iter().filter(is_child).collect()
    };
    let tops = by_id.get(root).map_or_else(|| children(root), |root| vec![*root]);
    let mut waiting: Vec<_> =
        tops.into_iter().rev().map(|it| (String::new(), String::new(), it)).collect();
    let mut rows = Vec::new();
    while let Some((lead, below, stored)) = waiting.pop() {
        for (from_end, child) in children(stored.id()).into_iter().rev().enumerate() {
            let (fork, past) =
                if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            waiting.push((below.clone() + fork, below.clone() + past, child));
        }
        rows.push((lead, stored));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(parents: &[(&str, &str)], own: &str) -> Vec<String> {
        let stored = |&(id, parent): &(&str, &str)| {
            let parent_session = (!parent.is_empty()).then(|| SessionId(parent.to_owned()));
            let header = Header {
                id: SessionId(id.to_owned()),
                parent_session,
                ..Header::new("/".into(), 0)
            };
            Stored { header, used_at: 0, size: 0 }
        };
        let all: Vec<_> = parents.iter().map(stored).collect();
        let rows = family(&all, &SessionId(own.to_owned()));
        rows.into_iter().map(|(lead, stored)| lead + &stored.id().0).collect()
    }

    #[test]
    fn a_family_is_drawn_whole_from_any_member() {
        let all = [("a", ""), ("b", "a"), ("other", ""), ("c", "a"), ("d", "b")];
        assert_eq!(drawn(&all, "d"), ["a", "├─ b", "│  └─ d", "└─ c"]);
    }

    #[test]
    fn a_deleted_root_or_a_circle_of_parents_hides_no_branch() {
        assert_eq!(drawn(&[("b", "gone"), ("c", "gone")], "c"), ["b", "c"]);
        assert_eq!(drawn(&[("a", "b"), ("b", "a")], "a"), ["a", "└─ b"]);
    }
}
