//! What can happen during one MCP call: odd results, progress, and questions for the user.

use serde_json::{Value, json};

use super::PEERS;
use super::acp::{connect_as, new_session, prompt};
use crate::harness::{Reply, Rig, assert_has};

/// The model makes a call for each script, which the server runs with `$id`, `$line` and `answer`.
fn scripted(scripts: &[&str], timeout_ms: u64) -> Rig {
    let call = |at: usize| Reply::call("mcp__s__run", json!({"script": format!("{at}.sh")}));
    let rig = Rig::calling((0..scripts.len()).map(call));
    for (at, script) in scripts.iter().enumerate() {
        rig.file(format!("{at}.sh"), script);
    }
    let script = format!("{PEERS}/mcp-scripted.sh");
    let server = json!({"command": "bash", "args": [script], "toolCallTimeoutMs": timeout_ms});
    rig.settings(&format!("mcp: {{startupWaitMs: 60000, servers: {{s: {server}}}}}"));
    rig
}

/// Longer than a test waits, so a call that is waited out fails its test.
const FOR_EVER: u64 = 600_000;

fn assert_results(cases: &[(&str, &str)]) {
    let scripts = Vec::from_iter(cases.iter().map(|(script, _)| *script));
    let results = scripted(&scripts, FOR_EVER).results();
    assert_eq!(results, Vec::from_iter(cases.iter().map(|(_, result)| *result)));
}

