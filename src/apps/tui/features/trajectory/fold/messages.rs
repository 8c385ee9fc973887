//! The rows of what a request is made of, and of the replies.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Trajectory;
use super::cache::header_changes;
use super::row::{Health, RowKind, TrajectoryRow};
use super::tally::StepPhase;
use super::words::{gist, message_gist, origin, spell};
use crate::log::{AssistantMessage, Event, Message, Millis, RequestHeader, Role, estimate_tokens};
use crate::support::words::counted;

/// A reply that only makes calls has a row in the list if their arguments take this many.
const NOTABLE_TOKENS: u64 = 200;

/// The part of a reply's record that tells when its chunks came.
#[derive(Default, Deserialize)]
struct Recorded {
    stream: Vec<LoggedChunkRun>,
}

#[derive(Deserialize)]
struct LoggedChunkRun {
    /// Only a run of deltas has it.
    time0: Option<Millis>,
    chunk: Option<Box<RawValue>>,
}

impl Trajectory {
    pub(super) fn message(&mut self, event: &Event, message: &Message) {
        let (origin, text) = (origin(message), spell(&message.content));
        if event.replaces() {
            self.cache.note(match message.role {
                Role::System => "the system prompt changed".to_owned(),
                _ => format!("earlier messages were replaced by {origin}"),
            });
        }
        let (gist, tokens) = (message_gist(message, &text), Some(message.tokens()));
        let at = self.push(
            event,
            TrajectoryRow { origin: origin.into(), gist, text, tokens, ..TrajectoryRow::default() },
        );
        self.ledger.place(event, at..at + 1, &mut self.rows);
    }

    pub(super) fn header(&mut self, event: &Event, header: RequestHeader) {
        let changes = self.header.iter().flat_map(|old| header_changes(old, &header));
        let changes: Vec<_> = changes.collect();
        let (config, tools) = (&header.config, &header.tools);
        let cap = config.max_tokens.map(|most| format!(", replies of up to {most} tokens"));
        let whole = format!(
            "{} for {}/{}{}",
            counted(tools.len(), ["tool", "tools"]),
            config.provider,
            config.model,
            cap.unwrap_or_default()
        );
        let listed = tools.iter().map(|tool| format!("\n{}: {}", tool.name, tool.description));
        let row = TrajectoryRow {
            origin: "tool list".into(),
            gist: gist(&if changes.is_empty() { whole.clone() } else { changes.join("; ") }),
            text: [whole].into_iter().chain(listed).collect(),
            tokens: Some(tools.iter().map(|tool| tool.tokens()).sum()),
            ..TrajectoryRow::default()
        };
        let at = self.push(event, row);
        self.ledger.place_header(at, &mut self.rows);
        for change in changes {
            self.cache.note(change);
        }
        self.header = Some(header);
    }

    pub(super) fn reply(&mut self, event: &Event, reply: AssistantMessage) {
        let AssistantMessage { message, usage, interrupted, .. } = reply;
        let asked = self.clock;
        self.receive(event);
        self.phase = StepPhase::Tools;
        self.tallies().for_each(|tally| tally.replies += 1);

        let (first, thoughts) = (self.rows.len(), message.reasoning());
        let thought = estimate_tokens(thoughts.len()).min(message.tokens());
        if !thoughts.is_empty() {
            let (origin, gist, tokens) = ("reasoning".into(), gist(&thoughts), Some(thought));
            self.push(
                event,
                TrajectoryRow { origin, gist, text: thoughts, tokens, ..TrajectoryRow::default() },
            );
        }
        let calls: Vec<_> = message.calls().map(|call| call.name.as_str()).collect();
        let said = Some(gist(&message.text())).filter(|said| !said.is_empty() || calls.is_empty());
        let is_told_by_its_calls = said.is_none() && message.tokens() - thought < NOTABLE_TOKENS;
        let row = TrajectoryRow {
            kind: if is_told_by_its_calls { RowKind::Bookkeeping } else { RowKind::Event },
            origin: "model".into(),
            gist: said.unwrap_or_else(|| gist(&format!("calls {}", calls.join(", ")))),
            outcome: if interrupted { "interrupted".to_owned() } else { String::new() },
            text: spell(&message.content),
            tokens: Some(message.tokens() - thought),
            ..TrajectoryRow::default()
        };
        let last = self.push(event, row);
        self.ledger.place(event, first..last + 1, &mut self.rows);
        self.ledger.count(usage.filter(|it| !it.estimated).map(|it| it.context_tokens()));

        let cache = self.cache.judge(usage, asked, event.time);
        if let Some(step) = self.step.map(|step| &mut self.steps[step]) {
            if cache.is_trouble() {
                self.rows[step.row].health = Health::Odd;
            }
            (step.usage, step.cache) = (usage, cache);
        }
    }

    pub(super) fn attempt(&mut self, event: &Event) {
        let end = self.receive(event).stream.pop().and_then(|run| run.chunk);
        let end: Value = end.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default();
        self.phase = StepPhase::Waiting;
        let part =
            |key: &str| end["reason"]["failure"][key].as_str().unwrap_or_default().to_owned();
        let text = format!("{}: {}", part("code"), part("message"));
        let gist = gist(&text);
        let health = Health::Failed;
        self.push(
            event,
            TrajectoryRow {
                origin: "model".into(),
                gist,
                text,
                health,
                ..TrajectoryRow::default()
            },
        );
    }

    /// Splits the time of a request at its first token.
    fn receive(&mut self, event: &Event) -> Recorded {
        let recorded: Recorded = serde_json::from_str(event.data.get()).unwrap_or_default();
        let first = recorded.stream.iter().find_map(|run| run.time0);
        self.pass(first.map_or(event.time, |first| first.min(event.time)));
        self.phase = StepPhase::Decoding;
        self.pass(event.time);
        if let Some((step, header)) = self.step.zip(self.header.as_ref()) {
            let (step, config) = (&mut self.steps[step], &header.config);
            step.answered_at = Some(event.seq);
            step.model = gist(&format!("{}/{}", config.provider, config.model));
        }
        recorded
    }
}
