//! The Race pane: a row of figures for each way, above their answers and diffs side by side.

use ratatui::text::Line;
use ratatui::widgets::{Row, Table, Widget};
use tokio::sync::watch;

use super::super::preview::FILES;
use super::column::LaneColumn;
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::diff;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::buffer;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent, pad};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, WHEEL_ROWS};
use crate::apps::tui::widgets::list::{Ends, List, Pointer};
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::seams::race::{LaneStatus, RaceStatus};
use crate::seams::subagents::SubagentState;
use crate::support::text::one_line;
use crate::support::words::counted;

/// A narrower diff cannot be read.
const LEAST_COLUMN: usize = 36;
/// The bar between columns, with a space on each side.
const GUTTER: usize = 3;
/// How many figures the table has for each lane.
const FIGURES: usize = 4;

pub struct RacePane {
    /// Where the race started, in words that follow "from".
    place: String,
    status: watch::Receiver<RaceStatus>,
    columns: Vec<LaneColumn>,
    list: List,
    /// The columns' first row on show.
    top: usize,
    page: usize,
}

impl RacePane {
    pub fn new(place: String, status: watch::Receiver<RaceStatus>, screen: &Screen) -> Self {
        let columns = status.borrow().lanes.iter().map(|_| LaneColumn::new(screen)).collect();
        Self { place, status, columns, list: List::default(), top: 0, page: 1 }
    }

    /// The index of the lane that the pointer is on.
    pub fn chosen(&self) -> usize {
        self.list.selected()
    }

    fn table(&mut self, lanes: &[LaneStatus], canvas: &Canvas) -> Lines {
        self.list.scroll(lanes.len(), lanes.len());
        let figures = aligned(lanes.iter().map(|lane| figures(lane, canvas)).collect(), canvas);
        let row = |index: usize, is_chosen, canvas: &Canvas| {
            let scope = if is_chosen { "ui.selected" } else { "ui.item" };
            let variant = one_line(&lanes[index].variant.to_string());
            let name = canvas.styled(scope, format!("{} {variant}", index + 1));
            canvas.spread(name, figures[index].clone())
        };
        self.list.view(Pointer::Indented, canvas, &row)
    }

    fn heading(&self, index: usize, lane: &LaneStatus, canvas: &Canvas) -> Line<'static> {
        let news = match &lane.ended {
            None => lane.newest_call.clone(),
            // A narrow table has no room for the variant's name.
            Some((_, reason)) => reason.trouble().unwrap_or_else(|| lane.variant.to_string()),
        };
        let scope = if index == self.list.selected() { "ui.selected" } else { "ui.title" };
        concat([
            canvas.styled(scope, format!("Way {}  ", index + 1)),
            canvas.styled("muted", one_line(&news)),
        ])
    }

    /// As many columns as fit, the chosen one among them. Each has a heading and `height` rows.
    fn side_by_side(&mut self, lanes: &[LaneStatus], height: usize, canvas: &Canvas) -> Lines {
        let room = canvas.width.saturating_sub(2);
        let fitting = if canvas.plain { 1 } else { (room + GUTTER) / (LEAST_COLUMN + GUTTER) };
        let count = fitting.clamp(1, lanes.len());
        let first = self.list.selected().saturating_sub(count - 1);
        let shown = first..first + count;
        let width = ((room + GUTTER) / count).saturating_sub(GUTTER).max(1);
        let column_canvas = Canvas { width, ..*canvas };

        let mut longest = 0;
        for index in shown.clone() {
            self.columns[index].refresh(&lanes[index], &column_canvas);
            longest = longest.max(self.columns[index].rows().len());
        }
        self.top = self.top.min(longest.saturating_sub(height));
        self.page = height.saturating_sub(1).max(1);

        let bar = canvas.styled("ui.rule", format!(" {} ", canvas.theme.glyphs.bar));
        let mut rows = vec![Line::default(); height + 1];
        for (position, index) in shown.enumerate() {
            let heading = self.heading(index, &lanes[index], canvas);
            let visible = self.columns[index].rows().iter().skip(self.top).cloned();
            let mut cells = [heading].into_iter().chain(visible);
            for row in &mut rows {
                let cell = column_canvas.clip(cells.next().unwrap_or_default());
                if position == 0 {
                    *row = cell;
                } else {
                    let left = pad(std::mem::take(row), position * (width + GUTTER) - GUTTER);
                    *row = concat([left, bar.clone(), cell]);
                }
            }
        }
        rows
    }
}

