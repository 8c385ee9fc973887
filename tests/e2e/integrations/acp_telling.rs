//! What an editor's user is told, and the commands that they can give.

use serde_json::{Value, json};

use super::acp::{connect_as, new_session, open, prompt, updates, words};
use crate::harness::{Reply, Rig, Rpc, assert_has, assert_lacks};

fn hook(moment: &str, command: &str) -> String {
    json!({"hooks": {moment: [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

/// The stop reason, and all that was said before the answer.
fn say(acp: &mut Rpc, session: &Value, text: &str) -> (Value, String) {
    acp.heard.clear();
    let answer = acp.call("session/prompt", prompt(session, text));
    (answer["stopReason"].clone(), words(acp, "agent_message_chunk").concat())
}

#[test]
fn each_session_hears_once_of_the_files_that_are_held_back() {
    let rig = Rig::saying(["One.", "Two.", "Three."]);
    let (mut acp, first) = open(rig.file(".claude/settings.json", hook("PreToolUse", "exit 2")));
    assert_eq!(say(&mut acp, &first, "go").1.matches("--trust-project").count(), 1);
    assert_eq!(say(&mut acp, &first, "go").1, "Two.");
    let second = new_session(&rig, &mut acp);
    assert_has(say(&mut acp, &second, "go").1, "not using this folder's hooks");
    assert_lacks(rig.model.last().raw, "--trust-project");
}

#[test]
fn the_reason_for_a_block_comes_before_the_answer_each_time() {
    let rig = Rig::new([]);
    rig.home_file(
        "../.claude/settings.json",
        hook("UserPromptSubmit", "echo not today >&2; exit 2"),
    );
    let (mut acp, session) = open(&rig);
    for _ in 0..2 {
        let (reason, said) = say(&mut acp, &session, "go");
        assert_eq!(reason, "refusal");
        assert_has(said, "not today");
    }
}

#[test]
fn a_call_that_is_blocked_fails_with_the_reason() {
    let rig = Rig::calling([Reply::bash("touch a")]);
    rig.home_file("../.claude/settings.json", hook("PreToolUse", "echo not that >&2; exit 2"));
    let (mut acp, session) = open(&rig);
    say(&mut acp, &session, "go");
    let ended = &updates(&acp, "tool_call_update")[0];
    assert_eq!(ended["status"], "failed");
    assert_has(ended.to_string(), "not that");
}

#[test]
fn a_client_that_shows_notices_gets_them_as_such_with_no_prompt() {
    let rig = Rig::new([]);
    rig.settings("mcp: {servers: {gone: {command: no-such-program}}}");
    let mut acp = connect_as(&rig, json!({"session": {"notices": {}}}));
    new_session(&rig, &mut acp);
    let told = acp.until(|it| it["params"]["update"]["sessionUpdate"] == "notice");
    assert_has(told["params"]["update"]["title"].as_str().unwrap(), "MCP server `gone` failed");
}

#[test]
fn commands_are_run_and_never_sent_to_the_model() {
    let rig = Rig::saying(["One.", "Two."]);
    let (mut acp, session) = open(&rig);
    let cases = [
        ("/compact", "too little to compact"),
        ("/model mock/mock-2", "Model: mock/mock-2"),
        ("/sandbox read-only", "Sandbox: read-only"),
        ("/status", "- Mode: standard"),
        ("/cost", "not reported"),
        ("/help", "`/review`"),
        ("/compcat", "did you mean `compact`?"),
        ("/rewind", "There is no command /rewind here"),
    ];
    for (command, answer) in cases {
        assert_has(say(&mut acp, &session, command).1, answer);
    }
    assert!(rig.model.requests().is_empty());
    assert_eq!(say(&mut acp, &session, "/etc/hosts is odd").1, "One.");
    assert_eq!(say(&mut acp, &session, " /tmp is full").1, "Two.");
    assert_eq!(rig.model.last().body["model"], "mock-2");
}

#[test]
fn compact_summarises_and_says_how_it_went() {
    let long = "Many words. ".repeat(2000);
    let summary = format!("Goal: go on.{}", " The user said go, and got a long answer.".repeat(10));
    let rig = Rig::saying([&long, &long, &summary]);
    let (mut acp, session) = open(&rig);
    say(&mut acp, &session, "go");
    say(&mut acp, &session, "go");
    assert_has(say(&mut acp, &session, "/compact").1, "summarised");
}

#[test]
fn an_attachment_that_cannot_be_read_costs_only_itself() {
    let rig = Rig::saying(["Seen."]);
    let (mut acp, session) = open(&rig);
    let blob = |uri, blob| json!({"type": "resource", "resource": {"uri": uri, "blob": blob}});
    let pixel = super::acp::PNG;
    let blocks = json!([
        {"type": "text", "text": "see"},
        blob("file:///a.pdf", "JVBERi0xLjQ="),
        blob("file:///b.csv", "YSxiCjEsMgo="),
        {"type": "image", "mimeType": "image/png", "data": "not base64"},
        {"type": "image", "mimeType": "image/png", "data": pixel},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
    ]);
    let answer = acp.call("session/prompt", json!({"sessionId": session, "prompt": blocks}));
    assert_eq!(answer["stopReason"], "end_turn");
    assert_has(rig.model.last().raw, r"a,b\n1,2");
    for name in ["/a.pdf", "an image", "a recording"] {
        let told = format!("{name} is not attached");
        assert_has(rig.model.last().raw, &told);
        assert_has(words(&acp, "agent_message_chunk").concat(), &told);
    }
}

#[test]
fn the_row_can_name_its_model_with_the_provider() {
    let rig = Rig::saying(["Done."]);
    let (mut acp, session) = open(rig.settings("acp: {model: mock/mock-2}"));
    say(&mut acp, &session, "go");
    assert_eq!(rig.model.last().body["model"], "mock-2");
}

#[test]
fn a_missing_key_is_an_authentication_error_that_the_offered_login_mends() {
    let mut rig = Rig::saying(["Done."]);
    rig.env.remove("MOCK_KEY");
    let mut acp = rig.serve(&["--profile", "acp"]);
    let hello = json!({"protocolVersion": 1, "clientCapabilities": {"auth": {"terminal": true}}});
    assert_eq!(acp.call("initialize", hello)["authMethods"][0]["args"], json!(["login"]));
    let session = new_session(&rig, &mut acp);
    let refusal = acp.refused("session/prompt", prompt(&session, "go"));
    assert!(refusal.starts_with("-32000") && refusal.contains("MOCK_KEY"), "{refusal}");

    let mut login = rig.command(&["--profile", "acp", "login"]);
    login.stdin(std::fs::File::open(rig.file("key", "a-key").workspace.join("key")).unwrap());
    assert!(login.output().unwrap().status.success());
    assert_eq!(say(&mut acp, &session, "go").1, "Done.");
}

#[test]
fn a_refusal_that_no_sign_in_mends_is_no_authentication_error() {
    let refusal = |status| Reply::status(status, json!({"error": {"message": "no"}}));
    let rig = Rig::new([refusal(403), refusal(401)]);
    let (mut acp, session) = open(&rig);
    assert_has(acp.refused("session/prompt", prompt(&session, "go")), "-32603");
    assert_has(acp.refused("session/prompt", prompt(&session, "go")), "-32000");
}

#[test]
fn a_later_session_hears_of_a_server_that_failed_before_it() {
    let rig = Rig::saying(["One.", "Two.", "Three."]);
    rig.settings("mcp: {startupWaitMs: 60000, servers: {gone: {command: no-such-program}}}");
    let (mut acp, first) = open(&rig);
    assert_eq!(say(&mut acp, &first, "go").1.matches("`gone` failed").count(), 1);
    let second = new_session(&rig, &mut acp);
    assert_eq!(say(&mut acp, &second, "go").1.matches("`gone` failed").count(), 1);
    assert_eq!(say(&mut acp, &second, "go").1, "Three.");
}

#[test]
fn an_editor_that_stops_reading_ends_it_cleanly() {
    let rig = Rig::new([]);
    let mut command = rig.command(&["--profile", "acp"]);
    let mut acp = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    drop(acp.stdout.take());
    let mut input = acp.stdin.take().unwrap();
    let params = json!({"protocolVersion": 1});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    // Another test's child may hold the pipe for a moment, so it is asked until it has gone.
    crate::harness::wait_for("dsh to end", || {
        let _ = std::io::Write::write_all(&mut input, format!("{request}\n").as_bytes());
        acp.try_wait().unwrap().is_some()
    });
    assert_eq!(acp.wait().unwrap().code(), Some(0));
}
