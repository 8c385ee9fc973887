//! The request of a step, rebuilt from the events before it: to read, to compare, or byte for byte.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use serde_json::Value;

use super::fold::{Trajectory, TrajectoryRow, origin, spell};
use super::view::detail::exact;
use crate::apps::tui::render::diff;
use crate::apps::tui::render::text;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, quantity};
use crate::log::{Event, History, Message, Request, Seq};
use crate::support::diff::LineDiff;
use crate::support::text::{one_line, visible};
use crate::support::words::counted;

/// After this the diff is still right, only no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(500);

/// All that is needed of the fold, so that the rest can be done with it unlocked.
pub struct RequestSnapshot {
    title: String,
    /// Counted over the session, as `dsh session show` does.
    number: usize,
    /// Up to the step's reply.
    events: Vec<Arc<Event>>,
    /// The last step before it that has a reply or a failure.
    before: Option<(String, Seq)>,
    notes: Vec<(&'static str, String)>,
}

impl RequestSnapshot {
    /// For the row's own step, or else the next, or else the last.
    pub fn of(row: &TrajectoryRow, trajectory: &Trajectory) -> Option<Self> {
        let steps = &trajectory.steps;
        let earlier = || steps.partition_point(|step| trajectory.rows[step.row].seq < row.seq);
        let place = row.step.unwrap_or_else(earlier).min(steps.len().checked_sub(1)?);
        let step = &steps[place];
        let end = step.answered_at.or(step.ended_at).unwrap_or(Seq::MAX);
        let name =
            |place: usize| format!("turn {}, step {}", steps[place].at.turn, steps[place].at.step);
        let before = (0..place).rev().find_map(|it| Some((name(it), steps[it].answered_at?)));
        let scope = if step.cache.is_trouble() { "warning" } else { "muted" };
        let mut notes = Vec::from_iter(step.cache.sentence().map(|sentence| (scope, sentence)));
        if step.answered_at.is_none() {
            notes.push(("warning", "No reply is logged, so this may not have been sent.".into()));
        }
        let events =
            trajectory.events.iter().take_while(|event| event.seq < end).cloned().collect();
        Some(Self { title: name(place), number: place + 1, events, before, notes })
    }

    /// The request of the step before, if any, and the step's own. It takes time.
    pub fn rebuild(&self) -> anyhow::Result<(Option<Request>, Request)> {
        let (mut history, mut before) = (History::default(), None);
        for event in &self.events {
            if self.before.as_ref().is_some_and(|(_, end)| *end == event.seq) {
                before = history.request();
            }
            history.apply(event)?;
        }
        Ok((before, history.request().context("this step did not get as far as a request")?))
    }

    fn heading(&self, title: &str, facts: &str, canvas: &Canvas) -> Lines {
        let mut lines = canvas.paragraph("".into(), "ui.title", title);
        lines.extend(canvas.paragraph("".into(), "muted", facts));
        let note = |(scope, note): &(&str, String)| canvas.paragraph("".into(), scope, note);
        lines.extend(self.notes.iter().flat_map(note).chain(["".into()]));
        lines
    }

    pub fn readable(&self, request: &Request, canvas: &Canvas) -> Lines {
        let messages = counted(request.messages.len(), ["message", "messages"]);
        let facts =
            format!("{messages}, {}", counted(request.header.tools.len(), ["tool", "tools"]));
        let mut lines = self.heading(&format!("The request of {}", self.title), &facts, canvas);
        for (title, body) in sections(request) {
            lines.extend(text::wrap(canvas.styled("markup.heading.2", title), canvas.width));
            lines.extend(exact(&body, "ui.item", canvas).chain(["".into()]));
        }
        lines
    }

    pub fn compared(&self, before: Option<&Request>, request: &Request, canvas: &Canvas) -> Lines {
        let against = self.before.as_ref().map_or("nothing, as it is the first", |(name, _)| name);
        let title = format!("The request of {} against {against}", self.title);
        let old = before.map_or(&[][..], |before| &before.messages);
        let same = old.iter().zip(&request.messages).take_while(|(old, new)| old == new).count();
        let (gone, new) = (old.len() - same, request.messages.len() - same);
        let lost = old.get(same).map(|it| format!(" The first that went: {}", section(it).0));
        let same = counted(same, ["message is", "messages are"]);
        let facts = format!("The first {same} the same; after those it had {gone} and has {new}.");
        let facts = facts + &lost.unwrap_or_default();
        let [old, new] = [before, Some(request)].map(|request| {
            let sections = request.into_iter().flat_map(sections);
            sections.map(|(title, body)| format!("{title}\n{body}\n")).collect::<String>()
        });
        let unified = LineDiff::between(&old, &new, Some(Instant::now() + DIFF_TIME)).unified();
        let rows = diff::render("", &unified, canvas.width, canvas.theme, canvas.highlighter);
        [self.heading(&title, &facts, canvas), rows].concat()
    }

    pub fn bytes(&self, body: &str, canvas: &Canvas) -> Lines {
        let facts = format!(
            "{} bytes as sent. `dsh session show ID --request {}` prints them with no indentation.",
            body.len(),
            self.number
        );
        let heading = self.heading(&format!("The body sent for {}", self.title), &facts, canvas);
        [heading, json(body, canvas)].concat()
    }
}

/// JSON, indented. Long lines are left for the pager to fold.
pub fn json(raw: &str, canvas: &Canvas) -> Lines {
    let indented =
        serde_json::from_str::<Value>(raw).map_or(raw.to_owned(), |it| format!("{it:#}"));
    visible(&indented).lines().map(|line| canvas.styled("ui.item", line)).collect()
}

/// A title and a text for the options, for each tool and for each message.
fn sections(request: &Request) -> impl Iterator<Item = (String, String)> {
    let header = &request.header;
    let config = serde_json::to_string(&header.config).unwrap_or_default();
    let options = ("[options]".to_owned(), format!("{config}\n{}", header.wire));
    let tools = header.tools.iter().map(|tool| {
        let title = format!("[tool {}, ~{} tokens]", one_line(&tool.name), quantity(tool.tokens()));
        (title, format!("{}\n{}", tool.description, tool.parameters))
    });
    [options].into_iter().chain(tools).chain(request.messages.iter().map(|it| section(it)))
}

fn section(message: &Message) -> (String, String) {
    let thoughts = Some(message.reasoning()).filter(|thoughts| !thoughts.is_empty());
    let thoughts = thoughts.map(|it| format!("<reasoning>\n{it}\n</reasoning>\n"));
    let origin = match message.result() {
        Some(result) if result.is_error => "tool error".to_owned(),
        Some(_) => "tool result".to_owned(),
        None => origin(message),
    };
    let title = format!("[{origin}, ~{} tokens]", quantity(message.tokens()));
    (title, thoughts.unwrap_or_default() + &spell(&message.content))
}
