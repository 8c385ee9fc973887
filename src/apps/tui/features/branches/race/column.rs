//! One column of the Race pane: a lane's answer and its diffs, laid out in the background.

use std::sync::Arc;

use ratatui::text::Line;
use tokio::sync::OnceCell;

use super::super::preview::{Diffs, diff_rows, fetch};
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::state::background::Background;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::seams::race::{LaneChanges, LaneStatus};
use crate::support::task;

const MOST_ANSWER_ROWS: usize = 6;

pub struct LaneColumn {
    rows: Background<ColumnKey, Lines>,
    diffs: Arc<LaneDiffs>,
}

/// All that a column's rows depend on.
struct ColumnKey {
    answer: Arc<str>,
    changes: Arc<LaneChanges>,
    width: usize,
    theme: Theme,
}

impl PartialEq for ColumnKey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.answer, &other.answer)
            && Arc::ptr_eq(&self.changes, &other.changes)
            && self.width == other.width
            && self.theme.is(&other.theme)
    }
}

/// The diffs of one version of a lane's changes. They are fetched once, and not for each resize.
#[derive(Default)]
struct LaneDiffs {
    changes: Arc<LaneChanges>,
    fetched: OnceCell<Diffs>,
}

impl LaneDiffs {
    async fn get(&self) -> Diffs {
        if let Some(error) = &self.changes.error {
            return vec![("No diff".to_owned(), format!("\\ {error}\n"))];
        }
        self.fetched.get_or_init(|| fetch(&self.changes.files)).await.clone()
    }
}

impl LaneColumn {
    pub fn new(screen: &Screen) -> Self {
        Self { rows: Background::new(screen), diffs: Arc::default() }
    }

    /// Call it for every frame. It lays the rows out again if they are out of date.
    pub fn refresh(&mut self, lane: &LaneStatus, canvas: &Canvas) {
        if !Arc::ptr_eq(&self.diffs.changes, &lane.changes) {
            let changes = lane.changes.clone();
            self.diffs = Arc::new(LaneDiffs { changes, fetched: OnceCell::new() });
        }
        let width = canvas.width;
        let key = ColumnKey {
            answer: lane.answer.clone(),
            changes: lane.changes.clone(),
            width,
            theme: canvas.theme.clone(),
        };
        let answer = lane.answer.clone();
        let file_count = lane.changes.files.len();
        let diffs = self.diffs.clone();
        let mut resources = canvas.resources();
        self.rows.want(key, async move {
            let diffs = diffs.get().await;
            resources.highlighter = resources.highlighter.waiting();
            let draw = move || {
                let canvas = resources.canvas(usize::MAX);
                lay_out(&answer, &diffs, file_count, &canvas)
            };
            Ok(task::spawn_blocking(draw).await?)
        });
    }

    /// The rows that were laid out last, which may be a moment out of date.
    pub fn rows(&self) -> &[Line<'static>] {
        match self.rows.latest() {
            Some((_, Ok(rows))) => rows,
            _ => &[],
        }
    }
}

fn lay_out(answer: &str, diffs: &Diffs, file_count: usize, canvas: &Canvas) -> Lines {
    let whole_answer = canvas.paragraph(Line::default(), "ui.item", answer.trim());
    // A long answer must not push the diffs out of sight, so it is cut, and comes whole after them.
    let is_cut = whole_answer.len() > MOST_ANSWER_ROWS && file_count > 0;
    let mut rows = whole_answer.clone();
    if is_cut {
        rows.truncate(MOST_ANSWER_ROWS - 1);
        rows.push(canvas.more(whole_answer.len() - rows.len(), "more line", None));
    }
    rows.extend(diff_rows(diffs, canvas));
    if file_count > diffs.len() {
        rows.push(canvas.more(file_count - diffs.len(), "more file", None));
    }
    if is_cut {
        rows.push(Line::default());
        rows.extend(whole_answer);
    }
    rows
}
