//! Spoilt logs of Claude Code and Codex.

use fastrand::Rng;
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::{claude, codex, writer};
use crate::log::{EndReason, History, Source, repairs};
use crate::support::fuzz::{each_seed, spoil_json};
use crate::support::secrets::{NamedSecret, Redactor};

const SECRET: &str = "q8Zr4kT0pLm2Xv7w";

fn claudes_log() -> Vec<Value> {
    let said = |role: &str, content: Value| json!({"type": role, "message": {"role": role, "content": content}});
    let call = |id: &str, name: &str, input: Value| json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let result = |id: &str| json!([{"type": "tool_result", "tool_use_id": id, "content": SECRET}]);
    let todos = json!({"todos": [{"content": "weigh", "status": "pending"}]});
    let mut summary = said("user", json!("It was weighed."));
    summary["isCompactSummary"] = json!(true);
    let mut rows = vec![
        said(
            "user",
            json!([{"type": "text", "text": "weigh 你"}, {"type": "image", "source": {"data": "AA=="}}]),
        ),
        said(
            "assistant",
            json!([{"type": "thinking", "thinking": "Hm."}, call("a", "Bash", json!({"command": SECRET})), call("b", "TodoWrite", todos)]),
        ),
        said("user", result("a")),
        said("user", result("b")),
        said("assistant", json!([{"type": "text", "text": "310 g"}])),
        said("user", json!("<command-name>/compact</command-name><command-args>a</command-args>")),
        json!({"type": "system", "subtype": "compact_boundary", "compactMetadata": {"preTokens": 9}}),
        summary,
        said("user", json!("again")),
        said("assistant", json!([call("c", "Read", json!({"file_path": "a"}))])),
    ];
    for (number, row) in rows.iter_mut().enumerate() {
        row["uuid"] = json!(format!("u{number}"));
        row["parentUuid"] = json!(number.checked_sub(1).map(|it| format!("u{it}")));
        row["sessionId"] = json!("c1");
        row["cwd"] = json!("/shop");
        row["timestamp"] = json!(format!("2026-12-01T10:0{number}:00Z"));
        if row["type"] == "assistant" {
            row["message"]["id"] = json!(format!("m{number}"));
        }
    }
    rows
}

fn codexs_log() -> Vec<Value> {
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let said = |role: &str, text: &str| {
        item(
            json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}),
        )
    };
    let command = json!({"cmd": SECRET}).to_string();
    vec![
        json!({"type": "session_meta", "payload": {"id": "x1", "cwd": "/shop"}}),
        json!({"type": "turn_context", "payload": {"model": "big", "cwd": "/shop"}}),
        said("user", "weigh 你"),
        item(json!({"type": "reasoning", "summary": [{"text": "Hm."}]})),
        item(
            json!({"type": "function_call", "call_id": "a", "name": "shell", "arguments": command}),
        ),
        item(
            json!({"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": "a"}),
        ),
        item(json!({"type": "function_call_output", "call_id": "a", "output": SECRET})),
        said("assistant", "310 g"),
        json!({"type": "compacted", "payload": {"message": "It was weighed."}}),
        said("user", "taken back"),
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
        said("user", "again"),
        json!({"type": "event_msg", "payload": {"type": "turn_aborted"}}),
    ]
}

/// A few lines are lost, doubled, swapped or spoilt.
fn spoil_lines(rng: &mut Rng, mut lines: Vec<Value>) -> Vec<Value> {
    for _ in 0..rng.usize(1..5) {
        let [one, other] = [(); 2].map(|()| rng.usize(..lines.len()));
        match rng.u8(..6) {
            0 => drop(lines.remove(one)),
            1 => lines.insert(other, lines[one].clone()),
            2 => lines.swap(one, other),
            _ => spoil_json(rng, &mut lines[one]),
        }
    }
    lines
}

fn check(conversation: Conversation) {
    if !conversation.has_prompt() {
        return;
    }
    let redactor = Redactor::default();
    redactor.learn([NamedSecret::new("DB_PASSWORD", SECRET)]);
    let no_images = |_: &str| Err(anyhow::anyhow!("there is no store"));
    let log = writer::write(conversation, "/shop".into(), &redactor, &no_images).unwrap();
    let mut history = History::default();
    for event in &log.events {
        let stored = serde_json::to_string(event).unwrap();
        assert!(!stored.contains(SECRET), "{stored}");
        history.apply(&serde_json::from_str(&stored).unwrap()).unwrap();
    }
    assert!(repairs(&history, EndReason::Interrupted).is_empty());
    let calls: usize = history.messages().map(|message| message.calls().count()).sum();
    let is_result = |source: &Source| matches!(source, Source::Tool { .. });
    assert_eq!(history.messages().filter(|it| is_result(&it.source)).count(), calls);
}

#[test]
fn fuzz_claudes_spoilt_log_is_imported_with_each_call_answered_and_no_secret() {
    assert!(claude::read(&claudes_log()).has_prompt());
    each_seed(300, |rng| check(claude::read(&spoil_lines(rng, claudes_log()))));
}

#[test]
fn fuzz_codexs_spoilt_log_is_imported_with_each_call_answered_and_no_secret() {
    let read = |lines: &[Value]| codex::read("/no/such/log".as_ref(), lines).unwrap();
    assert!(read(&codexs_log()).has_prompt());
    each_seed(300, |rng| check(read(&spoil_lines(rng, codexs_log()))));
}