impl Pane for RacePane {
    fn title(&self) -> String {
        "Race".to_owned()
    }

    fn view(&mut self, _: &Surroundings, canvas: &Canvas) -> Panel {
        let status = self.status.borrow().clone();
        let inner = canvas.narrowed(1);
        let title = canvas.styled("ui.title", format!(" Race from {}", self.place));
        let mut rows = vec![inner.spread(title, canvas.styled("muted", progress(&status)))];
        rows.extend(self.table(&status.lanes, &inner));
        if !canvas.plain {
            rows.push(canvas.rule());
        }
        let height = canvas.height.saturating_sub(rows.len() + 1);
        rows.extend(indent(self.side_by_side(&status.lanes, height, canvas), 1));
        rows.truncate(canvas.height);
        let hints = vec![(Nav::Next, "way"), (Nav::PageDown, "scroll"), (Nav::Close, "close")];
        Panel { frame: rows.into(), hints }
    }

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        let all = self.columns.len();
        let number = stroke.typed().and_then(|c| c.to_digit(10)).map(|it| it as usize);
        match (stroke, stroke.nav(), number) {
            (&Stroke::Click(number), ..) | (_, _, Some(number)) if (1..=all).contains(&number) => {
                self.list.select(number - 1);
            }
            (Stroke::Wheel(Nav::Previous), ..) => self.top = self.top.saturating_sub(WHEEL_ROWS),
            (Stroke::Wheel(_), ..) => self.top += WHEEL_ROWS,
            (_, Some(nav @ (Nav::Next | Nav::Advance | Nav::Previous | Nav::Retreat)), _) => {
                self.list.navigate(nav, all, Ends::Wrap);
            }
            (_, Some(Nav::PageUp), _) => self.top = self.top.saturating_sub(self.page),
            (_, Some(Nav::PageDown | Nav::Toggle), _) => self.top += self.page,
            (_, Some(Nav::First), _) => self.top = 0,
            (_, Some(Nav::Last), _) => self.top = usize::MAX / 2,
            (_, Some(Nav::Close), _) => return Reaction::Close,
            _ => return Reaction::Pass,
        }
        Reaction::Stay
    }
}

/// A row for each lane, with its figures in columns that are flush right.
fn aligned(lanes: Vec<[Line<'static>; FIGURES]>, canvas: &Canvas) -> Lines {
    const GAP: usize = 2;
    if canvas.plain {
        let spaced = |figures: [Line<'static>; FIGURES]| {
            concat(figures.into_iter().flat_map(|figure| [" ".repeat(GAP).into(), figure]).skip(1))
        };
        return lanes.into_iter().map(spaced).collect();
    }
    let widths: [usize; FIGURES] = std::array::from_fn(|column| {
        lanes.iter().map(|figures| text::line_width(&figures[column])).max().unwrap_or(0)
    });
    let width = widths.iter().sum::<usize>() + GAP * (FIGURES - 1);
    let height = lanes.len();
    let rows = lanes.into_iter().map(|figures| Row::new(figures.map(Line::right_aligned)));
    let table = Table::new(rows, widths.map(buffer::cells)).column_spacing(buffer::cells(GAP));
    let rows = buffer::render(width, height, |area, buffer| table.render(area, buffer));
    rows.into_iter().map(|row| pad(row, width)).collect()
}

/// `1 of 2 finished`
pub fn progress(status: &RaceStatus) -> String {
    format!("{} of {} finished", status.finished(), status.lanes.len())
}

/// How the lane stands, what it changed, how long it took and what it cost.
fn figures(lane: &LaneStatus, canvas: &Canvas) -> [Line<'static>; FIGURES] {
    let state = SubagentState::of(lane.ended.as_ref().map(|(_, reason)| reason));
    let scope = match state {
        SubagentState::Running => "accent",
        SubagentState::Done => "success",
        SubagentState::Stopped => "warning",
        SubagentState::Failed => "error",
    };
    let lines = lane.changes.lines;
    let time = canvas.elapsed(lane.began, lane.ended.as_ref().map(|(end, _)| *end));
    let cost = match lane.tally.total() {
        _ if lane.tally.steps == 0 => String::new(),
        Some(total) => total.to_string(),
        None => "cost not reported".to_owned(),
    };
    [
        canvas.styled(scope, state.to_string()),
        concat([
            format!("{} ", counted(lane.changes.files.len(), FILES)).into(),
            diff::counts(lines.added, lines.removed, canvas.theme),
        ]),
        canvas.styled("muted", time),
        canvas.styled("muted", cost),
    ]
}
