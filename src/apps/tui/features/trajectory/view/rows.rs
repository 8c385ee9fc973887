//! One line for each row of the list.

use ratatui::text::Line;
use regex::Regex;

use super::super::fold::{
    Health, RowKind, Trajectory, TrajectoryRow, TrajectoryStep, TrajectoryTurn, Verdict,
};
use super::bars::{self, took};
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, pad, quantity};
use crate::log::Millis;
use crate::support::text::one_line;

const WIDEST_ORIGIN: usize = 12;
/// From this width on, there is room for how each call ended and for each step's bar.
const ROOMY: usize = 72;

/// What the lines in sight share, so that they align.
pub struct Columns<'a> {
    trajectory: &'a Trajectory,
    needle: Option<&'a Regex>,
    seq: usize,
    origin: usize,
    bar: usize,
    longest: Millis,
}

impl<'a> Columns<'a> {
    pub fn new(
        trajectory: &'a Trajectory,
        rows: &[&TrajectoryRow],
        needle: Option<&'a Regex>,
        canvas: &Canvas,
    ) -> Self {
        let steps = rows.iter().filter(|row| row.kind == RowKind::Step).filter_map(|row| row.step);
        let longest = steps.map(|step| trajectory.steps[step].tally.time()).max().unwrap_or(0);
        let widest = trajectory.origins.keys().map(|origin| text::width(origin)).max();
        let is_timeline = rows.iter().all(|row| row.kind <= RowKind::Step);
        let bar = match canvas.width {
            _ if canvas.plain => 0,
            width if is_timeline => width.saturating_sub(44),
            width @ ROOMY.. => width / 5,
            _ => 0,
        };
        let seq = trajectory.events.len().to_string().len();
        let origin = widest.unwrap_or(0).min(WIDEST_ORIGIN).min(canvas.width / 6);
        Self { trajectory, needle, seq, origin, bar, longest }
    }

