//! The tree of subagents, above what the chosen one has been doing.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::command::Nav;
use crate::apps::tui::state::screen::State;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke};
use crate::apps::tui::widgets::pane::Pane;
use crate::seams::subagents::{self, Child, SubagentProgress, Subagents};
use crate::support::text::{one_line, shortened};
use crate::support::words::counted;

/// More than a pane can show.
const ANSWER_BYTES: usize = 4000;

pub struct AgentsPane {
    subagents: Arc<Subagents>,
    /// As last drawn, each with its depth.
    listed: Vec<(usize, Arc<Child>)>,
    chosen: usize,
    /// For each row on show, the place of its child in the list.
    rows: Vec<Option<usize>>,
}

impl AgentsPane {
    pub fn new(subagents: Arc<Subagents>) -> Self {
        Self { subagents, listed: Vec::new(), chosen: 0, rows: Vec::new() }
    }

    pub fn chosen(&self) -> Option<Arc<Child>> {
        self.listed.get(self.chosen).map(|(_, child)| child.clone())
    }

    /// A heading stands over each run of children from one phase of a workflow.
    fn tree(&self, canvas: &Canvas) -> Vec<(Option<usize>, Line<'static>)> {
        let (mut rows, mut group) = (Vec::new(), None);
        for (at, (depth, child)) in self.listed.iter().enumerate() {
            if *depth == 0 && std::mem::replace(&mut group, child.group.as_ref()) != group {
                let members = self.listed.iter().filter(|(_, it)| it.group.as_ref() == group);
                let ended =
                    Vec::from_iter(members.map(|(_, it)| it.progress.lock().ended.is_some()));
                let count =
                    format!("{} of {}", ended.iter().filter(|it| **it).count(), ended.len());
                let heading = |name: &String| {
                    canvas.spread(
                        canvas.styled("ui.title", format!(" {}", one_line(name))),
                        canvas.styled("muted", count),
                    )
                };
                rows.push((None, group.map(heading).unwrap_or_default()));
            }
            rows.push((Some(at), row(child, *depth, at == self.chosen, canvas)));
        }
        rows
    }
}

impl Pane for AgentsPane {
    fn title(&self) -> String {
        "Agents".to_owned()
    }

    fn view(&mut self, state: &State, canvas: &Canvas) -> Panel {
        let (was, inner) = (self.chosen(), canvas.narrowed(1));
        self.listed = self.subagents.below(state.agent.ctx());
        self.chosen = self
            .listed
            .iter()
            .position(|(_, it)| was.as_ref().is_some_and(|was| Arc::ptr_eq(it, was)))
            .unwrap_or(0);
        let Some(child) = self.chosen() else {
            let none = inner.paragraph(
                " ".into(),
                "muted",
                "No subagents yet. Those that the agent hands work to will be listed here.",
            );
            return Panel { frame: none.into(), hints: vec![(Nav::Close, "close")] };
        };
        let tree = self.tree(&inner);
        let height = tree.len().min(canvas.height.div_ceil(2));
        let at = tree.iter().position(|(place, _)| *place == Some(self.chosen)).unwrap_or(0);
        let first = at.saturating_sub(height / 2).min(tree.len() - height);
        let mut lines: Lines;
        (self.rows, lines) = tree.into_iter().skip(first).take(height).unzip();
        lines.extend((!canvas.plain).then(|| canvas.rule()));
        let room = canvas.height.saturating_sub(lines.len());
        lines.extend(indent(detail(&child, room, &canvas.narrowed(2)), 1));
        lines.truncate(canvas.height);
        Panel { frame: lines.into(), hints: vec![(Nav::Next, "move"), (Nav::Close, "close")] }
    }

    fn input(&mut self, stroke: &Stroke, _: &mut State) -> Reaction<()> {
        let page = self.rows.len().max(1);
        let wanted = match (stroke, stroke.nav()) {
            (Stroke::Click(row), _) => {
                self.rows.get(*row).copied().flatten().unwrap_or(self.chosen)
            }
            (_, Some(Nav::Next)) => self.chosen + 1,
            (_, Some(Nav::Previous)) => self.chosen.saturating_sub(1),
            (_, Some(Nav::PageDown)) => self.chosen + page,
            (_, Some(Nav::PageUp)) => self.chosen.saturating_sub(page),
            (_, Some(Nav::First)) => 0,
            (_, Some(Nav::Last)) => usize::MAX,
            (_, Some(Nav::Close)) => return Reaction::Close,
            _ => return Reaction::Pass,
        };
        self.chosen = wanted.min(self.listed.len().saturating_sub(1));
        Reaction::Stay
    }
}

fn row(child: &Child, depth: usize, is_chosen: bool, canvas: &Canvas) -> Line<'static> {
    let (progress, glyphs) = (child.progress.lock(), canvas.theme.glyphs);
    let (scope, glyph) = match progress.state() {
        subagents::SubagentState::Running => ("accent", glyphs.running),
        subagents::SubagentState::Done => ("success", glyphs.done),
        subagents::SubagentState::Stopped => ("warning", glyphs.failed),
        subagents::SubagentState::Failed => ("error", glyphs.failed),
    };
    let (pointer, name) =
        if is_chosen { (glyphs.pointer, "ui.selected") } else { (" ", "ui.item") };
    let left = concat([
        canvas.styled(name, format!(" {pointer} {}", "  ".repeat(depth))),
        canvas.styled(scope, format!("{glyph} ")),
        canvas.styled("muted", format!("{} ", child.id)),
        canvas.styled(name, one_line(&child.title)),
    ]);
    let time = canvas.elapsed(progress.began, progress.ended.as_ref().map(|(end, _)| *end));
    let cost = progress.tally.total().map(|total| format!(" {total}")).unwrap_or_default();
    canvas.spread(
        left,
        concat([
            canvas.styled(scope, progress.state().to_string()),
            canvas.styled("muted", format!(" {time}{cost}")),
        ]),
    )
}

fn detail(child: &Child, room: usize, canvas: &Canvas) -> Lines {
    let SubagentProgress { ended, tally, acts, answer, .. } = child.progress.lock().clone();
    let id = &child.agent.session().id().0;
    let facts = [counted(tally.steps as usize, ["step", "steps"]), format!("session {id:.8}")];
    let mut lines =
        vec![canvas.clip(canvas.dotted(facts.map(|fact| canvas.styled("muted", fact))))];
    let words = match ended.map(|(_, reason)| reason.trouble()) {
        Some(Some(trouble)) => canvas.paragraph(Line::default(), "warning", &trouble),
        _ => canvas.paragraph(Line::default(), "ui.item", &shortened(answer.trim(), ANSWER_BYTES)),
    };
    let count = room.saturating_sub(2 + words.len()).max(room / 3).min(acts.len());
    lines.extend(
        acts[acts.len() - count..]
            .iter()
            .map(|act| canvas.clip(canvas.styled("muted", one_line(act)))),
    );
    [lines, vec![Line::default()], words].concat()
}
