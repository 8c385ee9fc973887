//! The turn that is running, and the row that sums it up when it ends.

use std::collections::HashSet;

use ratatui::text::Line;

use super::writing::CallBeingWritten;
use crate::apps::tui::render::diff;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, clock};
use crate::log::{Body, Card, CheckItem, Millis};
use crate::seams::changes::LineCounts;
use crate::seams::checkpoints::FilesChanged;
use crate::seams::cost::Dollars;
use crate::support::words::counted;

#[derive(Clone, Default)]
pub struct RunningTurn {
    pub since: Millis,
    /// When a failed request will be sent again.
    pub retry_at: Option<Millis>,
    pub writing: Option<CallBeingWritten>,
    /// The newest checklist that a tool showed in it.
    pub checklist: Vec<CheckItem>,
    pub(super) has_input: bool,
    pub(super) has_reply: bool,
    pub(super) so_far: TurnSummary,
    /// The files whose diffs were on cards.
    edited: HashSet<String>,
}

#[derive(Clone, Default)]
pub struct TurnSummary {
    number: u32,
    took: Millis,
    files: usize,
    lines: LineCounts,
    /// The files and lines are the checkpoints' figures. Otherwise they are the sum of the cards.
    is_exact: bool,
    cost: Option<Dollars>,
}

impl RunningTurn {
    pub(super) fn new(number: u32, since: Millis) -> Self {
        Self { since, so_far: TurnSummary { number, ..TurnSummary::default() }, ..Self::default() }
    }

    pub(super) fn add_cost(&mut self, usd: Dollars) {
        self.so_far.cost = Some(self.so_far.cost.unwrap_or_default() + usd);
    }

    pub(super) fn add_card(&mut self, card: &Card) {
        match &card.body {
            Some(Body::Checklist { items }) => self.checklist.clone_from(items),
            Some(Body::Diff { path, .. }) if !self.so_far.is_exact => {
                self.edited.insert(path.clone());
                self.so_far.files = self.edited.len();
                self.so_far.lines =
                    LineCounts::of_card(card).into_iter().chain([self.so_far.lines]).sum();
            }
            _ => {}
        }
    }

    pub(super) fn summary(self, end: Millis) -> TurnSummary {
        TurnSummary { took: end.saturating_sub(self.since), ..self.so_far }
    }
}

impl TurnSummary {
    pub(super) fn add_changes(&mut self, changed: &FilesChanged) {
        if changed.turn == self.number {
            self.files = changed.turn_files;
            self.lines = changed.turn_lines;
            self.is_exact = true;
        }
    }

    /// `8s · 4 files +9 -9 · $0.0040 · /diff`
    pub(super) fn view(&self, canvas: &Canvas) -> Lines {
        let muted = |text: String| canvas.styled("muted", text);
        let mut parts = vec![muted(clock(self.took.max(1000)))];
        if self.files > 0 {
            let files = muted(counted(self.files, ["file", "files"]) + " ");
            let lines = diff::counts(self.lines.added, self.lines.removed, canvas.theme);
            parts.push(concat([files, lines]));
        }
        parts.extend(self.cost.map(|cost| muted(cost.to_string())));
        if self.files > 0 {
            parts.push(canvas.styled("ui.key", "/diff"));
        }
        let lead = Line::from(if canvas.plain { "Took: " } else { "  " });
        text::hang(canvas.dotted(parts), canvas.width, lead, "  ")
    }
}
