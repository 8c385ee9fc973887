//! The fold and the repair, on histories that a loop would not normally write.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;

const AT: StepId = StepId { turn: 1, step: 1 };

#[derive(Default)]
struct Log(History);

impl Log {
    fn add(&mut self, record: &impl Record) -> &mut Self {
        self.0.apply(&Arc::new(Event::new(self.0.next_seq(), 0, record).unwrap())).unwrap();
        self
    }

    fn line(&mut self, mut line: Value) -> Result<(), String> {
        (line["seq"], line["time"]) = (self.0.next_seq().into(), 0.into());
        let event = serde_json::from_str(&line.to_string()).unwrap();
        self.0.apply(&Arc::new(event)).map_err(|error| error.to_string())
    }

    fn says(&mut self, text: &str) -> &mut Self {
        self.add(&UserMessage(Message::user(text)))
    }

    fn calls(&mut self, ids: &[&str]) -> &mut Self {
        let call = |id: &&str| Block::ToolCall(ToolCall { id: id_of(id), ..ToolCall::default() });
        let message = Message::new(Role::Assistant, ids.iter().map(call).collect(), Source::User);
        self.add(&AssistantMessage {
            at: AT,
            message,
            usage: None,
            stream: Vec::new(),
            interrupted: false,
            cut_off: false,
        })
    }

    fn answers(&mut self, id: &str) -> &mut Self {
        self.add(&ToolFinished::error(AT, id_of(id), "CODE", id))
    }

    fn texts(&self) -> Vec<String> {
        self.0
            .messages()
            .map(|it| it.result().map_or_else(|| it.text(), ToolResult::text))
            .collect()
    }
}

fn id_of(id: &str) -> CallId {
    CallId(id.to_owned())
}

fn replacing(start: u64, end: u64, text: &str) -> Value {
    let op = json!({"op": "replace", "startSeq": start, "endSeq": end});
    json!({"type": "user/message", "data": Message::user(text), "surfaceOp": op})
}

#[test]
fn a_replacement_takes_a_span_by_position_and_not_by_seq() {
    let mut log = Log::default();
    log.says("a").says("b").says("c").says("d");
    log.line(replacing(0, 0, "A")).unwrap();
    log.line(replacing(4, 2, "A to c")).unwrap();
    assert_eq!(log.texts(), ["A to c", "d"]);
    assert!(log.line(replacing(1, 3, "b is gone")).unwrap_err().contains("not in the history"));
    assert_eq!((log.texts().len(), log.0.next_seq()), (2, 6));
}

#[test]
fn a_result_that_answers_no_open_call_is_dropped() {
    let mut log = Log::default();
    log.answers("stray").calls(&["one"]).answers("one").answers("one");
    assert_eq!(log.texts(), ["", "Error: one"]);
}

#[test]
fn unknown_types_blocks_and_sources_pass_through_whole() {
    let mut log = Log::default();
    log.line(json!({"type": "weather/changed", "data": {"to": "rain"}})).unwrap();
    let message = json!({
        "id": "m", "role": "user",
        "content": [{"type": "image", "ref": "x"}], "source": {"kind": "webhook", "from": "y"},
    });
    log.line(json!({"type": "user/message", "data": message, "surfaceOp": "append"})).unwrap();
    assert_eq!(json!(log.0.messages().next().unwrap()), message);
}

#[test]
fn a_missing_event_is_noticed() {
    let event = Arc::new(Event::new(1, 0, &Resumed::default()).unwrap());
    let error = History::default().apply(&event).unwrap_err();
    assert_eq!(error.to_string(), "expected event 0 and found event 1");
}

#[test]
fn repair_tells_a_call_that_started_from_one_that_did_not() {
    let mut log = Log::default();
    log.add(&TurnStart { turn: 1 }).add(&StepStart(AT)).calls(&["done", "running", "waiting"]);
    let (name, arguments, title) = Default::default();
    log.answers("done").add(&ToolCalled {
        at: AT,
        call_id: id_of("running"),
        name,
        arguments,
        title,
    });

    let mut written = Vec::new();
    for repair in repairs(&log.0, EndReason::Interrupted) {
        match repair {
            Repair::Answer(record) => written
                .push(log.add(&*record).0.latest::<ToolFinished>().unwrap().error.unwrap().code),
            Repair::EndStep(record) => _ = log.add(&record),
            Repair::EndTurn(record) => _ = log.add(&record),
        }
    }
    assert_eq!(written, ["TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"]);
    assert_eq!(log.0.latest::<TurnEnd>().unwrap().reason, EndReason::Interrupted);
    assert!(repairs(&log.0, EndReason::Interrupted).is_empty());
}
