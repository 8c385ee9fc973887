//! The Race pane: a row of figures for each way, above their answers and diffs side by side.

use std::sync::Arc;

use ratatui::text::Line;

use super::super::preview::{FILES, diff_rows};
use super::Race;
use super::lane::{Lane, LaneProgress, Work};
use crate::apps::tui::render::diff;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::state::background::Background;
use crate::apps::tui::state::command::Nav;
use crate::apps::tui::state::screen::{Screen, State};
use crate::apps::tui::widgets::canvas::{Canvas, CanvasResources, Lines, indent, pad};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, WHEEL_ROWS};
use crate::apps::tui::widgets::pane::Pane;
use crate::seams::subagents;
use crate::support::text::one_line;
use crate::support::words::counted;

/// A narrower diff cannot be read.
const LEAST_COLUMN: usize = 36;
/// The bar between columns, with a space on each side.
const GUTTER: usize = 3;
const MOST_ANSWER_ROWS: usize = 6;

pub struct RacePane {
    race: Arc<Race>,
    columns: Vec<Background<RaceLayoutKey, Lines>>,
    chosen: usize,
    /// The columns' first row on show.
    top: usize,
    page: usize,
}

struct RaceLayoutKey {
    edition: u64,
    width: usize,
    theme: Theme,
}

impl PartialEq for RaceLayoutKey {
    fn eq(&self, other: &Self) -> bool {
        (self.edition, self.width) == (other.edition, other.width) && self.theme.is(&other.theme)
    }
}

impl RacePane {
    pub(super) fn new(race: Arc<Race>, screen: &Screen) -> Self {
        let columns = race.lanes.iter().map(|_| Background::new(screen)).collect();
        Self { race, columns, chosen: 0, top: 0, page: 1 }
    }

    pub fn chosen(&self) -> Option<(usize, Arc<Lane>)> {
        Some((self.chosen + 1, self.race.lanes.get(self.chosen)?.clone()))
    }

    fn table(&self, canvas: &Canvas) -> Lines {
        let cells: Vec<_> =
            self.race.lanes.iter().map(|it| figures(&it.progress.lock(), canvas)).collect();
        let widest =
            |at: usize| cells.iter().map(|row| text::line_width(&row[at])).max().unwrap_or(0);
        let row = |(index, (lane, own)): (usize, (&Arc<Lane>, &[Line<'static>; 4]))| {
            let (pointer, scope) = if index == self.chosen {
                (canvas.theme.glyphs.pointer, "ui.selected")
            } else {
                (" ", "ui.item")
            };
            let name = format!(" {pointer} {} {}", index + 1, one_line(&lane.variant.to_string()));
            let aligned = own.iter().enumerate().map(|(at, cell)| {
                let gap = if canvas.plain { 0 } else { widest(at) - text::line_width(cell) };
                concat([" ".repeat(gap + if at == 0 { 0 } else { 2 }).into(), cell.clone()])
            });
            canvas.spread(canvas.styled(scope, name), concat(aligned))
        };
        self.race.lanes.iter().zip(&cells).enumerate().map(row).collect()
    }

    /// A way's heading, and then all of its rows.
    fn column(
        &mut self,
        index: usize,
        state: &State,
        canvas: &Canvas,
    ) -> (Line<'static>, &[Line<'static>]) {
        let progress = self.race.lanes[index].progress.lock();
        let (work, kit) =
            (progress.work.clone(), CanvasResources::of(state, canvas.keymap.clone()));
        let Canvas { width, theme, .. } = *canvas;
        let layout = RaceLayoutKey { edition: progress.edition, width, theme: theme.clone() };
        self.columns[index].want(layout, async move {
            let mut kit = kit;
            kit.highlighter = kit.highlighter.waiting();
            let draw = move || work_rows(&work, &Canvas { width, ..kit.canvas(usize::MAX) });
            Ok(tokio::task::spawn_blocking(draw).await?)
        });
        let news = match &progress.ended {
            None => progress.doing.clone(),
            // A narrow table has no room for its name.
            Some((_, reason)) => {
                reason.trouble().unwrap_or_else(|| self.race.lanes[index].variant.to_string())
            }
        };
        let scope = if index == self.chosen { "ui.selected" } else { "ui.title" };
        let heading = concat([
            canvas.styled(scope, format!("Way {}  ", index + 1)),
            canvas.styled("muted", one_line(&news)),
        ]);
        let rows = self.columns[index].latest().and_then(|(_, rows)| rows.as_deref().ok());
        (canvas.clip(heading), rows.unwrap_or_default())
    }
}

impl Pane for RacePane {
    fn title(&self) -> String {
        "Race".to_owned()
    }