    pub fn line(&self, row: &TrajectoryRow, selected: bool, canvas: &Canvas) -> Line<'static> {
        let inner = canvas.narrowed(1);
        match (row.kind, row.turn, row.step) {
            (RowKind::Turn, Some(turn), _) => {
                heading(&self.trajectory.turns[turn], selected, &inner)
            }
            (RowKind::Step, _, Some(step)) => {
                self.step(&self.trajectory.steps[step], selected, &inner)
            }
            _ => self.event(row, selected, &inner),
        }
    }

    fn step(&self, step: &TrajectoryStep, selected: bool, canvas: &Canvas) -> Line<'static> {
        let name = format!("step {}", step.at.step);
        let hit = step.usage.and_then(|usage| {
            let percent = usage.cache_read_tokens? as f64 / usage.prompt_tokens().max(1) as f64;
            Some(canvas.styled("muted", format!("cache {:.0}%", (percent * 100.0).floor())))
        });
        let cache = match step.cache {
            Verdict::Broken(_) => Some(canvas.styled("warning", "! cache broke")),
            Verdict::Missed { .. } => Some(canvas.styled("warning", "! cache missed")),
            Verdict::Held | Verdict::Unknown => hit,
        };
        let name = canvas.styled(if selected { "ui.selected" } else { "muted" }, name);
        let cost = step.tally.cost().map(|cost| cost.to_string()).unwrap_or_default();
        let cost = if self.trajectory.total.usd.is_some() { format!(" {cost:>8}") } else { cost };
        let bar = pad(bars::time(&step.tally, self.longest, self.bar, canvas), self.bar);
        // The time is above that of the calls, wherever there is no price to push it aside.
        let figures = format!("{:>7}{cost:<7}", took(step.tally.time()));
        let left = canvas.dotted([name].into_iter().chain(cache));
        canvas.spread(left, concat([bar, canvas.styled("muted", figures)]))
    }

    fn event(&self, row: &TrajectoryRow, selected: bool, canvas: &Canvas) -> Line<'static> {
        let glyphs = canvas.theme.glyphs;
        let is_quiet = row.replaced_by.is_some() || row.kind == RowKind::Bookkeeping;
        let scope = match &*row.origin {
            _ if selected => "ui.selected",
            _ if is_quiet => "muted",
            "user" => "user",
            "reasoning" => "reasoning",
            _ => "ui.item",
        };
        let (mark_scope, glyph, word) = match row.health {
            Health::Fine => ("muted", " ", ""),
            Health::Running => ("accent", glyphs.running, "running"),
            Health::Odd => ("warning", "!", "warning"),
            Health::Failed => ("error", glyphs.failed, "failed"),
        };
        let origin = canvas.styled(if selected { scope } else { "muted" }, &*row.origin);
        let origin =
            if canvas.plain { origin } else { text::clip(origin, self.origin, canvas.theme) };
        let nesting = format!("{} ", glyphs.bar).repeat(row.depth.min(4));
        let left = concat([
            canvas.styled("muted", format!("{:>1$} ", row.seq, self.seq)),
            pad(origin, self.origin),
            canvas.styled(mark_scope, format!(" {} ", if canvas.plain { word } else { glyph })),
            canvas.styled("ui.rule", nesting),
            self.gist(row, scope, canvas),
        ]);

        let tokens = match (row.tokens.map(quantity), row.replaced_by) {
            (Some(tokens), Some(_)) => format!("({tokens})"),
            (tokens, _) => tokens.map(|tokens| tokens + " ").unwrap_or_default(),
        };
        let time = row.took.filter(|millis| canvas.width >= ROOMY || *millis >= 100);
        let time = time.map(took).unwrap_or_default();
        let outcome = if canvas.width >= ROOMY {
            text::clip(canvas.styled(mark_scope, &row.outcome), canvas.width / 4, canvas.theme)
        } else {
            Line::default()
        };
        let figures = match (time.is_empty(), tokens.is_empty()) {
            (true, true) => String::new(),
            (true, false) => format!("{tokens:>7}"),
            (false, _) => format!("{time:>7}{tokens:>7}"),
        };
        canvas.spread(left, concat([outcome, canvas.styled("muted", figures)]))
    }

    /// In a search, the words around the first match.
    fn gist(&self, row: &TrajectoryRow, scope: &str, canvas: &Canvas) -> Line<'static> {
        let Some(needle) = self.needle else { return canvas.styled(scope, &row.gist) };
        let around = |text: &String| {
            let found = needle.find(text)?;
            let start = text.floor_char_boundary(found.start().saturating_sub(canvas.width / 6));
            let cut = if start > 0 { canvas.theme.glyphs.ellipsis } else { "" };
            let end = text.floor_char_boundary(found.end() + canvas.width);
            Some(format!("{cut}{}", one_line(&text[start..end])))
        };
        let words = [&row.gist, &row.input, &row.text].into_iter().find_map(around);
        marked(&words.unwrap_or_else(|| row.gist.clone()), needle, scope, canvas)
    }
}

/// Clean `text`, with what matches marked.
fn marked(text: &str, needle: &Regex, scope: &str, canvas: &Canvas) -> Line<'static> {
    let place = |byte: usize| text[..byte].chars().count();
    let found = needle.find_iter(text).take(20).flat_map(|it| place(it.start())..place(it.end()));
    canvas.matched(scope, text, &found.collect::<Vec<_>>())
}

fn heading(turn: &TrajectoryTurn, selected: bool, canvas: &Canvas) -> Line<'static> {
    let scope = if selected { "ui.selected" } else { "ui.title" };
    let cost = turn.tally.cost().map(|cost| format!(" {cost}")).unwrap_or_default();
    let figures = canvas.styled("muted", format!("{}{cost}", took(turn.tally.time())));
    super::ruled(canvas.styled(scope, format!("turn {}", turn.number)), figures, canvas)
}
