//! The tree of subagents, above what the chosen one has been doing.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::input::Nav;
use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke};
use crate::apps::tui::widgets::list::{Ends, List, Pointer};
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::core::agent::Agent;
use crate::seams::subagents::{self, Child, SubagentProgress, Subagents};
use crate::support::text::{one_line, shortened};
use crate::support::words::counted;

/// More than a pane can show.
const ANSWER_BYTES: usize = 4000;

pub struct AgentsPane {
    subagents: Arc<Subagents>,
    /// As last drawn.
    rows: Vec<TreeRow>,
    list: List,
}

enum TreeRow {
    /// It stands over each run of children from one phase of a workflow.
    Heading(Option<String>),
    Child {
        depth: usize,
        child: Arc<Child>,
    },
}

impl TreeRow {
    fn child(&self) -> Option<&Arc<Child>> {
        match self {
            Self::Heading(_) => None,
            Self::Child { child, .. } => Some(child),
        }
    }
}

impl AgentsPane {
    pub fn new(subagents: Arc<Subagents>) -> Self {
        Self { subagents, rows: Vec::new(), list: List::default() }
    }

    pub fn chosen(&self) -> Option<Arc<Child>> {
        self.rows.get(self.list.selected())?.child().cloned()
    }

    /// The selection stays on its child as others come and go.
    fn refresh(&mut self, agent: &Agent) {
        let chosen = self.chosen();
        self.rows.clear();
        let mut group = None;
        for (depth, child) in self.subagents.below(agent.ctx()) {
            if depth == 0 && child.group != group {
                group.clone_from(&child.group);
                self.rows.push(TreeRow::Heading(group.clone()));
            }
            self.rows.push(TreeRow::Child { depth, child });
        }
        let is_chosen = |row: &TreeRow| match (row.child(), &chosen) {
            (Some(child), Some(chosen)) => Arc::ptr_eq(child, chosen),
            _ => false,
        };
        self.list.select(self.rows.iter().position(is_chosen).unwrap_or(0));
        self.step_off_heading(Nav::Next);
    }

    /// A heading cannot be chosen. Each has a child below it, and all but the first have one above.
    fn step_off_heading(&mut self, direction: Nav) {
        if self.chosen().is_none() {
            let direction = if self.list.selected() == 0 { Nav::Next } else { direction };
            self.list.navigate(direction, self.rows.len(), Ends::Stop);
        }
    }

    fn heading(&self, group: &str, canvas: &Canvas) -> Line<'static> {
        let children = self.rows.iter().filter_map(TreeRow::child);
        let members: Vec<_> = children.filter(|it| it.group.as_deref() == Some(group)).collect();
        let ended = members.iter().filter(|it| it.progress.lock().ended.is_some()).count();
        let count = canvas.styled("muted", format!("{ended} of {}", members.len()));
        canvas.spread(canvas.styled("ui.title", one_line(group)), count)
    }
}

impl Pane for AgentsPane {
    fn title(&self) -> String {
        "Agents".to_owned()
    }

    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel {
        let inner = canvas.narrowed(1);
        self.refresh(around.agent);
        let Some(child) = self.chosen() else {
            let none = inner.paragraph(
                " ".into(),
                "muted",
                "No subagents yet. Those that the agent hands work to will be listed here.",
            );
            return Panel { frame: none.into(), hints: vec![(Nav::Close, "close")] };
        };
        self.list.scroll_with_margin(self.rows.len(), canvas.height.div_ceil(2), 1);
        let tree_row = |place: usize, is_chosen, canvas: &Canvas| match &self.rows[place] {
            TreeRow::Heading(None) => Line::default(),
            TreeRow::Heading(Some(group)) => self.heading(group, canvas),
            TreeRow::Child { depth, child } => row(child, *depth, is_chosen, canvas),
        };
        let mut lines = self.list.view(Pointer::Indented, &inner, &tree_row);
        lines.extend((!canvas.plain).then(|| canvas.rule()));
        let room = canvas.height.saturating_sub(lines.len());
        lines.extend(indent(detail(&child, room, &canvas.narrowed(2)), 1));
        lines.truncate(canvas.height);
        Panel { frame: lines.into(), hints: vec![(Nav::Next, "move"), (Nav::Close, "close")] }
    }

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        match (stroke, stroke.nav()) {
            (Stroke::Click(row), _) => {
                let place = self.list.place_at(*row);
                if let Some(place) = place.filter(|place| self.rows[*place].child().is_some()) {
                    self.list.select(place);
                }
            }
            (_, Some(Nav::Close)) => return Reaction::Close,
            (_, Some(nav)) if self.list.navigate(nav, self.rows.len(), Ends::Stop) => {
                let goes_up = matches!(nav, Nav::Previous | Nav::Retreat | Nav::PageUp);
                self.step_off_heading(if goes_up { Nav::Previous } else { Nav::Next });
            }
            _ => return Reaction::Pass,
        }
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
    let name = if is_chosen { "ui.selected" } else { "ui.item" };
    let left = concat([
        "  ".repeat(depth).into(),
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
