//! The rows of the board's list, in columns. Where they do not fit, a live task takes two lines.

use ratatui::text::Line;

use crate::apps::tui::composer::fuzzy;
use crate::apps::tui::features::board::contents::Contents;
use crate::apps::tui::features::board::live::{Group, LiveTask, clean, name_of};
use crate::apps::tui::features::board::rows::Row;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, age, pad};
use crate::log::Millis;
use crate::seams::cost::Dollars;
use crate::seams::tasks::{Machine, MachineState};

/// The pointer and the mark.
const GUTTER: usize = 5;
const GAP: usize = 2;
const AGE: usize = "just now".len();
/// The fewest columns for one line to a task, where no task is on another machine.
const LEAST_WIDE: usize = 95;
/// One line is cramped below this many, so it is used there only for more than a few tasks.
const ROOMY: usize = 130;
const FEW_TASKS: usize = 8;
/// An earlier session has little to put in the columns, so it keeps to them only if this is left.
const LEAST_SESSION_TITLE: usize = 50;
/// Deeper branches are drawn as this deep, so that a long chain of rewinds stays readable.
const MOST_DEPTH: usize = 4;

/// The width of each column. One of no width is left out.
pub struct Table {
    is_narrow: bool,
    title: usize,
    place: usize,
    machine: usize,
    action: usize,
    changes: usize,
    cost: usize,
}

#[derive(Default)]
struct Cells {
    mark: Line<'static>,
    title: Line<'static>,
    /// It follows the title, and stays when that is cut.
    tag: Line<'static>,
    place: Line<'static>,
    machine: Line<'static>,
    action: Line<'static>,
    changes: Line<'static>,
    cost: Line<'static>,
    age: Line<'static>,
}

