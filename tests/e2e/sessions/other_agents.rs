//! Importing what the logs of Claude Code and Codex have only after a rewind, a crash or the like.
//! Their everyday logs are made by the programs themselves, under `counterparts::`.

use serde_json::{Value, json};

use crate::harness::{Reply, Request, Rig, assert_has, assert_lacks};

fn lines(values: &[Value]) -> String {
    values.iter().map(|line| format!("{line}\n")).collect()
}

fn row(rig: &Rig, [uuid, parent]: [&str; 2], role: &str, content: Value) -> Value {
    let mut message = json!({"role": role, "content": content});
    if role == "assistant" {
        message["id"] = uuid.split('.').next().into();
    }
    json!({
        "type": role, "uuid": uuid, "parentUuid": Some(parent).filter(|it| !it.is_empty()),
        "sessionId": "c1", "cwd": rig.workspace, "message": message,
    })
}

fn tool_use(id: &str, name: &str, input: Value) -> Value {
    json!([{"type": "tool_use", "id": id, "name": name, "input": input}])
}

fn tool_result(id: &str, text: &str) -> Value {
    json!([{"type": "tool_result", "tool_use_id": id, "content": text}])
}

fn item(payload: Value) -> Value {
    json!({"type": "response_item", "payload": payload})
}

fn said(role: &str, text: &str) -> Value {
    item(
        json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}),
    )
}

#[track_caller]
fn continued(rig: &Rig, id: &str) -> Request {
    rig.model.script([Reply::text("Yes.")]);
    rig.run(&["run", "--session-id", id, "sure?"]).succeeded();
    rig.session("verify");
    let request = rig.model.last();
    request.assert_sendable();
    request
}

#[test]
fn a_prompt_behind_a_note_is_kept_and_a_secret_that_no_file_has_now_is_not() {
    let rig = Rig::new([]);
    let secret = "q8Zr4kT0pLm2Xv7w";
    let prompt = "<system-reminder>Mind the scale.</system-reminder>\n\
        <ide_opened_file>scale.py is open.</ide_opened_file>\nweigh it";
    let rows = [
        row(&rig, ["u1", ""], "user", json!(prompt)),
        row(&rig, ["a1", "u1"], "assistant", tool_use("t", "Read", json!({"file_path": "a/.env"}))),
        row(&rig, ["r1", "a1"], "user", tool_result("t", &format!("   1→client_secret={secret}"))),
    ];
    rig.file("c1.jsonl", lines(&rows));
    assert_has(rig.run(&["session", "import", "c1.jsonl"]).succeeded().stdout, ": weigh it");
    let request = continued(&rig, "c1").raw;
    assert_has(&request, "scale.py is open.");
    assert_has(&request, "client_secret=[secret:client_secret]");
    assert_lacks(&request, "Mind the scale.");
}

#[test]
fn claudes_last_branch_is_taken_with_its_parallel_calls_and_without_its_secrets() {
    let rig = Rig::new([]);
    let secret = "q8Zr4kT0pLm2Xv7w";
    let todos = json!({"todos": [{"content": "weigh", "status": "pending", "activeForm": "x"}]});
    let rows = [
        row(&rig, ["u1", ""], "user", json!("weigh it")),
        row(&rig, ["a1.0", "u1"], "assistant", tool_use("t", "Read", json!({"file_path": ".env"}))),
        row(&rig, ["r1", "a1.0"], "user", tool_result("t", &format!("DB_PASSWORD={secret}"))),
        row(&rig, ["a1.1", "a1.0"], "assistant", tool_use("t2", "TodoWrite", todos)),
        row(&rig, ["r2", "a1.1"], "user", tool_result("t2", "Noted")),
        row(&rig, ["u2", "r2"], "user", json!("taken back")),
        row(&rig, ["a2", "u2"], "assistant", json!("taken back too")),
        row(&rig, ["u3", "r2"], "user", json!("try again")),
        // Both ids are used again, and the program dies before the result.
        row(
            &rig,
            ["a1.again", "u3"],
            "assistant",
            tool_use("t", "Bash", json!({"command": format!("db {secret}")})),
        ),
        row(&rig, ["u4", "lost"], "user", json!("after the crash")),
    ];
    let log =
        format!("\u{feff}{}{{\"uuid\": \"lost\n{}{{\"torn", lines(&rows[..9]), lines(&rows[9..]));
    rig.file(".env", format!("DB_PASSWORD={secret}")).file("../log", log.replace('\n', "\r\n"));
    assert_has(
        rig.session("import ../log"),
        "weigh it; without 1 damaged line, the first at ../log:10",
    );
    assert_eq!(rig.logged("todo/write")[0]["todos"][0]["content"], "weigh");

    let request = continued(&rig, "c1");
    let results = request.tool_results();
    assert_eq!(results[..2], ["DB_PASSWORD=[secret:DB_PASSWORD]", "Noted"]);
    assert_has(&results[2], "interrupted");
    assert_eq!(request.contents("assistant").len(), 2);
    assert_has(request.told(), "try again\nafter the crash");
    assert_lacks(&request.raw, "taken back");
    assert_lacks(rig.read(rig.log_path()), secret);
}