#[test]
fn structured_content_reaches_the_model_once() {
    assert_results(&[
        (
            r#"answer '{"content":[{"type":"text","text":"1 ticket"}],"structuredContent":{"ids":[9]}}'"#,
            "1 ticket\n{\"ids\":[9]}",
        ),
        (r#"answer '{"structuredContent":{"ids":[9]}}'"#, r#"{"ids":[9]}"#),
        (
            r#"answer '{"content":[{"type":"text","text":"{\"a\": 1}"}],"structuredContent":{"a":1}}'"#,
            r#"{"a": 1}"#,
        ),
        (
            r#"answer '{"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"}}'"#,
            "hi",
        ),
    ]);
}

#[test]
fn a_result_that_is_hard_to_decode_is_repaired() {
    assert_results(&[
        (
            r#"answer '{"content":[{"type":"text","text":"\ud83d\ude00 \\ud83d cut \ud83d"}]}'"#,
            "😀 \\ud83d cut \u{fffd}",
        ),
        (r#"answer '{"structuredContent":{"NaN":NaN,"b":-Infinity}}'"#, r#"{"NaN":null,"b":null}"#),
        (r#"answer $'{"content":[{"type":"text","text":"a\tb \xff"}]}'"#, "a\tb \u{fffd}"),
        (r#"answer '{"content":"bare"}'"#, "bare"),
        (
            r#"answer '{"content":[{"type":"new","n":1},{"text":"b"}]}'"#,
            "{\"type\":\"new\",\"n\":1}\nb",
        ),
        (r#"answer '{"rows":2}'"#, r#"{"rows":2}"#),
        ("answer null", "(no output)"),
        (r#"printf 'working...'; answer '{"content":"glued"}'"#, "glued"),
        (r#"echo '{"id":'$id',"error":null,"result":{"content":"both"}}'"#, "both"),
        (r#"echo '{"jsonrpc":"2.0","id":'$id',"error":"no"}'"#, r#"Error: "no""#),
        (r#"echo '{"level":1,"id":'$id',"error":"a log"}'; answer '{"content":"real"}'"#, "real"),
    ]);
}

#[test]
fn a_result_that_cannot_be_repaired_fails_at_once() {
    let deep = format!("answer '{}{}'", "[".repeat(500), "]".repeat(500));
    let scripts = [
        r#"echo '{"jsonrpc":"2.0","id":'$id',"result":{"content":[{"ty'"#,
        r#"echo '{"result":{"content":"two'; echo 'lines"},"jsonrpc":"2.0","id":'$id'}'"#,
        r#"echo '{"jsonrpc": "2.0", "result": {"n": 1e999}, "id": '$id'}'"#,
        r#"echo '{"jsonrpc":"2.0","id":'$id'}'"#,
        &deep,
    ];
    let results = scripted(&scripts, FOR_EVER).results();
    assert_eq!(results.len(), scripts.len());
    for result in results {
        assert_has(result, "the server's answer cannot be read");
    }
}

#[test]
fn progress_extends_the_time_limit_and_silence_cancels_the_call() {
    let working = r#"[[ $line =~ \"progressToken\":([0-9]+) ]]
        for n in {1..40}; do
          echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":'${BASH_REMATCH[1]}',"progress":'$n'}}'
          sleep 0.1
        done
        answer '{"content":"built"}'"#;
    let rig = scripted(&[working, "read -r next; echo \"$next\" >next", "answer null"], 3000);
    let results = rig.results();
    assert_eq!(results[0], "built");
    assert_has(&results[1], "did not answer within 3000 ms");
    assert_has(rig.read("next"), "notifications/cancelled");
}

fn form() -> Value {
    json!({
        "type": "object",
        "properties": {
            "count": {"type": "integer", "title": "Copies", "minimum": 1},
            "paper": {"type": "string", "oneOf": [{"const": "a4", "title": "Large"}, {"const": "a5", "title": "Small"}]},
            "duplex": {"type": "boolean", "default": true},
        },
        "required": ["count"],
    })
}

/// The server asks, keeps the answer in the file `given`, and ends the call.
fn asking(schema: &Value) -> String {
    let params = json!({"message": "Print it?", "requestedSchema": schema});
    let request =
        json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": params});
    format!(
        "echo '{request}'; read -r given; echo \"$given\" >given; answer '{{\"content\":\"over\"}}'"
    )
}

fn given(rig: &Rig) -> Value {
    serde_json::from_str::<Value>(&rig.read("given")).unwrap()["result"].clone()
}

#[test]
fn on_the_screen_a_form_is_filled_in_checked_and_seen_before_it_is_sent() {
    let rig = scripted(&[&asking(&form())], FOR_EVER);
    let mut tui = rig.tui(&["go"], 80, 24);
    tui.asks("Copies: (needed)").keys("<enter>").shows("enter done").keys("none<enter>");
    tui.shows("does not fit").shows("enter done").keys("3<enter>");
    tui.asks("Small").keys("2").asks("Yes").keys("2");
    tui.asks("duplex: No").shows("paper: Small").keys("<enter>").wait_for("Done.");
    let content = json!({"count": 3, "paper": "a5", "duplex": false});
    assert_eq!(given(&rig), json!({"action": "accept", "content": content}));
}

#[test]
fn with_nobody_to_ask_not_even_an_empty_form_is_accepted() {
    let rig = scripted(&[&asking(&json!({"type": "object", "properties": {}}))], FOR_EVER);
    let run = rig.run(&["run", "go"]).succeeded();
    assert_eq!(given(&rig), json!({"action": "cancel"}));
    assert_has(run.stderr, "so it got no answer: Print it?");
    assert_has(&rig.model.last().tool_results()[0], "over\n[MCP server `s` has a question");
}

#[test]
fn a_question_that_comes_as_a_result_is_answered_by_asking_again() {
    let params = json!({"message": "Print it?", "requestedSchema": form()});
    let wanted = json!({"q": {"method": "elicitation/create", "params": params}});
    let result =
        json!({"resultType": "input_required", "inputRequests": wanted, "requestState": "s1"});
    let script = format!(
        "if [[ $line == *s1* ]]; then echo \"$line\" >again; answer null; else answer '{result}'; fi"
    );
    let rig = scripted(&[&script], FOR_EVER);
    rig.results();
    let again: Value = serde_json::from_str(&rig.read("again")).unwrap();
    assert_eq!(again["params"]["inputResponses"], json!({"q": {"action": "cancel"}}));
}

#[test]
fn an_editor_that_has_forms_gets_the_form_whole() {
    let rig = scripted(&[&asking(&form())], FOR_EVER);
    let mut acp = connect_as(&rig, json!({"elicitation": {"form": {}}}));
    let session = new_session(&rig, &mut acp);
    let turn = acp.begin("session/prompt", prompt(&session, "go"));
    let asked = acp.until(|it| it["method"] == "elicitation/create");
    assert_eq!(asked["params"]["message"], "MCP server s asks: Print it?");
    assert_eq!(asked["params"]["requestedSchema"]["required"], json!(["count"]));
    let result = json!({"action": "accept", "content": {"count": 2}});
    acp.write(json!({"jsonrpc": "2.0", "id": asked["id"], "result": result}));
    acp.response(turn);
    assert_eq!(given(&rig)["content"], json!({"count": 2, "duplex": true}));
}

#[test]
fn an_editor_with_no_forms_can_still_say_no() {
    let rig = scripted(&[&asking(&json!({"type": "object", "properties": {}}))], FOR_EVER);
    let mut acp = connect_as(&rig, json!({}));
    let session = new_session(&rig, &mut acp);
    let turn = acp.begin("session/prompt", prompt(&session, "go"));
    let asked = acp.until(|it| it["method"] == "session/request_permission");
    assert_has(asked.to_string(), "Print it?");
    let outcome = json!({"outcome": "selected", "optionId": "decline"});
    acp.write(json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"outcome": outcome}}));
    acp.response(turn);
    assert_eq!(given(&rig), json!({"action": "decline"}));
}