impl Table {
    pub fn new(contents: &Contents, canvas: &Canvas) -> Self {
        let widest = |cell: fn(&LiveTask, &Canvas) -> Line<'static>, most: usize| {
            let widths = contents.tasks.iter().map(|task| text::line_width(&cell(task, canvas)));
            widths.max().unwrap_or(0).min(most)
        };
        let machine = widest(|task, _| task.machine.clone().into(), 14);
        let changes = widest(changes, 14);
        let cost = widest(cost, 9);
        let place = widest(place, canvas.width / 4).max(canvas.width / 5);
        let fixed = [place, machine, changes, cost].into_iter().filter(|width| *width > 0);
        let fixed = GUTTER + fixed.map(|width| width + GAP).sum::<usize>() + 2 * GAP + AGE;
        let rest = canvas.width.saturating_sub(fixed);
        // With no live task, the column of actions only says where a branch begins.
        let action = if contents.tasks.is_empty() {
            13
        } else {
            (rest * 2 / 5).max(rest.saturating_sub(80))
        };
        let least = if contents.tasks.len() <= FEW_TASKS { ROOMY } else { LEAST_WIDE };
        let is_narrow = canvas.width < least + 2 * machine;
        Self {
            is_narrow,
            title: rest.saturating_sub(action),
            place,
            machine,
            action,
            changes,
            cost,
        }
    }

    pub fn height_of(&self, row: Row) -> usize {
        if self.is_narrow && matches!(row, Row::Task(_)) { 2 } else { 1 }
    }

    /// Line `part` of that row.
    pub fn line(
        &self,
        contents: &Contents,
        row: usize,
        part: usize,
        canvas: &Canvas,
    ) -> Line<'static> {
        let is_chosen = contents.chosen_row() == Some(row);
        let title = |text: &str| {
            let found = fuzzy::rank(&contents.words(), [text]).pop();
            let scope = if is_chosen { "ui.selected" } else { "ui.item" };
            canvas.matched(scope, text, &found.map(|it| it.positions).unwrap_or_default())
        };
        let cells = match contents.rows[row] {
            Row::Heading(heading) => return canvas.styled("ui.title", format!(" {heading}")),
            Row::Machine(index) => return machine_line(&contents.board.machines[index], canvas),
            Row::Task(index) => {
                let task = &contents.tasks[index];
                task_cells(task, title(&task.title), canvas)
            }
            Row::Session { index, depth } => session_cells(contents, index, depth, &title, canvas),
        };
        let pointer = if is_chosen { canvas.theme.glyphs.pointer } else { " " };
        let pointer = canvas.styled("ui.selected", format!(" {pointer} "));
        if canvas.plain {
            let number = contents.rows[..=row].iter().filter(|row| row.can_be_chosen()).count();
            let line = concat([pointer, format!("{number} ").into(), spoken(cells)]);
            return if part == 0 { line } else { Line::default() };
        }
        let gutter = pad(concat([pointer, cells.mark.clone()]), GUTTER);
        let inner = canvas.narrowed(GUTTER);
        match contents.rows[row] {
            row if self.has_columns(row) => concat([gutter, self.wide(cells, &inner)]),
            Row::Task(_) if part == 0 => {
                let figures = joined([cells.changes, cells.cost, cells.age]);
                concat([gutter, beside(cells.title, cells.tag, figures, &inner)])
            }
            Row::Task(_) => {
                let place = text::clip(cells.place, inner.width / 2, canvas.theme);
                let facts = inner.clip(canvas.dotted([place, cells.machine, cells.action]));
                concat([" ".repeat(GUTTER).into(), facts])
            }
            _ => {
                let is_branch = text::line_width(&cells.action) > 0;
                let fact = if is_branch { cells.action } else { cells.place };
                let figures = joined([text::clip(fact, inner.width / 3, canvas.theme), cells.age]);
                concat([gutter, beside(cells.title, cells.tag, figures, &inner)])
            }
        }
    }

    fn has_columns(&self, row: Row) -> bool {
        !self.is_narrow && (matches!(row, Row::Task(_)) || self.title >= LEAST_SESSION_TITLE)
    }

    fn wide(&self, cells: Cells, canvas: &Canvas) -> Line<'static> {
        let clip = |line, width| text::clip(line, width, canvas.theme);
        let left = |line, width| pad(clip(line, width), if width == 0 { 0 } else { width + GAP });
        let right = |line, width: usize| {
            let line = clip(line, width);
            concat([" ".repeat(width - text::line_width(&line)).into(), line])
        };
        let title = clip(cells.title, self.title.saturating_sub(text::line_width(&cells.tag)));
        concat([
            left(concat([title, cells.tag]), self.title),
            left(cells.place, self.place),
            left(cells.machine, self.machine),
            left(cells.action, self.action),
            left(right(cells.changes, self.changes), self.changes),
            left(right(cells.cost, self.cost), self.cost),
            right(cells.age, AGE),
        ])
    }
}

/// The title and its tag, with `figures` against the right edge.
fn beside(
    title: Line<'static>,
    tag: Line<'static>,
    figures: Line<'static>,
    canvas: &Canvas,
) -> Line<'static> {
    let taken = text::line_width(&tag) + text::line_width(&figures) + GAP;
    canvas.spread(concat([canvas.narrowed(taken).clip(title), tag]), figures)
}

fn joined<const N: usize>(cells: [Line<'static>; N]) -> Line<'static> {
    between("  ", cells.into())
}

/// For a screen reader: every cell whole, and no columns.
fn spoken(cells: Cells) -> Line<'static> {
    let Cells { title, tag, place, machine, action, changes, cost, .. } = cells;
    between(", ", vec![concat([title, tag]), place, machine, action, changes, cost, cells.age])
}

fn between(gap: &'static str, cells: Vec<Line<'static>>) -> Line<'static> {
    let cells = cells.into_iter().filter(|cell| text::line_width(cell) > 0);
    concat(cells.flat_map(|cell| [gap.into(), cell]).skip(1))
}