    fn view(&mut self, state: &State, canvas: &Canvas) -> Panel {
        let (inner, all) = (canvas.narrowed(1), self.race.lanes.len());
        let title = canvas.styled("ui.title", format!(" Race from {}", self.race.place));
        let done = format!("{} of {all} finished", all - self.race.running());
        let mut rows = vec![inner.spread(title, canvas.styled("muted", done))];
        rows.extend(self.table(&inner));
        rows.extend((!canvas.plain).then(|| canvas.rule()));

        let room = canvas.width.saturating_sub(2);
        let fitting = if canvas.plain { 1 } else { (room + GUTTER) / (LEAST_COLUMN + GUTTER) };
        let count = fitting.clamp(1, all);
        let first = self.chosen.saturating_sub(count - 1);
        let width = ((room + GUTTER) / count).saturating_sub(GUTTER).max(1);
        let (column, height) =
            (Canvas { width, ..*canvas }, canvas.height.saturating_sub(rows.len() + 1));
        let longest =
            (first..first + count).map(|at| self.column(at, state, &column).1.len()).max();
        self.top = self.top.min(longest.unwrap_or(0).saturating_sub(height));
        self.page = height.saturating_sub(1).max(1);
        let (top, mut body) = (self.top, vec![Line::default(); height + 1]);
        for index in first..first + count {
            let (heading, lines) = self.column(index, state, &column);
            let mut cells = [heading].into_iter().chain(lines.iter().skip(top).cloned());
            for row in &mut body {
                let cell = column.clip(cells.next().unwrap_or_default());
                let bar = || canvas.styled("ui.rule", format!(" {} ", canvas.theme.glyphs.bar));
                *row = match index - first {
                    0 => cell,
                    before => {
                        concat([pad(row.clone(), before * (width + GUTTER) - GUTTER), bar(), cell])
                    }
                };
            }
        }
        rows.extend(indent(body, 1));
        rows.truncate(canvas.height);
        let hints = vec![(Nav::Next, "way"), (Nav::PageDown, "scroll"), (Nav::Close, "close")];
        Panel { frame: rows.into(), hints }
    }

    fn input(&mut self, stroke: &Stroke, _: &mut State) -> Reaction<()> {
        let all = self.race.lanes.len();
        let number = stroke.typed().and_then(|c| c.to_digit(10)).map(|it| it as usize);
        match (stroke, stroke.nav(), number) {
            (&Stroke::Click(number), ..) | (_, _, Some(number)) if (1..=all).contains(&number) => {
                self.chosen = number - 1;
            }
            (Stroke::Wheel(Nav::Previous), ..) => self.top = self.top.saturating_sub(WHEEL_ROWS),
            (Stroke::Wheel(_), ..) => self.top += WHEEL_ROWS,
            (_, Some(Nav::Next | Nav::Advance), _) => self.chosen = (self.chosen + 1) % all,
            (_, Some(Nav::Previous | Nav::Retreat), _) => {
                self.chosen = (self.chosen + all - 1) % all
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

/// How it stands, what it changed, how long it took and what it cost.
fn figures(progress: &LaneProgress, canvas: &Canvas) -> [Line<'static>; 4] {
    let state = subagents::SubagentState::of(progress.ended.as_ref().map(|(_, reason)| reason));
    let scope = match state {
        subagents::SubagentState::Running => "accent",
        subagents::SubagentState::Done => "success",
        subagents::SubagentState::Stopped => "warning",
        subagents::SubagentState::Failed => "error",
    };
    let Work { files, lines, .. } = *progress.work;
    let time = canvas.elapsed(progress.began, progress.ended.as_ref().map(|(end, _)| *end));
    let cost = progress.tally.total().map_or("cost not reported".to_owned(), |it| it.to_string());
    [
        canvas.styled(scope, state.to_string()),
        concat([
            format!("{} ", counted(files, FILES)).into(),
            diff::counts(lines.added, lines.removed, canvas.theme),
        ]),
        canvas.styled("muted", time),
        canvas.styled("muted", if progress.tally.steps == 0 { String::new() } else { cost }),
    ]
}

fn work_rows(work: &Work, canvas: &Canvas) -> Lines {
    let mut answer = canvas.paragraph(Line::default(), "ui.item", work.answer.trim());
    // A long answer must not push the diff out of sight, so it comes whole after that.
    let whole = (answer.len() > MOST_ANSWER_ROWS && work.files > 0).then(|| answer.clone());
    if let Some(whole) = &whole {
        answer.truncate(MOST_ANSWER_ROWS - 1);
        answer.push(canvas.more(whole.len() - answer.len(), "more line", None));
    }
    answer.extend(diff_rows(&work.diffs, canvas));
    let unshown = work.files.saturating_sub(work.diffs.len());
    answer.extend((unshown > 0).then(|| canvas.more(unshown, "more file", None)));
    answer.extend(whole.into_iter().flat_map(|whole| [Line::default()].into_iter().chain(whole)));
    answer
}
