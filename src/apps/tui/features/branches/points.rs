//! The moments of a session that one can go back to, and the choice among them.

use std::sync::Arc;

use super::Branches;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::Agent;
use crate::core::session::Flow;
use crate::log::{
    AssistantMessage, Event, History, Seq, StepId, StepStart, ToolCalled, TurnStart, prompt_in,
};
use crate::seams::checkpoints::{Cause, Moved};
use crate::support::task;

/// The moment just before an event.
#[derive(Clone)]
pub struct Point {
    pub seq: Seq,
    pub kind: PointKind,
    /// What the user said there, which a fork leaves out.
    pub prompt: Option<String>,
    /// What the model did there, or the word for how the user put files back.
    deed: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PointKind {
    /// A turn's first step stands for the turn.
    Step(StepId),
    /// The user had the files put back.
    Rewind,
    Now,
}

impl Point {
    pub fn now(agent: &Agent) -> Self {
        Self::new(agent.session().history(History::next_seq), PointKind::Now)
    }

    fn new(seq: Seq, kind: PointKind) -> Self {
        Self { seq, kind, prompt: None, deed: String::new() }
    }

    /// It reads on from "to" or "from".
    pub fn place(&self) -> String {
        match self.kind {
            PointKind::Step(StepId { turn, step: 1 }) => format!("before turn {turn}"),
            PointKind::Step(StepId { turn, step }) => format!("before step {step} of turn {turn}"),
            PointKind::Rewind => format!("before that {}", self.deed),
            PointKind::Now => "here".to_owned(),
        }
    }

    fn is_within_turn(&self) -> bool {
        matches!(self.kind, PointKind::Step(StepId { step: 2.., .. }))
    }

    fn item(&self, with_steps: bool) -> Item<Option<Self>> {
        let said = self.prompt.as_ref().unwrap_or(&self.deed);
        let undoing = format!("Undo the {} of the files", self.deed);
        let (label, aside) = match self.kind {
            PointKind::Step(StepId { turn, step: 1 }) => (said.as_str(), format!("turn {turn}")),
            PointKind::Step(StepId { turn, step }) => {
                (said.as_str(), format!("turn {turn}, step {step}"))
            }
            PointKind::Rewind => (undoing.as_str(), String::new()),
            PointKind::Now => ("Here, with all of the chat", String::new()),
        };
        let detail = if with_steps && self.prompt.is_some() { &self.deed } else { "" };
        let label = if label.trim().is_empty() { "(no reply)" } else { label };
        Item::new(Some(self.clone()), label).detail(detail).aside(&aside).keywords(&aside)
    }
}

fn gather(points: &mut Vec<Point>, event: &Event) {
    let start = |at| Point::new(event.seq, PointKind::Step(at));
    if let Some(TurnStart { turn }) = event.read() {
        points.push(start(StepId { turn, step: 1 }));
    } else if let Some(StepStart(at)) = event.read() {
        points.extend((at.step > 1).then(|| start(at)));
    } else if let Some(Moved { cause: cause @ (Cause::Rewind | Cause::Revert), .. }) = event.read()
    {
        let deed = if cause == Cause::Revert { "revert" } else { "rewind" }.to_owned();
        points.push(Point { deed, ..Point::new(event.seq, PointKind::Rewind) });
    } else if let Some(point) = points.last_mut().filter(|it| it.kind != PointKind::Rewind) {
        let start_of = |text: &str| text[..text.floor_char_boundary(200)].to_owned();
        if let Some(text) = prompt_in(event) {
            let before = point.prompt.take().map(|it| it + "\n\n").unwrap_or_default();
            point.prompt = Some(before + &text);
        } else if let Some(AssistantMessage { message, .. }) = event.read() {
            point.deed = if message.calls().count() == 0 {
                start_of(&message.text())
            } else {
                String::new()
            };
        } else if let Some(ToolCalled { name, title, .. }) = event.read()
            && point.deed.len() < 200
        {
            let comma = if point.deed.is_empty() { "" } else { ", " };
            point.deed += &format!("{comma}{name} {}", start_of(&title));
        }
    }
}

/// What a point is wanted for.
pub struct PointPurpose {
    pub title: &'static str,
    /// The one besides steps that is offered.
    pub also: PointKind,
    /// An event that the user has picked already.
    pub event: Option<Seq>,
}

impl Branches {
    pub(super) async fn choose_point(
        &self,
        screen: &Screen,
        agent: &Arc<Agent>,
        PointPurpose { title, also, event }: PointPurpose,
    ) -> anyhow::Result<Option<Point>> {
        screen.ensure_idle()?;
        let Some(points) = screen.wait("Reading the session", self.points(agent)).await else {
            return Ok(None);
        };
        let mut points = points?;
        if let Some(seq) = event {
            points.retain(|point| point.kind != PointKind::Rewind);
            let at = points.partition_point(|point| point.seq <= seq).saturating_sub(1);
            return Ok(points.get(at).cloned());
        }
        points.retain(|point| point.kind != PointKind::Rewind || also == PointKind::Rewind);
        points.extend((also == PointKind::Now).then(|| Point::now(agent)));
        anyhow::ensure!(!points.is_empty(), "nothing has happened in this session yet");
        for with_steps in [false, true] {
            let shown = points.iter().rev().filter(|it| with_steps || !it.is_within_turn());
            let mut items: Vec<_> = shown.map(|point| point.item(with_steps)).collect();
            if items.len() < points.len() {
                items.push(Item::new(None, "A step within a turn"));
            }
            let picker = Picker::new(title, items).note("newest first").searchable();
            match screen.ask(picker).await.map(|picked| picked.value) {
                Some(None) => {}
                point => return Ok(point.flatten()),
            }
        }
        Ok(None)
    }

    async fn points(&self, agent: &Arc<Agent>) -> anyhow::Result<Vec<Point>> {
        let (store, agent) = (self.store.clone(), agent.clone());
        let read = move || {
            let mut points = Vec::new();
            if agent.session().latest::<TurnStart>().is_some() || agent.session().header().is_seeded
            {
                store.read(agent.session().id(), &mut |event| {
                    gather(&mut points, &event);
                    Flow::Continue(())
                })?;
            }
            Ok(points)
        };
        task::spawn_blocking(read).await?
    }
}
