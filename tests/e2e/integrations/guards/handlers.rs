//! The hooks that are no commands.

use serde_json::json;

use super::super::odd_server;
use super::handler;
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

const OBJECTION: &str = r#"I think not. {"ok": false, "reason": "too rash"}"#;
const CHECK: &str = "You are a check";

#[test]
fn an_http_hook_gets_only_the_variables_that_it_lists_and_one_that_is_down_stops_the_run() {
    let site = Model::site(|_| Reply::status(200, json!({"decision": "block", "reason": "no"})));
    let posting = |url: &str| {
        let headers = json!({"X-Given": "${GIVEN}/$MOCK_KEY"});
        let http =
            json!({"type": "http", "url": url, "headers": headers, "allowedEnvVars": ["GIVEN"]});
        handler("PreToolUse", "Bash", http)
    };
    let rig = Rig::calling([Reply::bash("touch made")]).with_env("GIVEN", "a");
    assert_has(&rig.claude_settings(posting(&site.url)).results()[0], "blocked this call: no");
    assert_eq!(site.last().headers["x-given"], "a/");
    assert_eq!(site.last().body["tool_input"]["command"], "touch made");

    let broken = Model::site(|_| Reply::stream().hangs_up());
    rig.claude_settings(posting(&broken.url)).model.script([Reply::bash("touch made")]);
    rig.run(&["run", "go"]).failed(1, &["not safe to go on"]);
    assert!(!rig.has_file("made"));
}

#[test]
fn an_mcp_tool_hook_is_given_fields_of_the_input() {
    let rig = Rig::saying(["Done."]);
    let input = json!({"text": "about ${prompt}"});
    let calling = json!({"type": "mcp_tool", "server": "odd", "tool": "echo", "input": input});
    rig.claude_settings(handler("UserPromptSubmit", "", calling));
    rig.settings(&format!("mcp: {{servers: {{odd: {}}}}}", odd_server())).results();
    assert_has(rig.model.last().told(), "about do it");
}

#[test]
fn a_prompt_hook_can_deny_a_call_and_is_shown_no_secret() {
    let rig = Rig::calling([Reply::bash("touch made # not-a-real-key")]);
    let asking =
        json!({"type": "prompt", "prompt": "Is it wise? $ARGUMENTS", "continueOnBlock": true});
    rig.model.script_for(CHECK, [Reply::text(OBJECTION)]);
    let results = rig.claude_settings(handler("PreToolUse", "Bash", asking)).results();
    assert_has(&results[0], "blocked this call: too rash");
    let question = rig.model.last_for(CHECK).told();
    assert_has(&question, r#""command":"touch made"#);
    assert_lacks(&question, "not-a-real-key");
}

#[test]
fn an_agent_hook_reads_the_workspace_changes_nothing_and_sends_the_agent_back() {
    let rig = Rig::saying(["One.", "Two."]);
    let verifying = [
        Reply::call("read", json!({"file_path": "report.txt"})),
        Reply::bash("touch made"),
        Reply::text(OBJECTION),
        Reply::text(r#"{"ok": true}"#),
    ];
    rig.file("report.txt", "3 failed").model.script_for(CHECK, verifying);
    rig.claude_settings(handler(
        "Stop",
        "",
        json!({"type": "agent", "prompt": "Do the tests pass?"}),
    ));
    assert_eq!(rig.run(&["run", "go"]).succeeded().stdout.lines().last(), Some("Two."));
    assert_has(&rig.model.request(2).tool_results()[0], "3 failed");
    assert_has(rig.model.request(4).told(), "you are not done:\ntoo rash");
    assert!(!rig.has_file("made"));
}
