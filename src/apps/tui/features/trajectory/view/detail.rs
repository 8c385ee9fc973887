//! All that there is to say of one row: under the list, and whole in the pager.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;

use super::super::fold::{Health, RowKind, Tally, Trajectory, TrajectoryRow, TrajectoryStep};
use super::bars::{self, took};
use crate::apps::tui::render::text;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, quantity};
use crate::support::text::{one_line, visible};
use crate::support::words::counted;

/// Owns its words, so that they can be laid out with the fold unlocked.
pub struct Detail {
    pub title: String,
    pub facts: Vec<String>,
    tally: Option<Tally>,
    /// Each with its scope.
    texts: Vec<(&'static str, String)>,
}

impl Detail {
    /// With at most `most` bytes of each text.
    pub fn of(row: &TrajectoryRow, trajectory: &Trajectory, most: usize) -> Self {
        let turn = row.turn.map(|turn| &trajectory.turns[turn]);
        let step = row.step.map(|step| &trajectory.steps[step]);
        let mut detail = match (row.kind, turn, step) {
            (RowKind::Turn, Some(turn), _) => Self {
                title: format!("turn {}", turn.number),
                facts: vec![counted(turn.steps, ["step", "steps"]), cost(&turn.tally)],
                tally: Some(turn.tally),
                texts: Vec::new(),
            },
            (RowKind::Step, _, Some(step)) => Self::of_step(step),
            _ => Self::of_event(row, trajectory, most),
        };
        let time =
            trajectory.event(row.seq).and_then(|it| Timestamp::from_millisecond(it.time).ok());
        let time =
            time.map(|time| time.to_zoned_datetime(TimeZone::system()).strftime("%T").to_string());
        detail.facts.extend(time);
        detail
    }

    fn of_step(step: &TrajectoryStep) -> Self {
        let usage = step.usage.map(|usage| {
            let part = |tokens: Option<u64>, what| {
                tokens.map(|it| format!(", {} {what}", quantity(it))).unwrap_or_default()
            };
            format!(
                "{} tokens in{}{}; {} out{}{}",
                quantity(usage.prompt_tokens()),
                part(usage.cache_read_tokens, "from the cache"),
                part(usage.cache_write_tokens, "written to it"),
                quantity(usage.output_tokens),
                part(usage.reasoning_tokens, "of them reasoning"),
                if usage.estimated { " (estimated)" } else { "" },
            )
        });
        let scope = if step.cache.is_trouble() { "warning" } else { "muted" };
        let cache = step.cache.sentence().map(|sentence| (scope, sentence));
        let mut texts: Vec<_> = usage.map(|it| ("ui.item", it)).into_iter().chain(cache).collect();
        texts.sort_by_key(|(scope, _)| *scope != "warning");
        let state = match (step.usage, step.ended_at) {
            (None, None) => "waiting for the reply".to_owned(),
            _ => cost(&step.tally),
        };
        Self {
            title: format!("turn {}, step {}", step.at.turn, step.at.step),
            facts: vec![step.model.clone(), state],
            tally: Some(step.tally),
            texts,
        }
    }

    fn of_event(row: &TrajectoryRow, trajectory: &Trajectory, most: usize) -> Self {
        let presence = match (row.tokens, row.replaced_by) {
            _ if row.health == Health::Running => "running".to_owned(),
            (_, Some(by)) => format!("out of context, replaced by {by}"),
            (Some(_), None) => "in context".to_owned(),
            (None, None) => "not sent to the model".to_owned(),
        };
        let tokens = row.tokens.map(|tokens| format!("~{} tokens", quantity(tokens)));
        let facts = [Some(presence), Some(row.outcome.clone()), tokens, row.took.map(took)];
        let kind = trajectory.event(row.seq).map(|event| one_line(&event.kind)).unwrap_or_default();
        let start = |text: &str| text[..text.floor_char_boundary(most)].to_owned();
        let scope = if row.health == Health::Failed { "error" } else { "ui.item" };
        Self {
            title: format!("{} {kind} from {}", row.seq, row.origin),
            facts: facts.into_iter().flatten().collect(),
            tally: None,
            texts: vec![("muted", start(&row.input)), (scope, start(&row.text))],
        }
    }

    pub fn text(&self) -> String {
        let texts = self.texts.iter().map(|(_, text)| text.as_str()).filter(|it| !it.is_empty());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// What goes under the title. Arguments leave half of the canvas's height for the result.
    pub fn body(&self, canvas: &Canvas) -> Lines {
        let facts = canvas.dotted(self.facts.iter().map(|fact| canvas.styled("muted", fact)));
        let mut rows = text::wrap(facts, canvas.width);
        rows.extend(self.tally.map(|tally| bars::time_legend(&tally, canvas)));
        for (at, (scope, text)) in self.texts.iter().enumerate() {
            let is_last = self.texts[at + 1..].iter().all(|(_, text)| text.is_empty());
            let room = canvas.height.saturating_sub(rows.len());
            rows.extend(exact(text, scope, canvas).take(if is_last {
                room
            } else {
                room.div_ceil(2)
            }));
        }
        rows
    }
}

/// `text` with its controls spelled out, since the model got them too.
pub fn exact(text: &str, scope: &str, canvas: &Canvas) -> impl Iterator<Item = Line<'static>> {
    let line = |line: &str| canvas.styled(scope, text::expand_tabs(&visible(line)));
    text.split_terminator('\n').map(line).flat_map(|line| text::wrap(line, canvas.width))
}

pub fn cost(tally: &Tally) -> String {
    tally.cost().map_or("cost not reported".to_owned(), |cost| cost.to_string())
}