#[test]
fn codexs_rollback_is_followed_and_an_encrypted_summary_leaves_the_messages() {
    let rig = Rig::new([]);
    let log = lines(&[
        json!({"type": "session_meta", "payload": {"id": "x1", "cwd": rig.workspace}}),
        said("user", "<environment_context>theirs</environment_context>"),
        said("user", "weigh it"),
        item(
            json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{bad"}),
        ),
        item(json!({"type": "function_call_output", "call_id": "c", "output": "310 g"})),
        json!({"type": "compacted", "payload": {"message": "", "replacement_history": [{"type": "compaction"}]}}),
        said("user", "taken back"),
        said("assistant", "taken back too"),
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
    ]);
    let day = "../.codex/sessions/2027/01/02/rollout-2027-01-02T05-27-37";
    rig.home_file(&format!("{day}-x1.jsonl"), log.replace("weigh it", "before the revert"))
        .home_file(&format!("{day}-x1_x2.jsonl.zst"), zstd::encode_all(log.as_bytes(), 0).unwrap())
        .home_file(
            "../.codex/session_index.jsonl",
            lines(&[json!({"id": "x1", "thread_name": "Quince"})]),
        );
    assert_has(rig.session("import"), "Quince");
    let request = continued(&rig, "x1");
    assert_eq!(request.tool_results(), ["310 g"]);
    for gone in ["taken back", "theirs", "before the revert"] {
        assert_lacks(&request.raw, gone);
    }
}

#[test]
fn other_folders_sessions_come_only_on_request_and_a_fork_needs_its_start() {
    let rig = Rig::new([]);
    let beside = rig.root.join("work-old");
    let mut prompt = row(&rig, ["u1", ""], "user", json!("elsewhere"));
    prompt["cwd"] = json!(beside);
    let name = beside.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let meta = json!({"id": "x1", "cwd": beside, "history_base": {"thread_id": "x0", "end_ordinal_exclusive": 9}});
    rig.home_file(&format!("../.claude/projects/{name}/c1.jsonl"), lines(&[prompt])).home_file(
        "../.codex/sessions/x1.jsonl",
        lines(&[json!({"type": "session_meta", "payload": meta})]),
    );
    assert_has(rig.run(&["session", "import"]).succeeded().stderr, "--all");
    let run = rig.run(&["session", "import", "--all"]).failed(1, &["log x0, which is not there"]);
    assert_has(run.stdout, "imported c1: Claude Code");
}

#[test]
fn a_session_that_went_on_there_is_updated_unless_it_went_on_here_too() {
    let rig = Rig::new([]);
    let mut rows = Vec::new();
    let mut import_with = |ids: [&str; 2], text: &str| {
        let mut prompt = row(&rig, ids, "user", json!(text));
        prompt["timestamp"] = format!("2026-12-01T10:0{}:00Z", rows.len()).into();
        rows.push(prompt);
        rig.file("../log", lines(&rows)).session("import ../log")
    };
    assert_has(import_with(["u1", ""], "quince"), "imported c1");
    assert_has(rig.session("import ../log"), "skipped c1: it is here already");
    assert_has(rig.session("search quince"), "c1");

    assert_has(import_with(["u2", "u1"], "medlar"), "updated c1");
    assert_has(rig.session("search medlar"), "c1");
    assert_has(continued(&rig, "c1").told(), "medlar");

    assert_has(import_with(["u3", "u2"], "sloe"), "it has 1 newer message in Claude Code");
    assert_has(rig.session("show c1"), "sure?");
}