fn task_cells(task: &LiveTask, title: Line<'static>, canvas: &Canvas) -> Cells {
    let glyphs = canvas.theme.glyphs;
    let (scope, mark) = match task.group {
        Group::Waiting => ("warning", "!"),
        Group::Failed => ("error", glyphs.failed),
        Group::Working => ("accent", glyphs.running),
        Group::Done => ("success", glyphs.tick),
        Group::Idle => ("muted", glyphs.bullet),
        Group::Silent => ("error", "?"),
    };
    let action_scope = match task.group {
        Group::Failed | Group::Silent => "error",
        Group::Waiting => "ui.item",
        _ => "muted",
    };
    let tag = match &task.other_version {
        Some(version) => canvas.styled("warning", format!(" (dsh {version:.12})")),
        None => canvas.styled("muted", if task.is_own { " (here)" } else { "" }),
    };
    Cells {
        mark: canvas.styled(scope, mark),
        title,
        tag,
        place: place(task, canvas),
        machine: canvas.styled("accent", &task.machine),
        action: canvas.styled(action_scope, &task.action),
        changes: changes(task, canvas),
        cost: cost(task, canvas),
        age: task.since.map(|since| age_since(since, canvas)).unwrap_or_default(),
    }
}

fn session_cells(
    contents: &Contents,
    index: usize,
    depth: usize,
    title: &dyn Fn(&str) -> Line<'static>,
    canvas: &Canvas,
) -> Cells {
    let stored = &contents.sessions[index].stored;
    let summary = contents.summaries.get(stored.id());
    let corner = if canvas.theme.glyphs.bar.is_ascii() { "`- " } else { "└─ " };
    let lead = depth.min(MOST_DEPTH).checked_sub(1).map(|outer| "  ".repeat(outer) + corner);
    let preview = summary.map(|summary| &summary.preview);
    let origin = match preview.and_then(|preview| preview.first_turn) {
        _ if stored.header.parent_session.is_none() => String::new(),
        Some(turn) => format!("from turn {turn}"),
        None => "a branch".to_owned(),
    };
    let branch = preview.and_then(|preview| preview.branch.as_deref()).unwrap_or_default();
    let is_damaged = preview.is_some_and(|preview| preview.is_damaged);
    Cells {
        title: concat([
            canvas.styled("muted", lead.unwrap_or_default()),
            title(summary.map_or("", |summary| &summary.title)),
        ]),
        tag: canvas.styled("error", if is_damaged { " (damaged)" } else { "" }),
        place: canvas.styled("muted", on_branch(&name_of(&stored.header.cwd), branch, canvas)),
        action: canvas.styled("muted", origin),
        age: age_since(stored.used_at, canvas),
        ..Cells::default()
    }
}

fn machine_line(machine: &Machine, canvas: &Canvas) -> Line<'static> {
    let glyphs = canvas.theme.glyphs;
    let (scope, mark, state) = match &machine.state {
        MachineState::Down(why) => ("error", glyphs.failed, format!("down: {}", clean(why))),
        MachineState::Connecting | MachineState::Up => {
            ("muted", glyphs.running, "connecting".to_owned())
        }
    };
    let line = concat([
        canvas.styled(scope, format!("   {mark} ")),
        format!("{}  ", clean(&machine.name)).into(),
        canvas.styled(scope, state),
    ]);
    if canvas.plain { line } else { canvas.clip(line) }
}

fn age_since(time: Millis, canvas: &Canvas) -> Line<'static> {
    canvas.styled("muted", age(canvas.since(time)))
}

fn place(task: &LiveTask, canvas: &Canvas) -> Line<'static> {
    canvas.styled("muted", on_branch(&task.folder, &task.branch, canvas))
}

/// `click ⎇ main`
pub fn on_branch(folder: &str, branch: &str, canvas: &Canvas) -> String {
    let sign = if canvas.theme.glyphs.bar.is_ascii() { "on" } else { "⎇" };
    if branch.is_empty() { folder.to_owned() } else { format!("{folder} {sign} {branch}") }
}

pub fn changes(task: &LiveTask, canvas: &Canvas) -> Line<'static> {
    let Some(changes) = task.changes else { return Line::default() };
    concat([
        canvas.styled("diff.added", format!("+{}", changes.added)),
        canvas.styled("diff.removed", format!(" -{}", changes.removed)),
    ])
}

pub fn cost(task: &LiveTask, canvas: &Canvas) -> Line<'static> {
    canvas.styled("muted", task.cost.map(|usd| Dollars(usd).to_string()).unwrap_or_default())
}
